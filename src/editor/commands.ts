import * as vscode from 'vscode';
import { t } from '../agent/l10n.ts';
import { messageOf, Refusal } from '../agent/refusal.ts';
import type { Session } from '../gateway/books.ts';
import type { Bridge } from '../gateway/bridge.ts';
import type { OffshootApi } from '../host/api.ts';
import { startNewChat } from '../host/chat.ts';
import { messageRun, stopWork } from '../host/control.ts';
import type { Host } from '../host/host.ts';
import { redoOnLatest } from '../host/redo.ts';
import { sendBackFailure, sendComments } from '../host/revise.ts';
import { rootCaller } from '../runs/caller.ts';
import { type Entry, isTeam } from '../runs/ledger.ts';
import { isActive, isRestorable, isUndoable, type Run, reviewable, wasInterrupted } from '../runs/run.ts';
import type { Team } from '../runs/team.ts';
import { withoutSecrets } from '../session/secrets.ts';
import { canRetry, retryPipeline } from '../teams/pipeline.ts';
import { addFilesToChat, addTerminalSelectionToChat } from './add-to-chat.ts';
import { newAgent } from './agent-files.ts';
import { approvePairing, removeChannel, setUpChannel } from './bridge-commands.ts';
import { addToChat, showChat } from './chat-view.ts';
import { runChecks, runChecksTogether, setCheckCommand, showCheckLog } from './check-commands.ts';
import { compareAttempts, openChanges } from './diffs.ts';
import { findingCommands } from './finding-commands.ts';
import type { FindingThreads } from './finding-threads.ts';
import { pickChat } from './history-picker.ts';
import type { HunkBars } from './hunk-bars.ts';
import type { ApiKey } from './key.ts';
import type { LineComments } from './line-comments.ts';
import { manageWorktrees } from './manage-worktrees.ts';
import { showMcpServers } from './mcp-commands.ts';
import type { MemoryView } from './memory-view.ts';
import { openMergeEditor } from './merge-editor.ts';
import { pickModel } from './model-picker.ts';
import type { Models } from './models.ts';
import { plain } from './platform.ts';
import { ProposalCommands } from './proposal-commands.ts';
import { fixDiagnostics } from './quick-fix.ts';
import { branchScope, defaultReviewer, pickReviewers, scopeOf, startReview } from './review-commands.ts';
import { addBudget, askAndCommit, askAndMessage, clearRuns, initAndRetry } from './run-commands.ts';
import { type Target, targetOf } from './target.ts';
import type { TranscriptPanels } from './transcripts.ts';
import type { TryOuts } from './try-out.ts';

interface CommandParts {
  host: Host;
  api: OffshootApi;
  key: ApiKey;
  models: Models;
  panels: TranscriptPanels;
  bars: HunkBars;
  threads: FindingThreads;
  comments: LineComments;
  tryOuts: TryOuts;
  memory: MemoryView;
  bridge: Bridge;
  secrets: vscode.SecretStorage;
  log: vscode.LogOutputChannel;
}

type Command = (...args: unknown[]) => unknown;

