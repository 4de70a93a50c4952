/** A file as a tool was given it, and where that really leads. Both are relative to the agent's directory, if inside it. */
interface FileAction {
  given: string;
  path: string;
}

export interface Option {
  label: string;
  description?: string;
}

/** Something that is about to be done, and that the user may have to allow. */
export type Action =
  | { kind: 'question'; text: string; options: Option[]; multiple?: boolean }
  | { kind: 'command'; command: string; cwd: string; sandbox: Sandboxing }
  | ({ kind: 'read' } & FileAction)
  | ({ kind: 'edit'; diff: string } & FileAction)
  | { kind: 'accept'; title: string; diff: string; paths: string[] }
  | { kind: 'agent'; name: string }
  /** A connection by a command or, with `page`, by WebFetch. A private host is on this machine or its own network. */
  | { kind: 'host'; host: string; page?: { url: string; isPrivate: boolean } }
  /** A call of the tool `mcp__server__tool`. `input` is JSON, for the user to read. */
  | { kind: 'mcp'; server: string; tool: string; input: string }
  /** A change to the agent's own memory. */
  | { kind: 'note'; path: string }
  /** To let the repository have its way in something. `question` follows the word "Offshoot". */
  | { kind: 'consent'; question: string; text: string };

/** A command runs `inside` the sandbox, or asks to run `outside` it, or the sandbox is `off` or `missing`. */
export type Sandboxing = 'inside' | 'outside' | 'off' | 'missing';

/** `said` is the user's answer to a question. */
export type Verdict = { allowed: true; said?: string } | { allowed: false; reason: string };

/** The tool call that an action is part of, with those of its parameters that a rule could name. */
export interface CallSummary {
  name: string;
  input: Record<string, unknown>;
}

export type Approver = (action: Action, call: CallSummary) => Promise<Verdict>;

export interface CallContext {
  callId: string;
  signal: AbortSignal;
  /** Returns once the action is allowed; throws a `Refusal` if it is not. */
  permit(action: Action): Promise<void>;
}

export interface ToolOutput {
  text: string;
  isError?: boolean;
  diff?: string;
}

/**
 * How a call is ordered among those of one reply. All wait for earlier `write` calls, and a `write` also
 * waits for earlier `read` calls. Nothing waits for a `delegate`, which works on files of its own.
 */
export type Effect = 'read' | 'write' | 'delegate';

export interface Tool {
  name: string;
  effect: Effect;
  run(input: unknown, context: CallContext): Promise<ToolOutput>;
}
