import { basename } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { services } from '../channels/services.ts';
import type { Host } from '../host/host.ts';
import { patchOf } from '../proposals/patch.ts';
import { pendingOf } from '../proposals/proposals.ts';
import { isActive, type Run, reviewable } from '../runs/run.ts';
import type { Audience } from '../session/audience.ts';
import { firstFew, wishOf } from '../session/labels.ts';
import type { Books } from './books.ts';
import type { People } from './people.ts';
import type { BridgePlatform } from './platform.ts';
import {
  acceptCommand,
  cautionOf,
  fenced,
  literal,
  proposalButtons,
  proposalLine,
  type Reply,
  shortId,
} from './wording.ts';

const MAX_ROWS = 10;

export interface Request {
  host: Host;
  platform: BridgePlatform;
  books: Books;
  people: People;
  audience: Audience;
  words: string[];
  /** Whether its conversation is in a turn. */
  isBusy: boolean;
}

interface Command {
  usage: string;
  forOwners?: boolean;
  run(request: Request): Promise<Reply | string> | Reply | string;
}

/** An owner in a chat of their own can reach all the workspace's work. Anyone else can reach their conversation's. */
function reaches({ role, key }: Audience, other: Audience | undefined): boolean {
  return role === 'owner' || other?.key === key;
}

function isOwner({ people, audience }: Request): boolean {
  return people.roleOf(audience.identity) === 'owner';
}

function runsOf({ host, audience }: Request): Run[] {
  host.ledger.catchUp();
  return host.ledger.all().filter(({ origin }) => reaches(audience, origin.audience));
}

/** The one that an id starts, or with no id the only one. */
function choose<T extends { id: string }>(all: T[], id: string | undefined, noun: string): T {
  const [found, other] = all.filter((each) => each.id.startsWith(id?.toLowerCase() ?? ''));
  if (found && !other) return found;
  if (found)
    throw new Refusal(
      `Say which ${noun}: ${firstFew(
        all.map((each) => shortId(each.id)),
        MAX_ROWS,
      )}.`,
    );
  throw new Refusal(id ? `No ${noun} with the id ${id} is waiting.` : `No ${noun} is waiting.`);
}

async function answer(request: Request, allowed: boolean): Promise<string> {
  const { approvals } = request.host;
  const [id, ...reason] = request.words;
  // The one that is waiting now may not be the one that they have read.
  if (allowed && (id?.length ?? 0) < 4) throw new Refusal('Give the id of the question, as in /approve 1a2b3c.');
  const approval = choose(
    approvals.pending.filter(({ audience }) => reaches(request.audience, audience)),
    id,
    'question',
  );
  await approvals.answer(approval.id, { allowed, reason: reason.join(' ') });
  return allowed ? 'Approved.' : 'Denied.';
}

function status(request: Request): string {
  const { host, audience, isBusy } = request;
  const runs = runsOf(request);
  const sections: [string, string[]][] = [
    [
      'Working',
      runs
        .filter(isActive)
        .map(({ id, title, step }) => `\`${shortId(id)}\` ${literal(title)}: ${literal(step ?? 'queued')}`),
    ],
    [
      'Questions',
      host.approvals.pending
        .filter((each) => reaches(audience, each.audience))
        .map(({ id, action }) => `\`${shortId(id)}\` It ${literal(wishOf(action))}`),
    ],
    ['Proposals', runs.filter(reviewable).map((run) => proposalLine(host, run))],
  ];
  const lists = sections.flatMap(([title, rows]) =>
    rows.length > 0
      ? `**${title}**\n${rows
          .slice(-MAX_ROWS)
          .map((row) => `- ${row}`)
          .join('\n')}`
      : [],
  );
  const project = literal(basename(host.platform.folders()[0] ?? 'no folder'));
  return [
    `In ${project}. ${isBusy ? 'A reply is on its way.' : lists.length > 0 ? '' : 'Nothing is running or waiting.'}`.trim(),
    ...lists,
  ].join('\n\n');
}