export function registerCommands(parts: CommandParts): vscode.Disposable {
  const { host, api, key, models, panels, bars, threads, comments, tryOuts, memory, bridge, secrets, log } = parts;
  const proposals = new ProposalCommands(host, api, bars);
  const on =
    (fits: (entry: Entry) => boolean, act: (target: Target) => unknown): Command =>
    async (argument) => {
      const target = await targetOf(host, argument, fits);
      return target && act(target);
    };
  const onRun = (fits: (run: Run) => unknown, act: (target: Target) => unknown): Command =>
    on((entry) => !isTeam(entry) && !!fits(entry), act);
  const onTeam = (fits: (team: Team) => boolean, act: (target: Target) => unknown): Command =>
    on((entry) => isTeam(entry) && fits(entry), act);
  const usual = async (): Promise<string[]> => defaultReviewer();
  const picked = (): Promise<string[] | undefined> => pickReviewers(host);

  const commands: Record<string, Command> = {
    openChat: () => showChat(),
    newChat: () => Promise.all([startNewChat(host), showChat()]),
    showMcpServers: () => showMcpServers(host),
    openEarlierChat: () => pickChat(host),
    addToChat: (...args) => addFilesToChat(host, args),
    addTerminalToChat: () => addToChat('@terminal '),
    addTerminalSelectionToChat,
    fixDiagnostics: (uri, diagnostics) => fixDiagnostics(host, uri as vscode.Uri, diagnostics as vscode.Diagnostic[]),
    pickModel: () => pickModel(host.platform, models, key),
    setApiKey: () => key.ask(),
    clearApiKey: () => key.clear(),
    newAgent: () => newAgent(host),

    openChanges: onRun(reviewable, (target) => openChanges(host, target)),
    acceptAll: onRun(reviewable, ({ id }) => proposals.acceptAll(id)),
    acceptFile: onRun(reviewable, (target) => proposals.acceptFile(target)),
    rejectFile: onRun(reviewable, (target) => proposals.rejectFile(target)),
    acceptHunk: (argument) => proposals.decideHunk(argument, 'accept'),
    rejectHunk: (argument) => proposals.decideHunk(argument, 'reject'),
    redo: onRun(reviewable, ({ id }) => redoOnLatest(host, id)),
    restore: onRun(isRestorable, ({ id }) => host.proposals.restore(id)),
    discard: onRun(reviewable, ({ id }) => api.discard(id)),
    undoAccept: onRun(isUndoable, ({ id }) => proposals.undo(id)),
    openMergeEditor: onRun(reviewable, (target) => openMergeEditor(host, target)),
    acceptMerge: () => proposals.acceptMerge(),
    commitToBranch: onRun(reviewable, ({ id }) => askAndCommit(host, id)),
    openTerminal: onRun(reviewable, ({ id }) => tryOuts.openTerminal(id)),
    openWindow: onRun(reviewable, ({ id }) => tryOuts.openWindow(id)),
    manageWorktrees: () => manageWorktrees(host),

    comment: (given) => comments.begin(given),
    addComment: (reply) => comments.add(reply as vscode.CommentReply),
    addCommentAndSend: async (reply) => sendComments(host, await comments.add(reply as vscode.CommentReply)),
    deleteComment: (thread) => comments.remove(thread),
    sendComments: onRun(
      (run) => reviewable(run) && run.comments.length,
      ({ id }) => sendComments(host, id),
    ),

    runChecks: onRun(reviewable, ({ id }) => runChecks(host, [id])),
    runChecksTogether: () => runChecksTogether(host),
    stopChecks: onRun(
      (run) => host.checks.stateOf(run) === 'running',
      ({ id }) => host.checks.stop(id),
    ),
    showCheckLog: onRun(
      (run) => host.checks.logOf(run),
      ({ id }) => showCheckLog(host, id),
    ),
    sendBack: onRun(
      (run) => reviewable(run) && run.check?.fault,
      ({ id }) => sendBackFailure(host, id),
    ),
    setCheckCommand: () => setCheckCommand(host),

    clearRuns: () => clearRuns(host),
    openTranscript: onRun(Boolean, ({ id }) => panels.showRun(id)),
    stopRun: on(isActive, ({ id }) => stopWork(host, id)),
    steer: onRun(isActive, ({ id }) => askAndMessage(host, id)),
    followUp: onRun(
      (run) => !isActive(run),
      ({ id }) => askAndMessage(host, id),
    ),
    resume: onRun(wasInterrupted, ({ id }) => messageRun(host, id, {})),
    addBudget: onRun(
      ({ status }) => status === 'out_of_budget',
      ({ id }) => addBudget(host, id),
    ),
    initRepository: onRun(
      ({ placement }) => !placement,
      ({ id }) => initAndRetry(host, id),
    ),
    retryTeam: onTeam(
      canRetry,
      ({ id }) =>
        void host.teams.start(retryPipeline(host.ledger, id), rootCaller(host.platform.settings(), { mail: 'quiet' })),
    ),
    compareAttempts: onTeam(
      ({ kind }) => kind === 'best_of',
      ({ id }) => compareAttempts(host, id),
    ),

    searchMemory: () => memory.search(),
    editMemory: (node) => memory.editSummary(node),
    deleteNote: (node) => memory.delete(node),

    setUpChannel: () => setUpChannel(bridge, secrets),
    removeChannel: (row) => removeChannel(bridge, secrets, row),
    approvePairing: (request) => approvePairing(bridge, request),
    openBridgeConversation(given) {
      const { conversationId, label } = given as Session;
      panels.showConversation(conversationId, label);
    },

    review: (...args) => startReview(host, scopeOf(args), usual),
    reviewWith: (...args) => startReview(host, scopeOf(args), picked),
    reviewBranch: async (source) => startReview(host, await branchScope(host, source), usual),
    reviewBranchWith: async (source) => startReview(host, await branchScope(host, source), picked),
    ...findingCommands(host, threads),
  };

  // These have to work when Offshoot could not load.
  const unguarded: Record<string, Command> = {
    showLog: () => log.show(),
    getStarted: () => vscode.commands.executeCommand('workbench.action.openWalkthrough', 'offshoot.offshoot#start'),
  };

  const guarded =
    (command: Command): Command =>
    async (...args) => {
      try {
        await host.ready;
        await command(...args);
      } catch (error) {
        const buttons = error instanceof Refusal ? [] : [t('Show Log')];
        log.error(withoutSecrets((error as Error).stack ?? messageOf(error)));
        void vscode.window.showErrorMessage(plain(messageOf(error)), ...buttons).then((choice) => choice && log.show());
      }
    };
  return vscode.Disposable.from(
    ...Object.entries(commands).map(([name, command]) =>
      vscode.commands.registerCommand(`offshoot.${name}`, guarded(command)),
    ),
    ...Object.entries(unguarded).map(([name, command]) => vscode.commands.registerCommand(`offshoot.${name}`, command)),
  );
}
