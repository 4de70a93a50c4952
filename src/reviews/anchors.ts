import { type Hunk, hunksBetween } from '../files/hunks.ts';
import type { Finding, Findings } from './findings.ts';
import { type Lines, locate, passageAt } from './locate.ts';

/** A rewrite that is this much larger than a finding says nothing of where its lines went. */
const MAX_REWRITE_SLACK_LINES = 5;

/** Keeps findings on their lines as files change. One whose code is gone is marked outdated, not left at a guess. */
export class Anchors {
  /** The text in which each finding was last placed. */
  readonly #seenIn = new WeakMap<Finding, string[]>();

  constructor(private readonly findings: Findings) {}

  /** `text` is absent for a file that is gone. */
  update(path: string, text: string | undefined): void {
    const lines = text?.split(/\r?\n/) ?? [];
    const diffs = new Map<string[], Hunk[]>();
    for (const finding of this.findings.open().filter((each) => each.path === path)) {
      const before = this.#seenIn.get(finding);
      if (before && !diffs.has(before)) diffs.set(before, hunksBetween(before, lines));
      const at = placeOf(finding, lines, before && diffs.get(before));
      this.#seenIn.set(finding, lines);
      const change = at ? { ...at, ...passageAt(lines, at), outdated: false } : { outdated: true };
      const differs = Object.entries(change).some(([key, value]) => (finding[key as keyof Finding] ?? false) !== value);
      if (differs) this.findings.change(finding.id, change);
    }
  }
}

function placeOf(finding: Finding, lines: string[], hunks: Hunk[] | undefined): Lines | undefined {
  if (!hunks) {
    const at = locate(lines, finding.code, finding);
    // With no earlier text to compare, the same code in other surroundings may well be another's.
    if (!at || at.line === finding.line) return at;
    const { above, below } = passageAt(lines, at);
    return above === finding.above || below === finding.below ? at : undefined;
  }
  const followed = finding.outdated ? undefined : follow(finding, hunks);
  const textAt = (at: Lines): string => passageAt(lines, at).code;
  if (followed && textAt(followed) === finding.code) return followed;
  // Its code has been pasted, moved or brought back by undo. Older text that looks the same is not it.
  let shift = 0;
  for (const { start, end, lines: added } of hunks) {
    const offset = start + shift;
    const at = locate(added, finding.code, { line: finding.line - offset, endLine: finding.endLine - offset });
    if (at) return { line: at.line + offset, endLine: at.endLine + offset };
    shift += added.length - (end - start);
  }
  return followed && textAt(followed).trim() !== '' ? followed : undefined;
}

/** Where lines are once `hunks` have been applied; nothing if they were deleted or swept up in a rewrite. */
function follow({ line, endLine }: Lines, hunks: Hunk[]): Lines | undefined {
  const touching = hunks.filter(({ start, end }) => start < endLine && end >= line);
  if (touching.some(({ start, end }) => end - start > endLine - line + 1 + MAX_REWRITE_SLACK_LINES)) return undefined;
  const moved = (number: number, ifDeleted: 0 | 1): number => {
    let shift = 0;
    for (const { start, end, lines } of hunks) {
      if (start >= number) break;
      if (end >= number) return start + shift + (Math.min(number - start, lines.length) || ifDeleted);
      shift += lines.length - (end - start);
    }
    return number + shift;
  };
  const at = { line: moved(line, 1), endLine: moved(endLine, 0) };
  return at.line <= at.endLine ? at : undefined;
}
