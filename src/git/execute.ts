import { simpleGit } from 'simple-git';

const EXIT_GRACE_MS = 200;

/** One git command, with all that it depends on. */
export interface Command {
  binary: string;
  cwd: string;
  args: string[];
  config: Record<string, string>;
  env: Record<string, string | undefined>;
  /** The settings that `env` gives. */
  envConfig: string[];
  input?: string | Buffer;
}

export interface Outcome {
  stdout: Buffer;
  stderr: string;
  exitCode: number;
}

/** The only place that starts git. */
export async function execute(command: Command, signal: AbortSignal | undefined): Promise<Outcome> {
  const { config, env } = command;
  let outcome = { stdout: Buffer.alloc(0), stderr: '', exitCode: -1 };
  await simpleGit({
    binary: command.binary,
    // No shell reads its path, which may hold brackets or accents.
    unsafe: { allowUnsafeCustomBinary: true },
    baseDir: command.cwd,
    abort: signal,
    config: Object.entries(config).map((entry) => entry.join('=')),
    allowConfig: [...Object.keys(config), ...command.envConfig].map((key) => key.toLowerCase()),
    allowEnvironment: Object.keys(env),
    // A filter that git started can hold its pipes open after git itself has been stopped.
    completion: { onClose: true, onExit: signal ? EXIT_GRACE_MS : false },
    // An empty Buffer, unlike an empty string, still makes simple-git close stdin.
    input: () => Buffer.from(command.input ?? ''),
    // The caller goes by the exit code: simple-git would call a silent failure a success.
    errors(_error, { stdOut, stdErr, exitCode }) {
      outcome = { stdout: Buffer.concat(stdOut), stderr: Buffer.concat(stdErr).toString(), exitCode };
      return undefined;
    },
  })
    .env(env)
    // simple-git sleeps 50 ms after a command that printed nothing. An empty chunk counts as output.
    .outputHandler((_command, _stdout, stderr) => process.nextTick(() => stderr.emit('data', Buffer.alloc(0))))
    .raw(command.args);
  return outcome;
}
