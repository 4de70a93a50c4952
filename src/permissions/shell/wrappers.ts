import { isDynamic, type Word } from './words.ts';

/** What a command starts in its turn. */
interface Inner {
  commands?: Word[][];
  /** Shell code. */
  scripts?: Word[];
  /** It runs code that is not in its words. */
  isHidden?: boolean;
  /** It changes only how its one command runs, so that command's allow rule will do. */
  isTransparent?: boolean;
  /** A wildcard rule for the program was not meant to cover this. */
  needsExactRule?: boolean;
}

interface Syntax {
  /** The short options that take a value. */
  short?: string;
  /** The long ones. */
  long?: string;
  /** How many words stand between the options and the command. */
  operands?: number;
}

const WRAPPERS = new Map<string, Syntax>(
  Object.entries({
    timeout: { short: 'sk', long: 'signal kill-after', operands: 1 },
    time: { short: 'fo', long: 'format output' },
    nice: { short: 'n', long: 'adjustment' },
    stdbuf: { short: 'ioe', long: 'input output error' },
    xargs: { short: 'adEIJLnPs', long: 'arg-file delimiter max-args max-procs max-chars process-slot-var' },
    env: { short: 'uCP', long: 'unset chdir' },
    sudo: { short: 'CDghpRrTtUu', long: 'close-from chdir group host prompt chroot role type other-user user' },
    doas: { short: 'uC' },
    exec: { short: 'a' },
    ionice: { short: 'cn', long: 'class classdata' },
    flock: { short: 'wE', long: 'timeout conflict-exit-code', operands: 1 },
    watch: { short: 'n', long: 'interval' },
    npx: { short: 'p', long: 'package' },
    ...Object.fromEntries('nohup command builtin setsid busybox caffeinate'.split(' ').map((name) => [name, {}])),
  }),
);
const TRANSPARENT = ['timeout', 'time', 'nice', 'nohup', 'stdbuf', 'command', 'builtin', 'xargs'];
const GIT: Syntax = { short: 'Cc', long: 'git-dir work-tree namespace config-env' };
const SHELL: Syntax = { short: 'oO', long: 'rcfile init-file' };

/** The grammar takes these for programs after `time` or `coproc`. */
const KEYWORDS = '! { } if then elif else fi while until for case select do done coproc function'.split(' ');

/** Stands for the arguments that xargs adds. */
const INPUT: Word = { source: '…', text: '…', certain: 0 };

/** The program's name with no folder, in the one spelling that a case-insensitive disk gives it. */
export function programOf({ text }: Word): string {
  return (text.split(/[/\\]/).at(-1) ?? '').toLowerCase().replace(/\.exe$/, '');
}

export function innerOf(name: Word, args: Word[]): Inner {
  const program = programOf(name);
  const syntax = WRAPPERS.get(program);
  if (syntax) return unwrap(name, args, syntax);
  if (KEYWORDS.includes(program)) return { commands: [args], isHidden: true };
  if (/^(ba|da|z|k|a|fi|c|tc)?sh$|^su$/.test(program)) return shell(args);
  if (program === 'eval') return { scripts: [joined(args.slice(args[0]?.text === '--' ? 1 : 0))] };
  if (program === 'trap') return { scripts: args.slice(countOptions(args, {})).slice(0, 1) };
  if (program === 'alias' || program === 'hash') return { isHidden: args.length > 0 };
  if (program === 'source' || program === '.') return { isHidden: args.slice(0, 1).some(isStream) };
  if (program === 'find') return find(args);
  const options = program === 'git' ? countOptions(args, GIT) : 0;
  return options > 0 ? { commands: [[name, ...args.slice(options)]] } : {};
}

function countOptions(args: Word[], { short = '', long = '' }: Syntax): number {
  let count = 0;
  for (let text = args[0]?.text; text && /^[-+]/.test(text); text = args[count]?.text) {
    if (text === '--') return count + 1;
    const takesNext = text.startsWith('--')
      ? text.length > 3 && long.split(' ').some((option) => option.startsWith(text.slice(2)))
      : [...text].findIndex((letter) => short.includes(letter)) === text.length - 1;
    count += takesNext ? 2 : 1;
  }
  return count;
}

function unwrap(name: Word, args: Word[], syntax: Syntax): Inner {
  const program = programOf(name);
  const count = countOptions(args, syntax) + (syntax.operands ?? 0);
  const own = args.slice(0, count);
  const command = args.slice(count);
  const has = (option: RegExp): boolean => own.some(({ text }) => option.test(text));
  if (program === 'command' && has(/^-p?[vV]/)) return {};
  if (program === 'watch') return { scripts: [joined(command)] };
  if (program === 'flock' && command[0]?.text.startsWith('-')) return shell(command);
  if (program === 'env' && has(/^-[iv]*S|^--s/)) {
    return { scripts: [joined(args.filter((word) => !own.includes(word)))], isHidden: true };
  }
  if (command.length === 0) return { isHidden: own.some(isDynamic) || (program === 'sudo' && has(/^-[is]$/)) };
  const isPlain = program === 'xargs' ? own.length === 0 : program !== 'time' || own.every(({ text }) => text === '-p');
  return {
    commands: [program === 'xargs' ? [...command.map(filledIn(placeholderOf(own))), INPUT] : command],
    isTransparent: TRANSPARENT.includes(name.text) && isPlain && !own.some(isDynamic),
  };
}

function placeholderOf(options: Word[]): string {
  const written = options.map(({ text }) => text).join(' ');
  return /(?:^| )(?:-[0rt]*[IJ] ?|-i|--replace=)(\S+)/.exec(written)?.[1] ?? '{}';
}

/** Marks the words in which a program will put something else for `placeholder`. */
function filledIn(placeholder: string): (word: Word) => Word {
  return (word) => {
    const at = word.text.indexOf(placeholder);
    return at < 0 ? word : { ...word, certain: Math.min(at, word.certain ?? at) };
  };
}

function shell(args: Word[]): Inner {
  const flag = args.findIndex(({ text }) => /^-[a-zA-Z]*c[a-zA-Z]*$|^--command$/.test(text));
  if (flag >= 0) {
    const rest = args.slice(flag + (/[oO]/.test(args[flag]?.text.replace('--command', '') ?? '') ? 2 : 1));
    return { scripts: rest.slice(countOptions(rest, SHELL)).slice(0, 1) };
  }
  if (args.length === 1 && /^--(version|help)$/.test(args[0]?.text ?? '')) return {};
  const file = args[countOptions(args, SHELL)];
  return { isHidden: !file || isStream(file) || args.some(({ text }) => /^-[a-z]*s[a-z]*$/.test(text)) };
}

function isStream(file: Word): boolean {
  return isDynamic(file) || /^\/(dev|proc)\//.test(file.text);
}

function find(args: Word[]): Inner {
  const commands: Word[][] = [];
  let open: Word[] | undefined;
  for (const word of args) {
    if (word.text === ';' || (word.text === '+' && open?.at(-1)?.text === '{}')) open = undefined;
    else if (open) open.push(filledIn('{}')(word));
    else if (/^-(exec|ok)(dir)?$/.test(word.text)) {
      open = [];
      commands.push(open);
    }
  }
  const acts = args.some((word) => isDynamic(word) || /^-(delete|fprint|fls)/.test(word.text));
  return { commands, needsExactRule: acts || commands.length > 0 };
}

function joined(words: Word[]): Word {
  const text = words.map((word) => word.text).join(' ');
  return { source: text, text, certain: words.some(isDynamic) ? 0 : undefined };
}
