import { Refusal } from '../../agent/refusal.ts';

/** What a placeholder stands for: `text` where it is one string, and `words` where a shell would split it. */
export interface Value {
  text: string;
  words: string[];
}

type Quote = '' | '"' | "'";

/** Means nothing to a shell, wherever it stands. */
const PLAIN = /^[\p{L}\p{M}\p{N}_./:@,+=-]*$/u;
/** After these, counting quotes no longer tells how the shell reads a place. */
const INTRICATE = /\$[(['"]|\$\{(?!\w+\})|`|<<|\(\(|\[\[|\w\[|(^|[\s;&|(])#|[$\\]$/;
/** Programs that read their arguments as code. */
const EVALUATES =
  /(^|[\s/])(eval|ssh|trap|watch|let|awk|sed)\s|\b(\w{0,2}sh|python[\d.]*|node|perl|ruby)\s+(-\S+\s+)*(-[a-z]*[cep]|--eval)\b/;
const PIPES_TO_SHELL = /\|\s*(sudo\s+)?(ba|da|k|z)?sh\b/;
const BEFORE_PROGRAM =
  /^\s*((then|do|else|elif|if|while|until|eval|exec|env|sudo|time|nohup|xargs|command|\w{0,2}sh -\w*c|[!{]|-\S+|\w+=\S*)\s+)*["']?$/;

/** The quote that is open at the end of a part of a command. */
export function openQuote(command: string): Quote {
  const rest = command.replace(/\\.|'[^']*'|"(\\.|[^"\\])*"|[^'"\\]+/gsy, '');
  return rest.startsWith('"') || rest.startsWith("'") ? (rest[0] as Quote) : '';
}

/** How to write a value after `before`, in the command `template`, so that it stays text. Refuses if there is no way. */
export function asShellText({ text, words }: Value, before: string, template: string): string {
  if (PLAIN.test(text) && words.join() === text) return text;
  if (INTRICATE.test(before) || EVALUATES.test(lastCommand(before)) || PIPES_TO_SHELL.test(template)) {
    throw new Refusal(
      `${JSON.stringify(text)} cannot safely be put into the command \`${template}\`. ` +
        'There, an argument may hold only letters, digits and _ . / : @ , + = -',
    );
  }
  const quote = openQuote(before);
  if (quote) return `${quote}${quoted(text)}${quote}`;
  return words.map((word) => (word !== '' && PLAIN.test(word) ? word : quoted(word))).join(' ');
}

/** Whether a word put after `before` would be run. */
export function startsCommand(before: string): boolean {
  return /(\$\(|`)\s*$/.test(before) || BEFORE_PROGRAM.test(lastCommand(before));
}

/** What follows the last separator, with a plain word in place of all that is quoted. */
function lastCommand(before: string): string {
  const unquoted = before.replace(/\\.|'[^']*'|"(?:\\.|[^"\\])*"|(["']).+/gs, '$1x');
  return unquoted.split(/[;&|(\n]/).at(-1) ?? '';
}

function quoted(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}
