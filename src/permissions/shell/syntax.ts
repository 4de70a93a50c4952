import { Language, type Node, Parser } from 'web-tree-sitter';

/** Reports from the parser, each after a hundred steps. A count gives the same answer on a busy machine. */
const MAX_PROGRESS = 150;

let loading: Promise<Language> | undefined;

export function loadGrammar(): Promise<Language> {
  loading ??= Parser.init().then(() =>
    Language.load(new URL(import.meta.resolve('tree-sitter-bash/tree-sitter-bash.wasm'))),
  );
  return loading;
}

/** Calls `use` with the syntax tree, which lives only that long. False if the code was not parsed cleanly. */
export function withTree(grammar: Language, code: string, use: (root: Node, code: string) => void): boolean {
  // The grammar joins a line that starts with a backslash to the line before it.
  const spaced = code.replace(/(?<!\\)\n(?=\\\w)/g, '\n ');
  const parser = new Parser().setLanguage(grammar);
  let progress = 0;
  const tree = parser.parse(spaced, null, { progressCallback: () => ++progress > MAX_PROGRESS });
  try {
    if (tree) use(tree.rootNode, spaced);
    return !!tree && !tree.rootNode.hasError && !/[\0\v\f\r]/.test(code);
  } finally {
    tree?.delete();
    parser.delete();
  }
}

/** The code of substitutions that the grammar has left as plain text, as it does in heredocs and in `${x:-…}`. */
export function missedCode(node: Node, code: string): string[] {
  if (!['word', 'string_content', 'heredoc_body', 'regex', 'extglob_pattern'].includes(node.type)) return [];
  let text = '';
  let at = node.startIndex;
  for (const child of node.children.filter(({ type }) => type !== 'heredoc_content')) {
    text += `${code.slice(at, child.startIndex)} `;
    at = child.endIndex;
  }
  text = (text + code.slice(at, node.endIndex)).replaceAll('\\\n', '').replace(/\\./gs, '');
  const opening = ['string_content', 'heredoc_body'].includes(node.type)
    ? /(?:`|\$[([])([^`)]*)/g
    : /(?:`|[$<>]\()([^`)]*)/g;
  return [...text.matchAll(opening)].map(([, inner = '']) => inner);
}

/** Whether bash would cut this node up otherwise than the grammar has, though the grammar saw no error. */
export function isMisread(node: Node, code: string): boolean {
  const { type, children } = node;
  if (type === 'comment')
    return /([^ \t\n;&|(]|\\.)$/s.test(code.slice(Math.max(0, node.startIndex - 2), node.startIndex));
  if (type === 'word') return node.parent?.type !== 'expansion' && /[\n;&|]/.test(node.text.replace(/\\./gs, ''));
  if (type === 'heredoc_redirect') return !endsWhereBashWould(node, code);
  if (type === 'string' || type === 'heredoc_body') return false;
  const blank = type === 'command' || type === 'file_redirect' ? /^([ \t]|\\\n)*$/ : /^([ \t\n]|\\\n)*$/;
  return children.some((child, index) => {
    const gap = code.slice(children[index - 1]?.endIndex ?? node.startIndex, child.startIndex);
    return child.type === '``' || !blank.test(gap);
  });
}

function endsWhereBashWould(heredoc: Node, code: string): boolean {
  const part = (type: string): Node | undefined => heredoc.children.find((child) => child.type === type);
  const delimiter = /^(['"]?)([\w-]+)\1$/.exec(part('heredoc_start')?.text ?? '')?.[2];
  const end = part('heredoc_end');
  if (!delimiter || !end) return false;
  const text = code.slice(heredoc.startIndex);
  const found = new RegExp(`\\n${part('<<-') ? '\\t*' : ''}${delimiter}(?=\\n|$)`).exec(text);
  if (!found || heredoc.startIndex + found.index + found[0].length !== end.endIndex) return false;
  // Unless it is quoted, bash joins continued lines before it looks for the end.
  const joined = isQuotedHeredoc(heredoc) ? heredoc.text : heredoc.text.replaceAll('\\\n', '');
  return (
    joined.split('\n').findIndex((line) => line.replace(/^\t+/, '') === delimiter) === joined.split('\n').length - 1
  );
}

export function isQuotedHeredoc(node: Node): boolean {
  return node.children.some(({ type, text }) => type === 'heredoc_start' && /['"\\]/.test(text));
}
