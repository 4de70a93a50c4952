import * as vscode from 'vscode';
import { callsOf } from '../agent/messages.ts';
import type { Host } from '../host/host.ts';
import { type Entry, isTeam } from '../runs/ledger.ts';
import { isActive } from '../runs/run.ts';
import { withoutSecrets } from '../session/secrets.ts';
import type { AnyEvent } from '../session/transcript.ts';

type Line = [level: 'info' | 'warn' | 'error', text: string];

/** Logs what happens by id, name and number. What anyone said, read or wrote stays out, so it can go in a bug report. */
export function logActivity(host: Host, log: vscode.LogOutputChannel): vscode.Disposable {
  const { ledger, transcripts, approvals, lease, platform } = host;
  const states = new WeakMap<Entry, string>();
  return vscode.Disposable.from(
    transcripts.listeners.add(({ id, event }) => {
      const run = ledger.find(id);
      // A run's first turn starts before the ledger has it, and only a run has a brief.
      if (event.type === 'turn_started' && !event.brief)
        log.info(`chat ${id}: turn started with ${platform.settings().model}`);
      const line = lineFor(event);
      if (line) log[line[0]](withoutSecrets(`${run ? 'run' : 'chat'} ${id}: ${line[1]}`));
    }),
    ledger.listeners.add((id) => {
      const entry = ledger.findEntry(id);
      if (!entry || !(states.has(entry) || (entry.window === lease.id && isActive(entry)))) return;
      const state = stateOf(entry);
      if (states.get(entry) !== state) log.info(`${isTeam(entry) ? 'team' : 'run'} ${id}: ${state}`);
      states.set(entry, state);
    }),
    approvals.listeners.add((approval) => {
      const state = approvals.pending.includes(approval) ? 'asked' : 'settled';
      log.info(`approval ${approval.id.slice(0, 8)}: ${state} (${approval.action.kind})`);
    }),
  );
}

function stateOf(entry: Entry): string {
  if (isTeam(entry)) return `${entry.status} (${entry.kind})`;
  return entry.fate ? `proposal ${entry.fate}` : `${entry.status} (${entry.agent}, ${entry.model})`;
}

function lineFor(event: AnyEvent): Line | undefined {
  switch (event.type) {
    case 'turn_ended': {
      const { status, reason = '' } = event.ending;
      return [status === 'failed' ? 'error' : 'info', `turn ended, ${status}. ${reason}`.trimEnd()];
    }
    case 'retrying':
      return ['warn', `try ${event.attempt} failed, and the next is in ${event.waitMs} ms. ${event.reason}`];
    case 'charged': {
      if (!event.usage) return undefined;
      const { input, cacheWrite, cacheRead, output } = event.usage;
      return ['info', `request of ${input + cacheWrite + cacheRead} tokens (${cacheRead} cached), reply of ${output}`];
    }
    case 'reply': {
      const names = callsOf(event.blocks).map(({ name }) => name);
      return names.length > 0 ? ['info', `calls ${names.join(', ')}`] : undefined;
    }
    case 'tool_result':
      return event.isError ? ['warn', `call ${event.callId} gave an error`] : undefined;
    case 'compacted':
    case 'rewound':
    case 'thinking_dropped':
      return ['info', event.type.replace('_', ' ')];
    default:
      return undefined;
  }
}
