import { createHash } from 'node:crypto';
import { Grant } from '../context-engine/definition.ts';
import { fold } from '../files/store.ts';
import { firstFew } from '../session/labels.ts';

export const MAIN = 'main';

const MAX_NAME_CHARS = 50;

/** The name of an agent's folder: its own, with whatever a disk could not hold written as `%XX`. No two share one. */
function folderNameOf(name: string): string {
  const unfit = /[<>:"/\\|?*%\p{Cc}]|^\.|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))./giu;
  const plain = name.trim().normalize();
  const chars = [
    ...plain.replace(unfit, (char) => `%${char.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`),
  ];
  if (chars.length <= MAX_NAME_CHARS) return chars.join('');
  return `${chars.slice(0, MAX_NAME_CHARS).join('')}%-${createHash('sha256').update(plain.toLowerCase()).digest('hex').slice(0, 12)}`;
}

/** A subagent that is called `main` is not the main agent. */
export function agentIdOf(agent: string | undefined): string {
  if (agent === undefined) return MAIN;
  return folderNameOf(agent).toLowerCase() === MAIN ? `${MAIN}%-subagent` : folderNameOf(agent);
}

/** Agents' names ignore case, and so do some disks. An exact match wins. */
export function findId(known: string[], given: string): string | undefined {
  const spellings = [given.trim(), folderNameOf(given)];
  const folded = spellings.map(fold);
  return known.find((id) => spellings.includes(id)) ?? known.find((id) => folded.includes(fold(id)));
}

export function unknownId(known: string[], given: string): string {
  return `There is no agent or memory collection called "${given}". A link does not count. There are: ${firstFew(known.toSorted(), 12)}.`;
}

/** The collections that a list of `extraCollections` grants. A faulty entry grants nothing. */
export function grantsIn(list: unknown, known: string[]): { granted: string[]; problems: string[] } {
  const granted: string[] = [];
  const problems: string[] = [];
  for (const entry of [list ?? []].flat()) {
    const grant = Grant.safeParse(entry).data;
    const id = grant && findId(known, grant.agentId);
    if (!grant)
      problems.push(`${JSON.stringify(entry)} is not a grant. Write { "agentId": "…", "scope": "readonly" }.`);
    else if (grant.scope !== 'readonly')
      problems.push(`The scope "${grant.scope}" for "${grant.agentId}" is unknown. The only scope is "readonly".`);
    else if (!id) problems.push(unknownId(known, grant.agentId));
    else granted.push(id);
  }
  return { granted, problems };
}
