import hljs from 'highlight.js/lib/common';
import MarkdownIt from 'markdown-it';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { post } from './bridge.ts';

const MAX_HIGHLIGHT_CHARS = 20_000;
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

/** Every link goes through the extension, which decides what may be opened. */
export function followLinks(event: MouseEvent): void {
  const target = (event.target as Element).closest<HTMLElement>('a[data-target]')?.dataset.target;
  if (target === undefined) return;
  event.preventDefault();
  event.stopPropagation();
  post({ type: 'open', target });
}

export function Markdown({ text }: { text: string }): VNode {
  const html = useMemo(() => markdown.render(text), [text]);
  return <div class="markdown" dangerouslySetInnerHTML={{ __html: html }} />;
}
