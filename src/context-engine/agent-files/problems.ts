import { messageOf } from '../../agent/refusal.ts';

export interface AgentProblem {
  file: string;
  /** 1-based. */
  line: number;
  /** `error`: the file does not load. `warning`: the agent behaves otherwise than written. `info`: harmless. */
  severity: 'error' | 'warning' | 'info';
  message: string;
}

/** What there is to say about a field that does not stop its file from loading. */
export interface Remark {
  severity: 'warning' | 'info';
  message: string;
}

/** Why a file cannot be loaded, and the line to show it at. */
export class FileFault extends Error {
  readonly line: number;

  constructor(line: number, message: string) {
    super(message);
    this.line = line;
  }
}

export function warning(message: string): Remark {
  return { severity: 'warning', message };
}

export function info(message: string): Remark {
  return { severity: 'info', message };
}

export function notLoaded(file: string, error: unknown): AgentProblem {
  return {
    file,
    line: error instanceof FileFault ? error.line : 1,
    severity: 'error',
    message: `Not loaded. ${messageOf(error)}`,
  };
}
