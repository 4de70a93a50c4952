import type { Language, Node } from 'web-tree-sitter';
import { isMisread, isQuotedHeredoc, loadGrammar, missedCode, withTree } from './syntax.ts';
import { isDynamic, readWord, type Word } from './words.ts';
import { innerOf, programOf } from './wrappers.ts';

/** A command that needs an allow rule of its own. */
export interface Part {
  /** As written, then without each wrapper or setting that changes nothing. A rule for any of them will do. */
  forms: Word[][];
  needsExactRule: boolean;
}

export interface FileUse {
  access: 'read' | 'write';
  target: Word;
  /** The arguments of each `cd` before it. */
  after: Word[];
}

/** What a command line would do, as far as its text shows. */
export interface Script {
  parts: Part[];
  /** Every command that may run, those inside wrappers and `bash -c` included. */
  commands: Word[][];
  /** The text of pipelines, lists and redirected commands, for rules such as `Bash(curl * | sh)`. */
  compounds: string[];
  files: FileUse[];
  /** It may run commands besides these. */
  isOpaque: boolean;
  /** It has syntax that can change what its commands mean, such as a function or arithmetic. */
  isIntricate: boolean;
}

interface Walk {
  grammar: Language;
  script: Script;
  folders: Word[];
  /** What is left of the limits, which nested code shares. */
  left: { chars: number; steps: number };
  code: string;
  depth: number;
  /** Inside `bash -c` and the like, whose own rule allows what they run. */
  isNested: boolean;
}

const LIMITS = { chars: 40_000, steps: 2500 };
const MAX_DEPTH = 50;
const COMMANDS = ['command', 'declaration_command', 'unset_command', 'variable_assignments', 'variable_assignment'];
const COMPOUNDS = ['program', 'list', 'pipeline', 'redirected_statement'];
const INTRICATE = ['function_definition', 'arithmetic_expansion', 'c_style_for_statement', 'subscript', '(('];
const HARMLESS_SETTING = /^(CI|NODE_ENV|DEBUG|TZ|LANG|LC_ALL|NO_COLOR|FORCE_COLOR|RUST_LOG|RUST_BACKTRACE)=[\w.,:-]*$/;
const PRINTERS = ['cat', 'head', 'tail', 'less', 'more', 'base64'];

export async function readScript(code: string): Promise<Script> {
  const script: Script = { parts: [], commands: [], compounds: [], files: [], isOpaque: false, isIntricate: false };
  const grammar = await loadGrammar();
  parse(code, { grammar, script, folders: [], left: { ...LIMITS }, code, depth: 0, isNested: false });
  return script;
}

function parse(text: string, walk: Walk): void {
  walk.left.chars -= text.length;
  const isClean =
    walk.left.chars >= 0 &&
    mayGoOn(walk) &&
    withTree(walk.grammar, text, (root, code) => visit(root, { ...walk, code }));
  if (!isClean) walk.script.isOpaque = true;
}

function mayGoOn(walk: Walk): boolean {
  const may = --walk.left.steps >= 0 && walk.depth < MAX_DEPTH;
  if (!may) walk.script.isOpaque = true;
  return may;
}

