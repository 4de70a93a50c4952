import type { Host } from '../host/host.ts';
import { type Entry, isTeam } from '../runs/ledger.ts';
import { addresseeOf } from '../runs/origin.ts';
import { isActive, reviewable } from '../runs/run.ts';
import type { Approval } from '../session/approvals.ts';
import type { Address } from '../session/audience.ts';
import { STATUS_LABELS } from '../session/labels.ts';
import type { Books, Item } from './books.ts';
import { directAddressOf } from './identity.ts';
import { digestOf, type People } from './people.ts';
import type { BridgePlatform } from './platform.ts';
import { literal, proposalButtons, proposalLine, questionOf, type Reply } from './wording.ts';

const MAX_OUTPUT_CHARS = 1500;
/** Older results have been dealt with, and their ids may have left the books. */
const REPLAY_MS = 24 * 3600_000;

interface NewsParts {
  host: Host;
  platform: BridgePlatform;
  books: Books;
  people: People;
  tell(address: Address, reply: Reply): void;
  receive(item: Item): void;
}

/** Carries to the chats what happens without a message: a question for an owner, or the end of some work. */
export function spreadNews({ host, platform, books, people, tell, receive }: NewsParts): { dispose(): void } {
  const { approvals, ledger, lease } = host;
  const watchers = (): Address[] =>
    [...books.watchers].filter((identity) => people.roleOf(identity) === 'owner').map(directAddressOf);

  const ask = (approval: Approval): void => {
    const { audience } = approval;
    if (!approvals.pending.includes(approval)) return;
    const isOwners = audience?.role === 'owner' && people.isStillAllowed(audience);
    if (audience)
      tell(
        audience.via,
        isOwners ? questionOf(approval) : { text: "This needs an owner's approval. I have asked for it." },
      );
    const owners = isOwners ? [] : audience ? platform.settings().owners.map(directAddressOf) : watchers();
    for (const owner of owners) tell(owner, questionOf(approval, audience?.identity));
  };

  const wake = (entry: Entry): void => {
    for (const [at, { origin }] of entry.owed.entries()) {
      const { audience, mail } = origin;
      const conversationId = addresseeOf(origin);
      if (audience && conversationId && mail === 'wake')
        receive({ id: digestOf(entry.id, String(at)), at: platform.now(), audience, wake: conversationId });
    }
  };

  /** Runs of this window that have been seen at work. */
  const working = new Set<string>();
  const follow = (id: string): void => {
    const entry = ledger.findEntry(id);
    if (!entry) return;
    if (isActive(entry)) return void (entry.window === lease.id && working.add(id));
    wake(entry);
    if (!working.delete(id) || entry.origin.audience || entry.origin.parentId) return;
    const proposals = (isTeam(entry) ? ledger.membersOf(id) : [entry]).filter(reviewable);
    const output = (isTeam(entry) ? entry.outcome?.output : entry.output) ?? '';
    const lines = [
      `**${literal(entry.title)}**, started in the editor: ${STATUS_LABELS[entry.status].toLowerCase()}.`,
      output.length > MAX_OUTPUT_CHARS ? `${literal(output.slice(0, MAX_OUTPUT_CHARS).toWellFormed())}…` : output,
      ...proposals.map((run) => `Proposal ${proposalLine(host, run)}`),
    ];
    const buttons = proposals.slice(0, 1).flatMap((run) => proposalButtons(run, true));
    for (const owner of watchers()) tell(owner, { text: lines.filter(Boolean).join('\n\n'), buttons });
  };

  for (const { id, endedAt = Date.now() } of [...ledger.all(), ...ledger.teams()])
    if (Date.now() - endedAt < REPLAY_MS) follow(id);
  const subscriptions = [approvals.listeners.add(ask), ledger.listeners.add(follow)];
  return {
    dispose() {
      for (const each of subscriptions) each.dispose();
    },
  };
}
