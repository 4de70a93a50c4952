import * as z from 'zod';
import { callsOf, type ToolCall } from '../agent/messages.ts';
import { LOOKING_TOOLS } from '../context-engine/definition.ts';
import type { Ledger } from '../runs/ledger.ts';
import { subjectOf } from '../session/labels.ts';
import type { Transcript } from '../session/transcript.ts';

export const FileInput = z.object({ file_path: z.string() });

export interface Progress {
  /** Whether it ran anything that could change a file. */
  touched: boolean;
  dispose(): void;
}

/** The paths given to Write or Edit in the last turn, unless that failed. One with no result may have been written. */
export function writtenIn(transcript: Transcript): string[] {
  const events = transcript.lastTurn();
  const failed = new Set(
    events.flatMap((event) => (event.type === 'tool_result' && event.isError ? event.callId : [])),
  );
  const paths = events
    .flatMap((event) => (event.type === 'reply' ? callsOf(event.blocks) : []))
    .filter(({ id, name }) => (name === 'Write' || name === 'Edit') && !failed.has(id))
    .flatMap(({ input }) => FileInput.safeParse(input).data?.file_path ?? []);
  return [...new Set(paths)];
}

/** Keeps a run's present step and usage in the ledger up to date with its transcript. */
export function followProgress(ledger: Ledger, id: string, transcript: Transcript): Progress {
  let calls = new Map<string, ToolCall>();
  let current = '';
  const show = (step: string): void => {
    if (step !== current) ledger.show(id, { step });
    current = step;
  };
  const { dispose } = transcript.listeners.add((event) => {
    const call = 'callId' in event ? calls.get(event.callId) : undefined;
    if (event.type === 'input') show('Thinking');
    else if (event.type === 'delta') show(event.kind === 'text' ? 'Writing' : 'Thinking');
    else if (event.type === 'retrying') show(`Retrying: ${event.reason}`);
    else if (event.type === 'charged') ledger.show(id, { usage: transcript.usage });
    else if (event.type === 'reply') calls = new Map(callsOf(event.blocks).map((each) => [each.id, each]));
    else if (call && event.type === 'tool_started') {
      progress.touched ||= !LOOKING_TOOLS.some((name) => name === call.name);
      show(`${call.name} ${subjectOf(call.input)}`.trim());
    } else if (call && event.type === 'tool_result') {
      calls.delete(call.id);
      if (calls.size === 0) show('Thinking');
    }
  });
  const progress: Progress = { touched: false, dispose };
  return progress;
}
