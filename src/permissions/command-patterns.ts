import type { Part, Script } from './shell/index.ts';
import type { Word } from './shell/words.ts';
import { fits, type Wildcard, wildcard } from './wildcard.ts';

/** A command that may run, spelt out once for all the rules that are tried on it. */
interface Line {
  spellings: string[];
  /** Set if the shell expands some word: the text before that. */
  certain?: string;
}

interface Restriction {
  matches(pattern: string): boolean;
  /** Whether the command could turn out to match once it runs. */
  mayMatch(pattern: string): boolean;
}

/** `ls:*` is `ls *`, and both also match `ls` alone. */
function readings(pattern: string): Wildcard[] {
  const isPrefix = /[: ]\*$/.test(pattern);
  const stem = pattern.slice(0, -2).trimEnd();
  return isPrefix ? [wildcard(`${stem} *`), wildcard(stem)] : [wildcard(pattern)];
}

export function asWritten(words: Word[]): string {
  return words.map(({ source }) => source).join(' ');
}

export function allowsPart(pattern: string, { forms, needsExactRule }: Part): boolean {
  // Quotes are dropped only where they change nothing, so that `rm a b` does not allow `rm "a b"`.
  const plain = ({ text, source }: Word): string => (/^[\w./:@-]+$/.test(text) ? text : source);
  const spellings = forms.flatMap((words) => [asWritten(words), words.map(plain).join(' ')]);
  return readings(pattern).some(
    (pieces) => (!needsExactRule || pieces.length === 1) && spellings.some((text) => fits(pieces, text)),
  );
}

function squeezed(text: string): string {
  return text.replace(/\s+/g, ' ').trim();
}

function tight(text: string): string {
  return squeezed(text).replace(/ ?([|&;<>]) ?/g, '$1');
}

function lineOf(words: Word[]): Line {
  const texts = words.map(({ text }) => text);
  const spellings = [squeezed(asWritten(words)), squeezed(texts.join(' '))];
  const index = words.findIndex(({ certain }) => certain !== undefined);
  const word = words[index];
  return { spellings, certain: word && [...texts.slice(0, index), word.text.slice(0, word.certain)].join(' ') };
}

/** Tries deny and ask patterns on everything that a script may run. */
export function restrictionOn(script: Script): Restriction {
  const lines = script.commands.map(lineOf);
  const compounds = script.compounds.map(tight);
  // `npm run deploy:*` is also meant to stop `npm run deploy:prod`.
  const wide = (pattern: string): Wildcard[] => [...readings(squeezed(pattern)), wildcard(squeezed(pattern))];
  return {
    matches: (pattern) =>
      wide(pattern).some((pieces) => lines.some(({ spellings }) => spellings.some((text) => fits(pieces, text)))) ||
      (/[|&;<>]/.test(pattern) && wide(tight(pattern)).some((pieces) => compounds.some((text) => fits(pieces, text)))),
    mayMatch: (pattern) =>
      script.isOpaque ||
      (!/[|&;<>]/.test(pattern) &&
        wide(pattern).some((pieces) => lines.some(({ certain }) => certain && couldBecome(pieces, certain)))),
  };
}

function couldBecome(pieces: Wildcard, start: string): boolean {
  const [head = ''] = pieces;
  // A pattern that starts with a wildcard would suspect every command that has a variable.
  if (!head) return false;
  return head.startsWith(start) || head === start.trimEnd() || (pieces.length > 1 && start.startsWith(head));
}
