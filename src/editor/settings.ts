import * as vscode from 'vscode';
import * as z from 'zod';
import { t } from '../agent/l10n.ts';
import { EFFORTS } from '../context-engine/definition.ts';
import { fold } from '../files/store.ts';
import { isSameProvider, knownModel } from '../models/catalog.ts';
import { PERMISSION_MODES, type RuleLists, type Settings } from '../session/platform.ts';
import { uriOf } from './documents.ts';
import type { Models } from './models.ts';

/** Below this, the prompt and the tools leave no room for a conversation. */
const MIN_COMPACT_TOKENS = 10_000;

/** Each level is read apart: the editor would let a repository's list replace the user's. */
export function permissionSettings(folder: string): { user: RuleLists; repository: RuleLists } {
  const section = vscode.workspace.getConfiguration('offshoot.permissions', uriOf(folder));
  const lists = { user: {} as RuleLists, repository: {} as RuleLists };
  for (const verdict of ['allow', 'ask', 'deny'] as const) {
    const set = section.inspect(verdict);
    lists.user[verdict] = set?.globalValue;
    lists.repository[verdict] = [set?.workspaceValue ?? [], set?.workspaceFolderValue ?? []].flat();
  }
  return lists;
}

export function settingsReader(warn: (message: string) => void): <T>(name: string, schema: z.ZodType<T>) => T {
  const section = vscode.workspace.getConfiguration('offshoot');
  return (name, schema) => {
    const value = schema.safeParse(section.get(name));
    if (value.success) return value.data;
    warn(
      t(
        'The setting offshoot.{0} is not valid, so its default is used. {1}',
        name,
        value.error.issues[0]?.message ?? '',
      ),
    );
    return schema.parse(section.inspect(name)?.defaultValue);
  };
}

/** A repository may choose a model only from the provider that the user has chosen. */
function readModels({ own }: Models, warn: (message: string) => void): Pick<Settings, 'model' | 'agentModels'> {
  const read = settingsReader(warn);
  const section = vscode.workspace.getConfiguration('offshoot');
  const idOf = (name: string): string => knownModel(name) ?? name.trim();
  const mayAskFor = (model: string): boolean => {
    if (isSameProvider(model, own)) return true;
    warn(
      t(
        'This workspace asks for the model {0}, which is from another provider than yours, so it is not used. To allow it, choose it with "Offshoot: Pick Model".',
        model,
      ),
    );
    return false;
  };
  const wanted = idOf(read('model', z.string()));
  const isSetHere = wanted !== '' && section.inspect('model')?.workspaceValue !== undefined;
  const ownAgents = section.inspect<Record<string, unknown>>('agentModels')?.globalValue;
  const agentModels = new Map<string, string>();
  for (const [agent, name] of Object.entries(read('agentModels', z.record(z.string(), z.string().regex(/\S/))))) {
    const usual = ownAgents?.[agent];
    const allowed = name === usual || mayAskFor(idOf(name)) ? name : usual;
    if (typeof allowed === 'string') agentModels.set(fold(agent), idOf(allowed));
  }
  return { model: isSetHere && mayAskFor(wanted) ? wanted : own, agentModels };
}

export function readSettings(models: Models, warn: (message: string) => void): Settings {
  const read = settingsReader(warn);
  const effort = read('effort', z.enum(['default', ...EFFORTS]));
  const qmdCommand = read('memorySearch.qmd.command', z.union([z.string(), z.array(z.string())]));
  return {
    ...readModels(models, warn),
    effort: effort === 'default' ? undefined : effort,
    compactAtTokens: read('compactAtTokens', z.literal(0).or(z.int().min(MIN_COMPACT_TOKENS))) || undefined,
    maxOutputTokens: read('maxOutputTokens', z.int().min(0)) || undefined,
    permissionMode: read('permissionMode', z.enum(PERMISSION_MODES)),
    extraCollections: read('memorySearch.qmd.extraCollections', z.unknown()),
    qmdCommand: qmdCommand.length > 0 ? qmdCommand : undefined,
    qmdMode: read('memorySearch.qmd.mode', z.enum(['hybrid', 'keyword'])),
    sandbox: read('sandbox.enabled', z.boolean()),
    maxConcurrent: read('subagents.maxConcurrent', z.int().min(1)),
    maxDepth: read('subagents.maxDepth', z.int().min(1)),
    maxSpawns: read('subagents.maxSpawns', z.int().min(1)),
    maxCostUsd: read('subagents.maxCostUsd', z.number().positive()),
    keepRunsMs: read('subagents.keepDays', z.number().min(0)) * 24 * 3_600_000 || undefined,
    checkTimeoutMs:
      read(
        'checks.timeoutMinutes',
        z
          .number()
          .positive()
          .max(24 * 60),
      ) * 60_000,
  };
}
