/** Something that a tool is about to do, and that the user may have to allow. */
export type Action =
  | { kind: 'command'; command: string; cwd: string }
  | { kind: 'edit'; path: string; diff: string }
  | { kind: 'accept'; title: string; diff: string };

export type Verdict = { allowed: true } | { allowed: false; reason: string };

export type Approver = (action: Action, signal: AbortSignal) => Promise<Verdict>;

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
