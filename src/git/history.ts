import { join } from 'node:path';
import { Refusal } from '../agent/refusal.ts';
import { shortPath } from '../files/paths.ts';
import { type Checkout, git, gitFields } from './run.ts';
import { patchBetween } from './trees.ts';

/** More than this many paths would not fit on a command line, so the whole folder stands in for them. */
const MAX_PATHSPECS = 200;
const QUIET = { accept: (code: number) => code === 1 || code === 128 };

interface Span {
  /** The patch covers only this folder, and names files relative to it. */
  folder: string;
  /** A branch or commit: the patch starts where HEAD left it. By default it starts at HEAD. */
  base?: string;
  commit: string;
  paths: string[];
  /** Given an absolute path. The patch leaves such a file out. */
  isWithheld(path: string): boolean;
}

export async function patchSince(
  checkout: Checkout,
  { folder, base, commit, paths, isWithheld }: Span,
): Promise<string> {
  const from = base
    ? await git(checkout, ['merge-base', '--end-of-options', base, 'HEAD'], QUIET)
    : (await git(checkout, ['rev-parse', '--quiet', '--verify', `${commit}^`], QUIET)) ||
      (await git(checkout, ['mktree']));
  if (!from) throw new Refusal(`"${base}" is not a branch or commit that shares history with HEAD.`);
  const relative = (path: string): string => shortPath(checkout.root, path);
  const chosen = (paths.length > MAX_PATHSPECS ? [folder] : paths).map(relative);
  const changed = await gitFields(checkout, ['diff-tree', '-r', '-z', '--name-only', from, commit]);
  const except = changed.filter((path) => isWithheld(join(checkout.root, path)));
  return patchBetween(checkout, from, commit, {
    except,
    paths: chosen.includes('.') ? [] : chosen,
    within: relative(folder),
  });
}

/** The branches that the present one could be compared with, the likeliest first. */
export async function baseCandidates(checkout: Checkout): Promise<string[]> {
  const format = '--format=%(HEAD)\t%(refname:short)\t%(symref:short)';
  const listing = await git(checkout, ['for-each-ref', '--sort=-committerdate', format, 'refs/heads', 'refs/remotes']);
  const rows = listing.split('\n').map((row) => row.split('\t'));
  const names = rows.flatMap(([head, name, target]) =>
    head === '*' || target || !name || /^offshoot[/-]/.test(name) ? [] : name,
  );
  const usual = [...rows.flatMap(([, , target]) => target || []), 'main', 'master', 'origin/main', 'origin/master'];
  return [...new Set([...usual.filter((name) => names.includes(name)), ...names])];
}
