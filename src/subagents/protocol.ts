import type { Ending, LoopEvent } from '../agent/events.ts';
import type { Step } from '../agent/loop.ts';
import type { Approver, Effect, ToolOutput } from '../agent/tool.ts';
import type { Gate, Site } from '../tools/place.ts';

// A worker holds no history, key or budget. It asks the host for each step, and sends back only what is new.

export interface HostServices extends Gate {
  step(): Promise<Step>;
  approve: Approver;
  encodingOf(path: string): Promise<string>;
  /** Runs one of the tools that live in the host. */
  call(name: string, input: unknown, callId: string): Promise<ToolOutput>;
}

export interface Assignment {
  site: Site;
  localTools: string[];
  hostTools: { name: string; effect: Effect }[];
}

export type ToWorker =
  | ({ type: 'start' } & Assignment)
  | { type: 'abort' }
  | { type: 'answer'; id: number; value?: unknown; error?: string };

export type FromWorker =
  | { type: 'ask'; id: number; service: keyof HostServices; args: unknown[] }
  | { type: 'event'; event: LoopEvent }
  | { type: 'done'; ending: Ending };
