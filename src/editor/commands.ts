import * as vscode from 'vscode';
import { messageOf, Refusal } from '../agent/refusal.ts';
import type { OffshootApi } from '../host/api.ts';
import type { Host } from '../host/host.ts';
import { isActive, pendingProposal, type Run } from '../subagents/run.ts';
import { pickChat, showChat } from './chat-view.ts';
import { openChanges } from './diffs.ts';
import type { ApiKey } from './key.ts';
import { plain } from './platform.ts';
import { accept, acceptFile, discard } from './proposal-commands.ts';
import { addBudget, askAndMessage, initAndRetry } from './run-commands.ts';
import { type Target, targetOf } from './target.ts';
import type { TranscriptPanels } from './transcripts.ts';

export interface CommandParts {
  host: Host;
  api: OffshootApi;
  key: ApiKey;
  panels: TranscriptPanels;
  log: vscode.LogOutputChannel;
}

type Command = (...args: unknown[]) => unknown;

export function registerCommands({ host, api, key, panels, log }: CommandParts): vscode.Disposable {
  const onRun =
    (fits: (run: Run) => boolean, act: (target: Target) => unknown): Command =>
    async (argument) => {
      const target = await targetOf(host, argument, fits);
      return target && act(target);
    };
  const any = (): boolean => true;
  const proposing = (run: Run): boolean => !isActive(run) && !!pendingProposal(run);

  const commands: Record<string, Command> = {
    openChat: showChat,
    newChat: () => Promise.all([host.chats.show(), showChat()]),
    openEarlierChat: () => pickChat(host),
    setApiKey: () => key.ask(),
    clearApiKey: () => key.clear(),
    openChanges: onRun(proposing, (target) => openChanges(host, target)),
    acceptAll: onRun(proposing, ({ id }) => accept(host, api, id)),
    acceptFile: onRun(proposing, (target) => acceptFile(host, api, target)),
    discard: onRun(proposing, ({ id }) => discard(host, api, id)),
    openTranscript: onRun(any, ({ id }) => panels.show(id)),
    stopRun: onRun(isActive, ({ id }) => host.supervisor.stop(id)),
    steer: onRun(isActive, ({ id }) => askAndMessage(host, id)),
    followUp: onRun(
      (run) => !isActive(run),
      ({ id }) => askAndMessage(host, id),
    ),
    addBudget: onRun(
      ({ status }) => status === 'out_of_budget',
      ({ id }) => addBudget(host, id),
    ),
    initRepository: onRun(
      ({ placement }) => !placement,
      ({ id }) => initAndRetry(host, id),
    ),
  };

  const guarded =
    (command: Command): Command =>
    async (...args) => {
      try {
        await host.ready;
        await command(...args);
      } catch (error) {
        const buttons = error instanceof Refusal ? [] : ['Show Log'];
        log.error(error as Error);
        void vscode.window.showErrorMessage(plain(messageOf(error)), ...buttons).then((choice) => choice && log.show());
      }
    };
  return vscode.Disposable.from(
    ...Object.entries(commands).map(([name, command]) =>
      vscode.commands.registerCommand(`offshoot.${name}`, guarded(command)),
    ),
  );
}
