import * as z from 'zod';
import type { CallContext, ToolOutput } from '../agent/tool.ts';
import { defineTool } from './define.ts';
import { confine, type Place, type ShellPlace, type ShellRequest } from './place.ts';
import { type CommandResult, MAX_COMMAND_OUTPUT_BYTES, runCommand } from './shell.ts';

const DEFAULT_TIMEOUT_MS = 120_000;
const MAX_TIMEOUT_MS = 600_000;
/** Linux passes at most 128 KiB in one argument or variable. */
const MAX_COMMAND_BYTES = 120_000;

const DESCRIPTION =
  'Run bash, for builds, tests and git; read, search and edit with the file tools. Each call is a new shell with no ' +
  'input, and what it starts ends with it. Its sandbox can write only your working directory and $TMPDIR, hides ' +
  'secrets, and asks the user about each network host.';

const Input = z.object({
  command: z
    .string()
    .min(1)
    .refine((text) => Buffer.byteLength(text) <= MAX_COMMAND_BYTES, 'is too long. Write long text to a file first')
    .refine((text) => !text.includes('\0'), 'cannot hold a NUL character'),
  timeout: z.number().positive().optional().describe(`Default ${DEFAULT_TIMEOUT_MS} ms, at most ${MAX_TIMEOUT_MS}`),
});

const MainInput = Input.extend({
  outside_sandbox: z
    .boolean()
    .optional()
    .describe(
      'Ask the user to let this one command out, for what the sandbox must block, such as git push, docker, or a server that others must reach',
    ),
  run_in_background: z
    .boolean()
    .optional()
    .describe('Return at once with an id for BashOutput, for a watcher or a long job'),
});

async function run(input: z.infer<typeof MainInput>, place: ShellPlace, { signal }: CallContext): Promise<ToolOutput> {
  confine(place, '.', 'read');
  const timeoutMs = Math.min(input.timeout ?? DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS);
  const request = { command: input.command, outside: input.outside_sandbox, timeoutMs };
  const { output, fault, notices } = await runGuarded(place, request, { signal });
  const remarks = [...notices, ...(fault ? [fault] : [])].map((remark) => `[${remark}]`);
  return { text: [output.trimEnd(), ...remarks].filter(Boolean).join('\n'), ...(fault && { isError: true }) };
}

export const bash = defineTool({ name: 'Bash', effect: 'write', description: DESCRIPTION, input: Input, run });

export interface MainPlace extends Place {
  /** Resolves to what the agent is told, once the command is allowed and under way. */
  startJob(request: Omit<ShellRequest, 'timeoutMs'>, call: CallContext): Promise<string>;
}

/** The main agent's, which can ask to leave the sandbox, and can outlast a turn. */
export const mainBash = defineTool({
  name: 'Bash',
  effect: 'write',
  description: `${DESCRIPTION} The user may have to approve each call, so join related steps with &&.`,
  input: MainInput,
  async run(input, place: MainPlace, context) {
    if (!input.run_in_background) return run(input, place, context);
    confine(place, '.', 'read');
    return { text: await place.startJob({ command: input.command, outside: input.outside_sandbox }, context) };
  },
});

/** Runs a command once it is allowed. `fault` says how it ended, unless that was with exit code 0. */
export async function runGuarded(
  place: ShellPlace,
  request: ShellRequest,
  options: { signal: AbortSignal; logFile?: string },
): Promise<{ output: string; fault?: string; notices: string[] }> {
  const { id, launch, env, notices = [] } = await place.gate.openShell(request);
  const { command, timeoutMs } = request;
  try {
    const within = { ...place, env: { ...place.env, ...env } };
    const { output, end } = await runCommand(within, command, { ...options, timeoutMs, launch });
    const fault = faultOf(end, timeoutMs);
    return { output, fault, notices: [...notices, ...(await place.gate.closeShell(id, !!fault))] };
  } catch (error) {
    await place.gate.closeShell(id, false);
    throw error;
  }
}

function faultOf(end: CommandResult['end'], timeoutMs: number): string | undefined {
  if (end === 'stopped') return 'Stopped before it finished.';
  if (end === 'timeout') return `Ended after ${timeoutMs / 1000} s, its time limit.`;
  if (end === 'flood')
    return `Ended because its output could not be kept; the limit is ${MAX_COMMAND_OUTPUT_BYTES / 2 ** 20} MB.`;
  if ('signal' in end) return `Killed by ${end.signal}.`;
  return end.exitCode === 0 ? undefined : `Exit code ${end.exitCode}.`;
}
