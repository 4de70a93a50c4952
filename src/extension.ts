import * as vscode from 'vscode';
import { useTranslations } from './agent/l10n.ts';
import { watchAgentFiles } from './editor/agent-files.ts';
import { openBridge } from './editor/bridge-platform.ts';
import { registerBridgeView } from './editor/bridge-view.ts';
import { registerChatView } from './editor/chat-view.ts';
import { registerCommands } from './editor/commands.ts';
import { watchConflicts } from './editor/conflicts.ts';
import { registerDiffs } from './editor/diffs.ts';
import { FindingThreads } from './editor/finding-threads.ts';
import { watchFreshness } from './editor/freshness.ts';
import { HunkBars } from './editor/hunk-bars.ts';
import { ApiKey } from './editor/key.ts';
import { EditorLanguage } from './editor/language.ts';
import { LineComments } from './editor/line-comments.ts';
import { logActivity } from './editor/log.ts';
import { registerLogFiles } from './editor/log-files.ts';
import { MemoryView } from './editor/memory-view.ts';
import { Models } from './editor/models.ts';
import { notifyOfEndings } from './editor/notifications.ts';
import { editorPlatform } from './editor/platform.ts';
import { registerQuickFix } from './editor/quick-fix.ts';
import { watchSettings } from './editor/settings-cache.ts';
import { registerStatusBar } from './editor/status-bar.ts';
import { TranscriptPanels } from './editor/transcripts.ts';
import { registerTree } from './editor/tree.ts';
import { TryOuts } from './editor/try-out.ts';
import type { Bridge } from './gateway/bridge.ts';
import { useLauncher } from './git/launch.ts';
import { createApi, type OffshootApi } from './host/api.ts';
import { createHost, type Host } from './host/host.ts';

let host: Host | undefined;
let bridge: Bridge | undefined;

export function activate(context: vscode.ExtensionContext): OffshootApi & Pick<Bridge, 'registerChannel'> {
  useTranslations(vscode.l10n.bundle);
  useLauncher(context.asAbsolutePath('dist/launcher.cjs'));
  context.subscriptions.push(watchSettings());
  const log = vscode.window.createOutputChannel('Offshoot', { log: true });
  const key = new ApiKey(context.secrets);
  const models = new Models(key, context.globalState, log);
  const language = new EditorLanguage();
  host = createHost(editorPlatform(context, { models, language, log }));
  host.ready.catch((error: Error) => log.error(error));
  const api = createApi(host);
  const { secrets } = context;
  const opened = openBridge(host, secrets);
  bridge = opened.bridge;
  const pageParts = { host, models, extensionUri: context.extensionUri };
  const panels = new TranscriptPanels(pageParts);
  const threads = new FindingThreads(host);
  const bars = new HunkBars(host);
  const comments = new LineComments(host);
  const tryOuts = new TryOuts(host);
  const memory = new MemoryView(host);
  const tree = registerTree(host);
  context.subscriptions.push(
    memory,
    opened.watching,
    registerBridgeView(bridge),
    log,
    key,
    models,
    language,
    panels,
    threads,
    bars,
    comments,
    tryOuts,
    watchFreshness(host),
    watchConflicts(host),
    watchAgentFiles(host),
    registerChatView(pageParts),
    tree,
    logActivity(host, log),
    notifyOfEndings(host, (id) => tree.isVisible() || panels.isVisible(id)),
    registerStatusBar(host),
    registerQuickFix(host),
    registerDiffs(host),
    registerLogFiles(host.platform),
    registerCommands({
      host,
      api,
      key,
      models,
      panels,
      bars,
      threads,
      comments,
      tryOuts,
      memory,
      bridge,
      secrets,
      log,
    }),
  );
  return { ...api, registerChannel: (channel) => opened.bridge.registerChannel(channel) };
}

export async function deactivate(): Promise<void> {
  // First, so that what it has in hand is left for the next window rather than answered as stopped.
  await bridge?.close();
  await host?.close();
  useLauncher(undefined);
}
