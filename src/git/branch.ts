import { Refusal } from '../agent/refusal.ts';
import { type Checkout, git } from './run.ts';
import { type Entry, writeEntries } from './trees.ts';

/** A child of `parent` under the user's name and address, or Offshoot's where they have set none. */
export async function commitAsUser(
  checkout: Checkout,
  parent: string,
  entries: Entry[],
  message: string,
): Promise<string> {
  const { tree } = await writeEntries(checkout, parent, entries, message);
  const [name, email] = await Promise.all(
    ['user.name', 'user.email'].map((key) => git(checkout, ['config', '--get', key], { accept: (code) => code === 1 })),
  );
  const author = name && email ? { name, email } : undefined;
  return git(checkout, ['commit-tree', '--no-gpg-sign', '-p', parent, tree], { input: `${message}\n`, author });
}

export async function createBranch(checkout: Checkout, name: string, commit: string): Promise<void> {
  if (name.startsWith('-')) throw new Refusal(`"${name}" is not a valid branch name.`);
  await git(checkout, ['branch', '--no-track', '--', name, commit]);
}
