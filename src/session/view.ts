import type { Charge, Ending, LiveEvent, TranscriptEvent } from '../agent/events.ts';

// The reducer behind the chat. It runs in the webview, so it imports only types.

export interface CallItem {
  kind: 'call';
  id: string;
  name: string;
  input: unknown;
  state: 'waiting' | 'running' | 'done' | 'failed';
  result?: string;
  diff?: string;
}

export type Item =
  | { kind: 'user' | 'text' | 'thinking'; text: string }
  | { kind: 'note'; id?: string; title: string; text: string }
  | { kind: 'ending'; ending: Ending }
  | CallItem;

export interface View {
  /** An item that changes is replaced, so that the rest need not be drawn again. */
  items: Item[];
  /** The reply that is streaming. */
  draft: { thinking: string; text: string };
  running: boolean;
  retrying?: Extract<LiveEvent, { type: 'retrying' }>;
  usage: Charge;
  /** Where each unanswered call is in `items`. */
  openCalls: Map<string, number>;
}

export function emptyView(): View {
  return { items: [], draft: { thinking: '', text: '' }, running: false, usage: { tokens: 0 }, openCalls: new Map() };
}

export function applyToView(view: View, event: TranscriptEvent | LiveEvent): void {
  const { items } = view;
  const updateCall = (id: string, patch: Partial<CallItem>): void => {
    const at = view.openCalls.get(id) ?? -1;
    const item = items[at];
    if (item?.kind === 'call') items[at] = { ...item, ...patch };
  };
  if (['reply', 'retrying', 'turn_ended'].includes(event.type)) view.draft = { thinking: '', text: '' };
  if (['reply', 'delta', 'turn_ended'].includes(event.type)) view.retrying = undefined;

  switch (event.type) {
    case 'turn_started':
      view.running = true;
      break;
    case 'input':
      if (event.from === 'user') items.push({ kind: 'user', text: event.text });
      else if (event.shown) items.push({ kind: 'text', text: event.shown });
      else if (event.title) items.push({ kind: 'note', id: event.deliveryId, title: event.title, text: event.text });
      break;
    case 'delta':
      view.draft[event.kind] += event.text;
      break;
    case 'retrying':
      view.retrying = event;
      break;
    case 'reply':
      for (const block of event.blocks) {
        if (block.type === 'text' && block.text.trim()) items.push({ kind: 'text', text: block.text });
        if (block.type === 'thinking' && block.thinking.trim()) items.push({ kind: 'thinking', text: block.thinking });
        if (block.type !== 'tool_use') continue;
        view.openCalls.set(block.id, items.length);
        items.push({ kind: 'call', id: block.id, name: block.name, input: block.input, state: 'waiting' });
      }
      break;
    case 'tool_started':
      updateCall(event.callId, { state: 'running' });
      break;
    case 'tool_result':
      updateCall(event.callId, { state: event.isError ? 'failed' : 'done', result: event.text, diff: event.diff });
      view.openCalls.delete(event.callId);
      break;
    case 'charged': {
      const { tokens, costUsd } = event.charge;
      const total = costUsd === undefined ? view.usage.costUsd : (view.usage.costUsd ?? 0) + costUsd;
      view.usage = { tokens: view.usage.tokens + tokens, costUsd: total };
      break;
    }
    case 'turn_ended':
      view.running = false;
      for (const id of view.openCalls.keys()) updateCall(id, { state: 'failed', result: 'Interrupted.' });
      view.openCalls.clear();
      if (event.ending.status !== 'completed' || event.ending.reason)
        items.push({ kind: 'ending', ending: event.ending });
      break;
    case 'opened':
    case 'thinking_dropped':
      break;
  }
}