async function diff(request: Request): Promise<Reply> {
  const { host, words } = request;
  const { id } = choose(runsOf(request).filter(reviewable), words[0], 'proposal');
  const found = pendingOf(await host.proposals.refreshed(id));
  const patch = await patchOf(host.rulebook, found, words.length > 1 ? [words.slice(1).join(' ')] : undefined);
  return {
    text: `${proposalLine(host, found.run)}\n\n${fenced(patch, 'diff')}`,
    buttons: proposalButtons(found.run, isOwner(request)).slice(1),
  };
}

async function accept(request: Request): Promise<Reply | string> {
  const { host, words } = request;
  const { id } = choose(runsOf(request).filter(reviewable), words[0], 'proposal');
  const { run, proposal } = pendingOf(await host.proposals.refreshed(id));
  const [, version] = words;
  if (version && !proposal.tree.startsWith(version))
    throw new Refusal('That proposal has changed since. Look at it again with /diff.');
  const caution = cautionOf(run);
  if (caution && !version)
    return {
      text: `${caution} To accept it all the same: \`${acceptCommand(run)}\``,
      buttons: proposalButtons(run, true),
    };
  const { applied, conflicts } = await host.accepts.accept(id);
  if (conflicts.length === 0) return `Accepted into ${literal(firstFew(applied))}.`;
  return `Nothing was accepted: it conflicts with the working files${request.audience.role === 'owner' ? ` in ${literal(firstFew(conflicts))}` : ''}.`;
}

function notify({ books, audience, words: [word = 'on'] }: Request): string {
  if (word !== 'on' && word !== 'off') throw new Refusal('Send /notify on or /notify off.');
  if (audience.via.isGroup) throw new Refusal('Ask for that in a direct chat.');
  books.record({ type: 'watching', identity: audience.identity, on: word === 'on' });
  return word === 'on'
    ? 'You will be told when work in the editor ends or needs you.'
    : 'You will not be told of work in the editor.';
}

function link({ platform, people, audience: { identity, via }, words: [code] }: Request): string {
  if (platform.settings().isolationScope !== 'user')
    throw new Refusal('Each channel has its own conversation here, so there is nothing to link.');
  if (via.isGroup) throw new Refusal('Ask for that in a direct chat.');
  if (!code)
    return `Within ten minutes, send this from your other account, and show it to no one: \`/link ${people.offerLink(identity)}\``;
  if (code !== 'off') return `This account now shares the conversation of ${literal(people.link(identity, code))}.`;
  people.unlink(identity);
  return 'This account is no longer linked by a code.';
}

function help(request: Request): string {
  const usages = Object.values(COMMANDS).flatMap(({ usage, forOwners }) =>
    forOwners && !isOwner(request) ? [] : usage,
  );
  const rows = ['`/stop` ends what is running for you', '`/reset` starts a new conversation', ...usages];
  const prefix = services().find(({ name }) => name === request.audience.via.channel)?.commandPrefix ?? '/';
  const instead = prefix === '/' ? '' : `\n\nHere, type ${prefix} in place of /.`;
  return `Write what you want to know or have done.\n\n${rows.map((row) => `- ${row}`).join('\n')}${instead}`;
}

/** None of these waits for the conversation's turn, or reaches the model. */
const COMMANDS: Record<string, Command> = {
  status: { usage: '`/status` shows what is running and waiting', run: status },
  diff: { usage: '`/diff id [file]` shows a proposal', run: diff },
  accept: { usage: '`/accept id` merges it into the working files', forOwners: true, run: accept },
  approve: {
    usage: '`/approve id` allows what an agent has asked for',
    forOwners: true,
    run: (request) => answer(request, true),
  },
  deny: { usage: '`/deny id [reason]` refuses it', forOwners: true, run: (request) => answer(request, false) },
  notify: { usage: '`/notify on|off` tells you of work in the editor', forOwners: true, run: notify },
  link: { usage: '`/link [code|off]` joins your accounts on two channels', run: link },
  help: { usage: '`/help` shows this', run: help },
};

export async function runCommand(name: string, request: Request): Promise<Reply> {
  // Telegram sends /start when someone opens the chat.
  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : name === 'start' ? COMMANDS.help : undefined;
  if (!command) throw new Refusal(`There is no command /${name}. Send /help for the list.`);
  if (command.forOwners && !isOwner(request)) throw new Refusal(`Only an owner can use /${name}.`);
  const reply = await command.run(request);
  return typeof reply === 'string' ? { text: reply } : reply;
}
