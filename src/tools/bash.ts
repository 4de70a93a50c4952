import * as z from 'zod';
import { defineTool } from './define.ts';
import { confine, type Place } from './place.ts';
import { type CommandResult, MAX_COMMAND_OUTPUT_BYTES, runCommand } from './shell.ts';

const DEFAULT_TIMEOUT_MS = 120_000;
const MAX_TIMEOUT_MS = 600_000;

export const bash = defineTool({
  name: 'Bash',
  effect: 'write',
  description:
    'Run a bash command for builds, tests and git. Each call is a new shell in your working directory, with no ' +
    'input, and whatever it starts is ended with it. The user may have to approve each call, so use the file ' +
    'tools to read, search and edit, and join related steps with &&. Long output is cut and saved to a file.',
  input: z.object({
    command: z.string().min(1).max(100_000),
    timeout: z
      .number()
      .positive()
      .optional()
      .describe(`Milliseconds. Default ${DEFAULT_TIMEOUT_MS}, at most ${MAX_TIMEOUT_MS}`),
  }),
  async run({ command, timeout = DEFAULT_TIMEOUT_MS }, place: Place, { permit, signal }) {
    await permit({ kind: 'command', command, cwd: confine(place, '.', 'read') });
    const timeoutMs = Math.min(timeout, MAX_TIMEOUT_MS);
    const { output, end } = await runCommand(place, command, { timeoutMs, signal });
    const fault = faultOf(end, timeoutMs);
    return fault ? { text: `${output.trimEnd()}\n[${fault}]`.trimStart(), isError: true } : { text: output.trimEnd() };
  },
});

function faultOf(end: CommandResult['end'], timeoutMs: number): string | undefined {
  if (end === 'stopped') return 'Stopped before it finished.';
  if (end === 'timeout') return `Ended after ${timeoutMs / 1000} s, its time limit.`;
  if (end === 'flood')
    return `Ended because its output could not be kept; the limit is ${MAX_COMMAND_OUTPUT_BYTES / 2 ** 20} MB.`;
  if ('signal' in end) return `Killed by ${end.signal}.`;
  return end.exitCode === 0 ? undefined : `Exit code ${end.exitCode}.`;
}
