import { join, resolve } from 'node:path';
import type { Attachment } from '../agent/events.ts';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import type { Agents } from '../context-engine/agents.ts';
import { isInside, realPath, shortPath } from '../files/paths.ts';
import { statIfPresent } from '../files/store.ts';
import { guardFor } from '../guard/index.ts';
import { subjectsOf } from '../reviews/scope.ts';
import { outputDirOf, placeInCheckout, postInCheckout } from '../runs/places.ts';
import { GLANCES, workspaceFolderOf } from '../session/platform.ts';
import { glob } from '../tools/glob.ts';
import { capped } from '../tools/output.ts';
import { openTextFile } from '../tools/text-file.ts';
import type { Host } from './host.ts';

const MAX_MENTIONS = 50;
/** `@word` or `@"two words"`, and then perhaps `#L3-9`. Code is matched too, so as to be passed over. */
const MENTION =
  /```[\s\S]*?(?:```|$)|`[^`\n]*`|(?<![\w@./\\])@(?:"([^"\n]+)"|([^\s"`#，。；：？！、）]+))(?:#L?(\d+)(?:-L?(\d+))?)?/g;

interface Mention {
  name: string;
  line?: number;
  endLine?: number;
}

/** What the `@` mentions of a message stand for now. One that names nothing is only text, as in `@types/node`. */
export async function attachmentsFor(host: Host, conversationId: string, text: string): Promise<Attachment[]> {
  const found = new Map<string, Attachment>();
  const tried = new Set<string>();
  for (const [whole, quoted, bare, line, endLine = line] of text.matchAll(MENTION)) {
    const written = quoted ?? bare;
    if (!written || tried.has(whole)) continue;
    tried.add(whole);
    const lines = line ? { line: Number(line), endLine: Number(endLine) } : {};
    const attachment =
      (await attach(host, { name: written, ...lines })) ??
      (await attach(host, { name: written.replace(/(?:'s|[.,;:!?)\]]+)$/, '') }));
    if (!attachment) continue;
    found.set(attachment.label, {
      ...attachment,
      text: capped(attachment.text, outputDirOf(host.platform, conversationId)),
    });
    if (found.size > MAX_MENTIONS)
      throw new Refusal(t('A message can have at most {0} mentions. Name their folder.', MAX_MENTIONS));
  }
  return [...found.values()];
}

/** A name as `MENTION` reads it. */
export function mentionOf(name: string): string {
  return /[\s`#，。；：？！、）]/.test(name) ? `@"${name}"` : `@${name}`;
}

/** Nothing for a name that no mention can hold. */
export function mentionOfPath(agents: Agents, path: string): string | undefined {
  if (/["\n]/.test(path)) return undefined;
  // A word or an agent of the same name would be taken first.
  const isTaken = [...GLANCES, 'diff'].includes(path) || agents.find(path);
  return mentionOf(isTaken ? `./${path}` : path);
}

async function attach(host: Host, mention: Mention): Promise<Attachment | undefined> {
  const { platform, agents } = host;
  const { name } = mention;
  const glance = GLANCES.find((each) => each === name);
  if (glance) return platform.glance(glance);
  if (name === 'diff') {
    const subjects = await subjectsOf(host, { kind: 'changes', paths: platform.folders() });
    return { label: 'The uncommitted changes', text: subjects.map(({ material }) => material).join('\n') };
  }
  const agent = agents.find(name)?.name;
  if (agent)
    return {
      label: `The agent ${agent}`,
      text: `The user names this agent. Give it the work, as subagent_type "${agent}".`,
    };
  const path = pathNamed(platform.folders(), name);
  return path ? attachPath(host, path, mention) : undefined;
}

/** With several folders, a path may start with the name of one. */
function pathNamed(folders: string[], name: string): string | undefined {
  if (name === '' || name.length > 1000 || name.includes('\0')) return undefined;
  return [...folders, ...(folders.length > 1 ? folders.map((folder) => join(folder, '..')) : [])]
    .map((folder) => resolve(folder, name))
    .find(
      (path) =>
        folders.some((folder) => isInside(folder, path)) &&
        name.split(/[\\/]/).every((part) => part.length < 256) &&
        statIfPresent(path),
    );
}

async function attachPath(host: Host, given: string, { line, endLine }: Mention): Promise<Attachment> {
  const { platform, rulebook } = host;
  const folders = platform.folders();
  const [cwd = given] = folders;
  const path = realPath(given);
  const label = shortPath(cwd, given);
  if (!folders.some((folder) => isInside(folder, path)))
    throw new Refusal(t('{0} is a link out of the workspace.', label));
  const guard = await rulebook.guardIn(workspaceFolderOf(platform, path));
  if ([path, given].some((each) => guard(each) === 'deny'))
    throw new Refusal(t('A deny rule keeps agents from reading {0}.', label));
  if (statIfPresent(path)?.isDirectory()) return { label: `${label}/`, text: await listingOf(host, path) };
  // Pasted text can hold a mention that the user never meant, so this is left to Read, which asks.
  if (guard(path) || guard(given))
    return { label, text: 'It may hold secrets, so it is not shown. Use Read if you need it.' };
  const file = await openTextFile({ cwd, store: platform.store }, path);
  const rows = (file?.text ?? '')
    .replace(/\r?\n$/, '')
    .split(/\r?\n/)
    .map((row, at) => `${at + 1}\t${row}`);
  if (line && line > rows.length) throw new Refusal(t('{0} has only {1} lines.', label, rows.length));
  return line
    ? {
        label: `${label}:${line}${endLine === line ? '' : `-${endLine}`}`,
        text: rows.slice(line - 1, Math.max(line, endLine ?? line)).join('\n'),
      }
    : { label, text: rows.join('\n') };
}

async function listingOf(host: Host, path: string): Promise<string> {
  const { platform } = host;
  const { signal } = new AbortController();
  const post = postInCheckout(platform, '', platform.folders(), signal);
  const tool = glob.bind(await placeInCheckout(platform, post.site, guardFor(host, post)));
  return (await tool.run({ pattern: '*', path }, { callId: '', signal, permit: async () => {} })).text;
}
