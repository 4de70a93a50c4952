import MarkdownIt, { type Token } from 'markdown-it';

/** A run of text in one style. A message is a list of these, and holds no markup. */
export interface Span {
  text: string;
  bold?: boolean;
  italic?: boolean;
  strike?: boolean;
  code?: boolean;
  /** Always a web address. */
  href?: string;
  /** Set, if only to '', on a code block, which stands on lines of its own. */
  language?: string;
}

const MAX_URL_CHARS = 500;
const EMPHASIS = { strong: 'bold', em: 'italic', s: 'strike' } as const;

// A reference's definition would vanish from the text.
const parser = new MarkdownIt({ html: false, linkify: true }).disable('reference');
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

export const isBlock = (span: Span): boolean => span.language !== undefined;
export const isPlain = (span: Span): boolean =>
  !(span.bold || span.italic || span.strike || span.code || span.href || isBlock(span));

const printable = (text: string): string => text.toWellFormed().replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');

/** Services refuse a whole message over a link that they do not like, such as one to `localhost`. */
function webAddress(target: string): string | undefined {
  const isPublic = /^https?:\/\/(?:[a-z\d][a-z\d-]*\.)+[a-z]{2,}(?::[1-9]\d{0,3})?(?:[/?#]|$)/;
  return target.length <= MAX_URL_CHARS && isPublic.test(target) ? target : undefined;
}

function readInline(tokens: Token[], spans: Span[], isHeading: boolean): void {
  const depth = { bold: Number(isHeading), italic: 0, strike: 0 };
  let link: { target: string; href?: string; isBare: boolean } | undefined;
  const add = (text: string, more?: Partial<Span>): void => {
    const style = { bold: depth.bold > 0, italic: depth.italic > 0, strike: depth.strike > 0, href: link?.href };
    spans.push({ text: printable(text), ...style, code: link?.isBare && !link.href, ...more });
  };
  const addAddress = (target: string): void => {
    const href = webAddress(target);
    add(' (');
    add(href ?? parser.normalizeLinkText(target).replaceAll('\n', ' '), { href, code: !href });
    add(')');
  };
  for (const [at, token] of tokens.entries()) {
    if (token.tag in EMPHASIS) depth[EMPHASIS[token.tag as keyof typeof EMPHASIS]] += token.nesting;
    else if (token.type === 'link_open') {
      const target = String(token.attrGet('href'));
      const href = tokens[at + 1]?.type === 'link_close' ? undefined : webAddress(target);
      link = { target, href, isBare: token.info === 'auto' };
    } else if (token.type === 'link_close') {
      if (link?.target && !link.href && !link.isBare) addAddress(link.target);
      link = undefined;
    } else if (token.type === 'image') {
      add(token.content || 'image');
      addAddress(String(token.attrGet('src')));
    } else if (token.type === 'code_inline') add(token.content, { code: true });
    else add(token.tag === 'br' ? '\n' : token.content);
  }
}

/** Joins neighbours of one style. */
function merged(spans: Span[]): Span[] {
  const styleOf = (span: Span): string => [!span.bold, !span.italic, !span.strike, !span.code, span.href].join();
  const result: Span[] = [];
  for (const span of spans.filter(({ text }) => text)) {
    const last = result.at(-1);
    if (last && !isBlock(last) && !isBlock(span) && styleOf(last) === styleOf(span)) last.text += span.text;
    else result.push({ ...span });
  }
  return result;
}

/** No markup lets a style start or end with a space, or cross a line. */
function withPlainEdges(span: Span): Span[] {
  if (isPlain(span) || isBlock(span)) return [span];
  return span.text.split(/(\n)/).flatMap((line) => {
    const text = line.trim();
    const start = line.indexOf(text);
    return [{ text: line.slice(0, start) }, { ...span, text }, { text: line.slice(start + text.length) }];
  });
}

/** The one form of a message: no empty spans, and no space at its ends or around a code block. */
export function tidy(spans: Span[]): Span[] {
  const isEdge = (span?: Span): boolean => !span || isBlock(span);
  return merged(merged(spans.filter((span) => !isBlock(span) || span.text.trim())).flatMap(withPlainEdges))
    .map((span, at, all) => {
      if (!isPlain(span)) return span;
      const text = isEdge(all[at - 1]) ? span.text.trimStart() : span.text;
      return { text: isEdge(all[at + 1]) ? text.trimEnd() : text };
    })
    .filter(({ text }) => text);
}

/** Lists and quotes become characters, a heading bold, a table a code block, and an image its address. */
export function readMarkdown(markdown: string): Span[] {
  const source = markdown.replace(/\r\n?/g, '\n');
  const lines = source.split('\n');
  const tokens = parser.parse(source, {});
  const spans: Span[] = [];
  const margins: string[] = [];
  let marker = '';
  let gap = '';
  let isInTable = false;
  const startLine = (): void => {
    spans.push({ text: gap + (marker || margins.join('')) });
    marker = '';
    gap = '\n';
  };
  const addBlock = (text: string, language: string): void => {
    if (marker) startLine();
    spans.push({ text: printable(text), language });
  };
  for (const [at, token] of tokens.entries()) {
    if (token.level === 0 && token.nesting >= 0) gap = '\n\n';
    if (token.tag === 'table') {
      isInTable = token.nesting > 0;
      if (token.map) addBlock(lines.slice(...token.map).join('\n'), '');
    } else if (token.tag === 'code') {
      addBlock(token.content.replace(/\n$/, ''), /^[\w+#.-]{1,20}(?!\S)/.exec(token.info.trim())?.[0] ?? '');
    } else if (token.type === 'list_item_open') {
      marker = (marker || margins.join('')) + (token.info ? `${token.info}${token.markup} ` : '• ');
      margins.push('   ');
    } else if (token.type === 'blockquote_open') margins.push('│ ');
    else if (token.type === 'list_item_close' || token.type === 'blockquote_close') {
      if (marker) startLine();
      margins.pop();
    } else if (token.type === 'hr') {
      startLine();
      spans.push({ text: '———' });
    } else if (token.children && !isInTable) {
      startLine();
      const inline: Span[] = [];
      readInline(token.children, inline, tokens[at - 1]?.type === 'heading_open');
      for (const span of inline) spans.push(span, { text: span.text === '\n' ? margins.join('') : '' });
    }
  }
  return tidy(spans);
}

function writeSpan(span: Span): string {
  const longestRun = (span.text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  if (isBlock(span)) {
    const fence = '`'.repeat(Math.max(3, longestRun + 1));
    return `\n${fence}${span.language}\n${span.text}\n${fence}\n`;
  }
  const ticks = '`'.repeat(longestRun + 1);
  const pad = longestRun > 0 ? ' ' : '';
  let text = span.code
    ? ticks + pad + span.text + pad + ticks
    : span.text
        .replace(/[\\`*_~[\]<>&#|+=!:@-]|(?<=\d)[.)]|\/(?=\/)/g, '\\$&')
        .replace(/(?<=\n)[^\S\n]|[^\S\n](?=\n)|(?<=\n\n)\n/g, (space) => `&#${space.charCodeAt(0)};`);
  if (span.href) text = `[${text}](<${span.href.replaceAll('&', '\\&')}>)`;
  if (span.strike) text = `~~${text}~~`;
  const stars = (span.bold ? '**' : '') + (span.italic ? '*' : '');
  return stars + text + stars;
}

/** Markdown that reads back as the same tidy spans. */
export function writeMarkdown(spans: Span[]): string {
  const touch = (left: Span | undefined, right: Span): boolean =>
    !!left && !isBlock(left) && !isBlock(right) && !/[ \n]/.test(`${left.text.at(-1)}${right.text[0]}`);
  // An empty link shows nothing, and keeps the marks of two styles apart.
  return spans.map((span, at) => (touch(spans[at - 1], span) ? '[]()' : '') + writeSpan(span)).join('');
}

export const plainText = (spans: Span[]): string =>
  spans
    .map((span) => (isBlock(span) ? `\n${span.text}\n` : span.text))
    .join('')
    .trim();

/** Each code block alone, and the runs of text between them. */
export function sectionsOf(spans: Span[]): Span[][] {
  const sections: Span[][] = [[]];
  for (const span of spans) {
    if (isBlock(span)) sections.push([span], []);
    else sections.at(-1)?.push(span);
  }
  return sections.filter((section) => section.length > 0);
}
