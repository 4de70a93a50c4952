import type { Attachment } from '../agent/events.ts';
import type { Effort } from '../context-engine/definition.ts';
import { isInside } from '../files/paths.ts';
import type { FileStore } from '../files/store.ts';
import type { Endpoint, Model } from '../models/model.ts';
import type { Language } from '../tools/language.ts';

export const PERMISSION_MODES = ['ask', 'acceptEdits', 'readOnly'] as const;

export const GLANCES = ['selection', 'problems', 'terminal'] as const;
export type Glance = (typeof GLANCES)[number];

/** As they were written, and not yet checked. */
export type RuleLists = Partial<Record<'allow' | 'ask' | 'deny', unknown>>;

export interface Settings {
  model: string;
  /** By the agent's name, folded. */
  agentModels: Map<string, string>;
  maxOutputTokens?: number;
  /** Compacts sooner than the model's own window calls for. */
  compactAtTokens?: number;
  effort?: Effort;
  permissionMode: (typeof PERMISSION_MODES)[number];
  sandbox: boolean;
  maxConcurrent: number;
  maxDepth: number;
  maxSpawns: number;
  maxCostUsd: number;
  /** How long finished runs are kept. Without it, until the user clears them. */
  keepRunsMs?: number;
  checkTimeoutMs: number;
  /** The main agent's grants, not yet checked. */
  extraCollections: unknown;
  /** A program, or one with its first arguments. */
  qmdCommand?: string | string[];
  qmdMode: 'hybrid' | 'keyword';
}

export interface InputRequest {
  id: string;
  description: string;
  password: boolean;
  default?: string;
  options?: string[];
}

/** All that Offshoot needs from the editor in order to run agents. */
export interface Platform {
  /** This workspace's own storage folder, as a real path. It need not exist. */
  storageDir: string;
  home: string;
  /** The real paths of the workspace's folders. */
  folders(): string[];
  /** Resolves once `settings` names the model that would answer. */
  ready: Promise<void>;
  settings(): Settings;
  /** A setting that names a command or a folder, as it stands for one folder. Nothing if it is empty. */
  guardedSetting(
    name: 'checks.command' | 'worktree.setupCommand' | 'memory.directory',
    folder: string,
  ): { value: string; byRepository: boolean } | undefined;
  permissionSettings(folder: string): { user: RuleLists; repository: RuleLists };
  /** Adds them to the user's own settings. */
  saveAllowRules(rules: string[]): Promise<void>;
  /** Files of settings that may lie in the workspace under any name. */
  settingsFiles(): string[];
  endpoint(): Promise<Endpoint>;
  /** Answers for the models whose ids start with `editor:`. */
  editorModel: Model;
  language: Language;
  /** The user's files, behind their unsaved buffers. */
  store: FileStore;
  /** The bundles that run in processes of their own. */
  scripts: Record<'worker' | 'copier' | 'sandbox', string>;
  ripgrep: string;
  /** What `@selection`, `@problems` or `@terminal` stands for now. Throws a `Refusal` if there is nothing. */
  glance(at: Glance): Promise<Attachment>;
  /** Asks for a value that an MCP server's definition needs. Nothing if the user would not say. */
  askInput(input: InputRequest): Promise<string | undefined>;
  /** Tells the user of trouble that no call is waiting to hear of. */
  warn(message: string): void;
}

/** The innermost folder of the workspace that holds `path`, else `path` itself. */
export function workspaceFolderOf(platform: Platform, path: string): string {
  return (
    platform
      .folders()
      .filter((folder) => isInside(folder, path))
      .sort((a, b) => b.length - a.length)[0] ?? path
  );
}