/** `trailing` are arguments that follow a redirect, which the grammar hangs on the redirect. */
function visit(node: Node, outer: Walk, trailing: Word[] = []): void {
  if (!mayGoOn(outer)) return;
  const walk = { ...outer, depth: outer.depth + 1 };
  const { script, code } = walk;
  const { type } = node;
  if (node.childCount > walk.left.steps) {
    script.isOpaque = true;
    return;
  }
  if (type === 'command_substitution' && node.text.startsWith('`')) {
    const inner = node.text.slice(1, -1);
    if (inner.replace(/\\./gs, '').includes('`')) script.isOpaque = true;
    parse(inner.replace(/\\([`$\\])/g, '$1'), walk);
    return;
  }
  const missed = missedCode(node, code);
  for (const inner of missed) parse(inner, walk);
  if (missed.length > 0 || isMisread(node, code)) script.isOpaque = true;
  if (isIntricate(node)) script.isIntricate = true;
  if (COMPOUNDS.includes(type)) script.compounds.push(node.text);
  if (type === 'file_redirect') addRedirect(node, walk);
  if (type === 'test_command')
    addCommand(
      node.text.split(/\s+/).map((text) => ({ source: text, text })),
      walk,
    );

  const { children } = node;
  const passed =
    type === 'redirected_statement' ? [...children.flatMap((each) => argumentsIn(each, code)), ...trailing] : trailing;
  const heir = type === 'redirected_statement' ? children[0] : children.at(-1);
  if (COMMANDS.includes(type) && !COMMANDS.includes(node.parent?.type ?? '')) {
    addCommand(
      [
        ...wordsOf(
          children.filter((child) => !child.type.endsWith('_redirect')),
          code,
        ),
        ...trailing,
      ],
      walk,
    );
  } else if (trailing.length > 0 && ![...COMPOUNDS, 'negated_command'].includes(type)) script.isOpaque = true;
  for (const child of children) {
    if (child.type === 'heredoc_body' && isQuotedHeredoc(node)) continue;
    visit(child, walk, child === heir && !COMMANDS.includes(type) ? passed : []);
  }
}

function isIntricate(node: Node): boolean {
  if (node.type === 'expansion') return !/^\$\{\w+((:?[-+]|[#%/]).*)?\}$/s.test(node.text);
  // The loop's variable could be PATH.
  if (node.type === 'for_statement') return /[A-Z]/.test(node.childForFieldName('variable')?.text ?? '');
  return INTRICATE.includes(node.type);
}

/** The grammar cuts some words in two, as at a continued line. */
function wordsOf(nodes: Node[], code: string): Word[] {
  const sources: string[] = [];
  nodes.forEach((node, index) => {
    const isJoined = index > 0 && /^(\\\n)*$/.test(code.slice(nodes[index - 1]?.endIndex, node.startIndex));
    sources.push((isJoined ? sources.pop() : '') + node.text);
  });
  return sources.map(readWord);
}

function argumentsIn(redirect: Node, code: string): Word[] {
  const field = (name: string): Node[] => redirect.childrenForFieldName(name);
  if (redirect.type === 'heredoc_redirect') {
    return [...wordsOf(field('argument'), code), ...field('redirect').flatMap((each) => argumentsIn(each, code))];
  }
  if (redirect.type !== 'file_redirect') return [];
  return wordsOf(field('destination'), code).slice(operatorOf(redirect).endsWith('-') ? 0 : 1);
}

function operatorOf(redirect: Node): string {
  return redirect.children.find((child) => !child.isNamed)?.type ?? '';
}

function addRedirect(node: Node, { script, folders, code }: Walk): void {
  const operator = operatorOf(node);
  const [target] = wordsOf(node.childrenForFieldName('destination'), code);
  if (!target || operator.endsWith('-') || (operator.endsWith('&') && /^(\d+-?|-)$/.test(target.text))) return;
  if (/^\/dev\/(null|stdin|stdout|stderr)$/.test(target.text) || /^[<>]\(/.test(target.source)) return;
  // Reading from /dev/tcp opens a connection.
  const access = operator.includes('>') || /^\/dev\/(tcp|udp)\//.test(target.text) ? 'write' : 'read';
  script.files.push({ access, target, after: [...folders] });
}

function addCommand(words: Word[], walk: Walk): void {
  const part: Part = { forms: [], needsExactRule: false };
  if (!walk.isNested) walk.script.parts.push(part);
  follow(words, walk, part);
}

/** Records a command and all that it starts. `part` is given for as long as nothing that matters has been left out. */
function follow(words: Word[], outer: Walk, given: Part | undefined): void {
  if (words.length === 0 || !mayGoOn(outer)) return;
  const walk = { ...outer, depth: outer.depth + 1 };
  const { script, folders } = walk;
  const [name, ...args] = words as [Word, ...Word[]];
  const isSetting = /^\w+(\[.*\])?\+?=/s.test(name.source) || /^\w+=/.test(name.text);
  given?.forms.push(words);
  script.commands.push(words);
  if (isSetting) {
    // Only before the command is it a setting. After a wrapper, it is the name of a program.
    const isHarmless =
      HARMLESS_SETTING.test(name.source) && given?.forms.every(([first]) => first?.source.includes('='));
    follow(args, walk, isHarmless ? given : undefined);
    return;
  }
  if (isDynamic(name)) script.isOpaque = true;
  const program = programOf(name);
  if (program !== name.text) script.commands.push([{ source: program, text: program }, ...args]);
  const operands = args.filter(({ text }) => !text.startsWith('-'));
  if (['cd', 'pushd', 'popd'].includes(program)) folders.push(operands[0] ?? readWord('$OLDPWD'));
  if (PRINTERS.includes(program)) {
    for (const target of operands) script.files.push({ access: 'read', target, after: [...folders] });
  }
  const inner = innerOf(name, args);
  if (inner.isHidden || inner.scripts?.some(isDynamic)) script.isOpaque = true;
  if (given && inner.needsExactRule) given.needsExactRule = true;
  for (const command of inner.commands ?? []) follow(command, walk, inner.isTransparent ? given : undefined);
  for (const { text } of inner.scripts ?? []) parse(text, { ...walk, isNested: true });
}
