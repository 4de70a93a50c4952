import * as vscode from 'vscode';
import type { InputEvent } from '../agent/events.ts';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { slashCommandsOf, submit } from '../host/chat.ts';
import type { Host } from '../host/host.ts';
import { attachmentsFor } from '../host/mentions.ts';
import { setPlanning } from '../host/planning.ts';
import { rewind } from '../host/rewind.ts';
import type { ChatRequest, Draft, Send } from '../webview/protocol.ts';
import { showLogFile } from './log-files.ts';
import type { Reply } from './page.ts';
import type { Suggestions } from './suggestions.ts';

/** Rewinds first, if the message takes the place of an earlier one. One that is not taken goes back into the box. */
export async function sendToChat(host: Host, { draft, steer, rewindTo }: Send, reply: Reply): Promise<void> {
  if (rewindTo !== undefined) await rewindFor(host, draft, rewindTo, reply);
  await submit(host, { ...draft, steer, pauses: true }).catch((error) => {
    reply({ type: 'returned', draft });
    throw error;
  });
}

async function rewindFor(host: Host, draft: Draft, rewindTo: number, reply: Reply): Promise<void> {
  const { notices } = await rewind(host, host.chats.current, rewindTo).catch((error) => {
    reply({ type: 'returned', draft, rewindTo });
    throw error;
  });
  reply({ type: 'rewound', notices });
}

export async function serveChat(
  host: Host,
  suggestions: Suggestions,
  request: ChatRequest,
  reply: Reply,
): Promise<unknown> {
  const conversation = host.chats.current;
  const { transcript } = conversation;
  switch (request.type) {
    case 'listCommands':
      return reply({ type: 'commands', commands: await slashCommandsOf(host) });
    case 'suggest':
      return reply({ type: 'suggestions', query: request.query, suggestions: await suggestions.for(request.query) });
    case 'pickModel':
      return vscode.commands.executeCommand('offshoot.pickModel');
    case 'plan':
      return setPlanning(conversation, request.on);
    case 'carryOut':
      setPlanning(conversation, false);
      return submit(host, { text: t('Carry out the plan.') });
    case 'edit': {
      const [message] = transcript.since(request.index);
      if (message?.type !== 'input') throw new Refusal(t('That message is no longer in this chat.'));
      return reply({ type: 'returned', draft: await draftOf(host, message), rewindTo: request.index });
    }
    case 'rewind':
      await rewindFor(host, request.draft, request.index, reply);
      return reply({ type: 'returned', draft: request.draft });
    case 'sendNow':
      return host.mainAgent.send(conversation, request.id, { steer: true, pauses: true });
    case 'withdraw':
    case 'editWaiting': {
      const message = transcript.waiting.get(request.id);
      if (!message) throw new Refusal(t('That message has already been read.'));
      transcript.emit({ type: 'withdrawn', id: request.id });
      return request.type === 'editWaiting' && reply({ type: 'returned', draft: await draftOf(host, message) });
    }
    case 'stopJob':
      return host.jobs.stop(request.id);
    case 'showJob': {
      const job = host.jobs.running().find(({ id }) => id === request.id);
      return job && showLogFile(job.logFile, job.command);
    }
  }
}

/** A message as it was in the box. What its mentions and its skill stand for is left out: sending attaches it afresh. */
async function draftOf(host: Host, { text, attachments = [], images = [] }: InputEvent): Promise<Draft> {
  const mentioned = await attachmentsFor(host, host.chats.current.id, text).catch(() => []);
  const derived = [/^\s*(\/\S+)/.exec(text)?.[1], ...mentioned.map(({ label }) => label)].map((label) =>
    label?.toLowerCase(),
  );
  return { text, images, attachments: attachments.filter(({ label }) => !derived.includes(label.toLowerCase())) };
}
