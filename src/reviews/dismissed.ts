import { shortPath } from '../files/paths.ts';
import type { Memories } from '../recall/memories.ts';
import { quoted } from '../teams/crew.ts';
import type { Finding, Findings } from './findings.ts';

// A dismissal is one line of a note of the reviewer's, so deleting that line lets it raise the finding again.

const NOTE = 'dismissed.md';
const MAX_CODE_CHARS = 120;
const MAX_BRIEF_CHARS = 4000;

function lineOf({ folder, path, title, code }: Finding): string {
  return `- Dismissed in ${shortPath(folder, path)}: ${title} (at: ${code.replace(/\s+/g, ' ').trim().slice(0, MAX_CODE_CHARS).toWellFormed()})`;
}

async function dismissedBy(memories: Memories, agent: string): Promise<string[]> {
  const text = await memories.textOf(memories.shelfOf({ agent }), NOTE).catch(() => undefined);
  return (
    text
      ?.split('\n')
      .map((line) => line.trim())
      .filter(Boolean) ?? []
  );
}

export function dismiss({ findings, memories }: { findings: Findings; memories: Memories }, id: string): void {
  const finding = findings.get(id);
  if (finding.dismissed) return;
  findings.change(id, { dismissed: true });
  memories.record({ agent: finding.agent }, NOTE, lineOf(finding));
}

export async function wasDismissed(memories: Memories, finding: Finding): Promise<boolean> {
  const line = lineOf(finding).toLowerCase();
  return (await dismissedBy(memories, finding.agent)).some((each) => each.toLowerCase() === line);
}

/** For a reviewer's brief: first the dismissals in files that `brief` names, then the latest. */
export async function dismissalsFor(memories: Memories, agent: string, brief: string): Promise<string> {
  const lines = (await dismissedBy(memories, agent)).reverse();
  const isNamed = (line: string): number => Number(brief.includes(/^- Dismissed in (.+?): /.exec(line)?.[1] ?? '\0'));
  let room = MAX_BRIEF_CHARS;
  const shown = lines
    .toSorted((a, b) => isNamed(b) - isNamed(a))
    .filter((line) => {
      room -= line.length;
      return room >= 0;
    });
  return shown.length > 0
    ? `\n\nThe user dismissed these findings of yours. Do not raise them again, in any wording.\n${quoted('dismissed', shown.join('\n'))}`
    : '';
}
