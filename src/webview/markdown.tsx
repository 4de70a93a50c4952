import hljs from 'highlight.js/lib/common';
import MarkdownIt, { type Token } from 'markdown-it';
import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import { t } from '../agent/l10n.ts';
import { announce } from './access.ts';
import { post } from './bridge.ts';

const MAX_HIGHLIGHT_CHARS = 12_000;
/** A block that is still growing is drawn again for each piece. Past this size, it is plain text until it ends. */
const MAX_GROWING_CHARS = { code: 2000, prose: 8000 };
const PLAIN_PART = /(?:.*\n){1,40}|.+/g;
const COPIED_MS = 1500;
/** `a/b.ext`, `b.ext:12` or a bare name with a source file's ending; not `object.member`. */
const FILE_REFERENCE =
  /^(?:[\p{L}\p{N}_.@/[\]-]*\/[\p{L}\p{N}_.@[\]-]*\.\w+|[\p{L}\p{N}_.-]+\.(?:[a-z]\w*(?=:\d)|[cm]?[jt]sx?|json|md|py|rs|go|java|rb|css|html|ya?ml|toml|txt|sh|cpp))(?::\d+(?:[-:]\d+)?)?$/u;

// Raw HTML is escaped and images are not drawn, so text from a model can neither run nor fetch anything.
const markdown = new MarkdownIt({
  html: false,
  highlight: (code, language) =>
    code.length <= MAX_HIGHLIGHT_CHARS && hljs.getLanguage(language)
      ? hljs.highlight(code, { language, ignoreIllegals: true }).value
      : '',
}).disable('image');

const { escapeHtml } = markdown.utils;
const linkTo = (target: string): string =>
  `<a href="#" data-target="${escapeHtml(target)}" title="${escapeHtml(target)}">`;

markdown.renderer.rules.link_open = (tokens, at) => linkTo(String(tokens[at]?.attrGet('href') ?? ''));
markdown.renderer.rules.code_inline = (tokens, at) => {
  const text = tokens[at]?.content ?? '';
  const code = `<code>${escapeHtml(text)}</code>`;
  const isFile = text.length < 300 && FILE_REFERENCE.test(text) && tokens[at - 1]?.type !== 'link_open';
  return isFile ? `${linkTo(text)}${code}</a>` : code;
};

const codeButton = (action: string, label: string): string =>
  `<button type="button" class="icon" data-code="${action}" title="${escapeHtml(label)}" aria-label="${escapeHtml(label)}"><span class="codicon codicon-${action}" aria-hidden="true"></span></button>`;

for (const name of ['fence', 'code_block']) {
  const draw = markdown.renderer.rules[name];
  markdown.renderer.rules[name] = (...args) => {
    const tools = codeButton('copy', t('Copy code')) + codeButton('insert', t('Insert at the cursor'));
    return `<div class="code"><div class="tools">${tools}</div>${draw?.(...args).replace('<pre', '<pre tabindex="0"')}</div>`;
  };
}
markdown.renderer.rules.table_open = () => '<table tabindex="0">';

/** For the links and buttons in Markdown. Every link goes through the extension, which decides what may be opened. */
export function followClicks(event: MouseEvent): void {
  const clicked = (event.target as Element).closest<HTMLElement>('a[data-target], button[data-code]');
  if (!clicked) return;
  event.preventDefault();
  event.stopPropagation();
  const { target, code } = clicked.dataset;
  const text = clicked.closest('.code')?.querySelector('pre')?.textContent?.replace(/\n$/, '') ?? '';
  post(target === undefined ? { type: code === 'copy' ? 'copy' : 'insert', text } : { type: 'open', target });
  if (code !== 'copy') return;
  announce(t('Copied.'));
  const icon = clicked.firstElementChild?.classList;
  icon?.replace('codicon-copy', 'codicon-check');
  setTimeout(() => icon?.replace('codicon-check', 'codicon-copy'), COPIED_MS);
}

/** Where the last top-level block starts, going by whole lines. No later text can change the blocks before it. */
function lastBlockOf(text: string): { start: number; isCode: boolean } {
  const tokens: Token[] = [];
  markdown.block.parse(text.slice(0, text.lastIndexOf('\n') + 1).replaceAll('\r', ' '), markdown, {}, tokens);
  const last = tokens.findLast(({ level, map }) => level === 0 && map);
  let start = 0;
  for (let line = last?.map?.[0] ?? 0; line > 0; line--) start = text.indexOf('\n', start) + 1;
  return { start, isCode: last?.type === 'fence' };
}

/** While it streams, each finished block is drawn once and only the last is parsed again. */
export function Markdown({ text, isStreaming }: { text: string; isStreaming?: boolean }): VNode {
  const settled = useRef({ source: '', blocks: [] as VNode[], env: {} });
  if (!text.startsWith(settled.current.source)) settled.current = { source: '', blocks: [], env: {} };
  const { source, blocks, env } = settled.current;
  // A link's definition that is still being written must not be remembered.
  const draw = (part: string, seen: typeof env): VNode => (
    <div key={blocks.length} dangerouslySetInnerHTML={{ __html: markdown.render(part, seen) }} />
  );
  const rest = text.slice(source.length);
  const { start, isCode } = isStreaming ? lastBlockOf(rest) : { start: 0, isCode: false };
  if (start > 0) blocks.push(draw(rest.slice(0, start), env));
  settled.current.source = text.slice(0, source.length + start);
  const tail = rest.slice(start);
  const isPlain = isStreaming && tail.length > MAX_GROWING_CHARS[isCode ? 'code' : 'prose'];
  const Plain = isCode ? 'pre' : 'div';
  const last = isPlain ? (
    <Plain key="plain" class="growing">
      {tail
        .slice(isCode ? tail.indexOf('\n') + 1 : 0)
        .replaceAll('\r', '')
        .match(PLAIN_PART)
        ?.map((part, at) => (
          <span key={at}>{part}</span>
        ))}
    </Plain>
  ) : (
    draw(tail, structuredClone(env))
  );
  return <div class="markdown">{[...blocks, last]}</div>;
}
