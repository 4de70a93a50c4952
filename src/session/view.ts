import { addCharges } from '../agent/budget.ts';
import type { Charge, Ending, InputEvent, LiveEvent, TranscriptEvent } from '../agent/events.ts';
import { t } from '../agent/l10n.ts';
import type { Todo } from '../tools/todo.ts';

// The reducer behind the chat. It is never given a `rewound`: fold the transcript's replay again instead.

export interface CallItem {
  kind: 'call';
  id: string;
  name: string;
  input: unknown;
  state: 'waiting' | 'running' | 'done' | 'failed';
  result?: string;
  diff?: string;
}

export interface UserItem extends Pick<InputEvent, 'text' | 'attachments' | 'images'> {
  kind: 'user';
  /** Which of the user's messages it is, from 0. */
  index: number;
}

export type Item =
  | { kind: 'text' | 'thinking' | 'compacted'; text: string }
  | { kind: 'note'; id?: string; title: string; text: string }
  | { kind: 'ending'; ending: Ending }
  | UserItem
  | CallItem;

export interface View {
  /** An item that changes is replaced, so that the rest need not be sent or drawn again. */
  items: Item[];
  /** The reply that is streaming. It is replaced when it starts over. */
  draft: { thinking: string; text: string };
  running: boolean;
  /** The turn has started, but has not yet read the message that it is for. */
  isStarting: boolean;
  isCompacting: boolean;
  retrying?: Extract<LiveEvent, { type: 'retrying' }>;
  usage: Charge;
  /** The input tokens of all requests, and how many of them came from the cache. */
  cache: { prompt: number; read: number };
  /** Where each unanswered call is in `items`. */
  openCalls: Map<string, number>;
  userCount: number;
  waiting: Map<string, InputEvent>;
  todos: Todo[];
  isPlanning: boolean;
  /** In plan mode, the last message has been answered in full. */
  hasPlan: boolean;
}

export function emptyView(): View {
  return {
    items: [],
    draft: { thinking: '', text: '' },
    running: false,
    isStarting: false,
    isCompacting: false,
    usage: { tokens: 0 },
    cache: { prompt: 0, read: 0 },
    openCalls: new Map(),
    userCount: 0,
    waiting: new Map(),
    todos: [],
    isPlanning: false,
    hasPlan: false,
  };
}

export function userItemOf({ text, attachments, images }: InputEvent, index: number): UserItem {
  return { kind: 'user', index, text, attachments, images };
}

export function applyToView(view: View, event: TranscriptEvent | LiveEvent): void {
  const { items } = view;
  const { type } = event;
  const updateCall = (id: string, patch: Partial<CallItem>): void => {
    const at = view.openCalls.get(id) ?? -1;
    const item = items[at];
    if (item?.kind !== 'call') return;
    items[at] = { ...item, ...patch };
    if (item.name === 'TodoWrite' && patch.state === 'done') view.todos = (item.input as { todos: Todo[] }).todos;
  };
  if (['reply', 'retrying', 'turn_ended'].includes(type)) view.draft = { thinking: '', text: '' };
  if (['reply', 'delta', 'compacted', 'turn_ended'].includes(type))
    [view.retrying, view.isCompacting] = [undefined, false];
  if (['reply', 'delta', 'retrying', 'compacting', 'turn_ended'].includes(type)) view.isStarting = false;

  switch (event.type) {
    case 'turn_started':
      [view.running, view.isStarting] = [true, true];
      break;
    case 'input':
      view.waiting.delete(event.deliveryId ?? '');
      if (event.from === 'user') {
        items.push(userItemOf(event, view.userCount++));
        [view.isStarting, view.hasPlan] = [false, false];
      } else if (event.shown) items.push({ kind: 'text', text: event.shown });
      else if (event.title) items.push({ kind: 'note', id: event.deliveryId, title: event.title, text: event.text });
      break;
    case 'queued':
      // A turn that had nothing waiting at its start is not for this message.
      if (view.waiting.size === 0) view.isStarting = false;
      view.waiting.set(event.id, event.input);
      break;
    case 'withdrawn':
      view.waiting.delete(event.id);
      break;
    case 'planning':
      [view.isPlanning, view.hasPlan] = [event.on, false];
      break;
    case 'compacting':
      view.isCompacting = true;
      break;
    case 'compacted':
      items.push({ kind: 'compacted', text: event.summary });
      break;
    case 'delta':
      view.draft[event.kind] += event.text;
      break;
    case 'retrying':
      view.retrying = event;
      break;
    case 'reply':
      view.hasPlan = view.isPlanning;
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
      view.usage = addCharges(view.usage, event.charge);
      const { input = 0, cacheWrite = 0, cacheRead = 0 } = event.usage ?? {};
      view.cache = { prompt: view.cache.prompt + input + cacheWrite + cacheRead, read: view.cache.read + cacheRead };
      break;
    }
    case 'turn_ended':
      view.running = false;
      view.hasPlan &&= event.ending.status === 'completed';
      for (const id of view.openCalls.keys()) updateCall(id, { state: 'failed', result: t('Interrupted.') });
      view.openCalls.clear();
      if (event.ending.status !== 'completed' || event.ending.reason)
        items.push({ kind: 'ending', ending: event.ending });
      break;
  }
}
