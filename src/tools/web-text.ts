import { setImmediate as nextTick } from 'node:timers/promises';
import { compile, type FormatCallback } from 'html-to-text';

const SLICE_CHARS = 16_000;
/** What could hold the look of a tag. One that is never closed runs to the end, so nothing is searched twice. */
const UNSHOWN = /<(script|style)(?=[\s>]).*?(?:<\/\1\s*>|$)|<!--.*?(?:-->|$)/gis;
const BLOCK = /<(?:p|div|li|tr|h[1-6]|pre|section|table|ul|dt)[\s>]/i;

/** The library works in one go, so a page is given to it in slices, between which the host can breathe. */
export async function htmlToText(html: string, url: URL, signal: AbortSignal): Promise<string> {
  const convert = converterFor(url);
  const shown = html.replace(UNSHOWN, '');
  const texts: string[] = [];
  for (let from = 0; from < shown.length; ) {
    await nextTick();
    signal.throwIfAborted();
    const to = sliceEnd(shown, from + SLICE_CHARS);
    texts.push(convert(shown.slice(from, to)));
    from = to;
  }
  return texts.join('\n').replace(/\n{3,}/g, '\n\n');
}

/** Before the next block if one is near, else before the next tag. */
function sliceEnd(html: string, from: number): number {
  const ahead = html.slice(from, from + 3 * SLICE_CHARS);
  const found = [ahead.search(BLOCK), ahead.length < 3 * SLICE_CHARS ? ahead.length : ahead.indexOf('<')];
  return from + (found.find((at) => at >= 0) ?? ahead.length);
}

function converterFor(url: URL): (html: string) => string {
  const link: FormatCallback = (element, walk, builder) => {
    walk(element.children, builder);
    const href: string = element.attribs?.href ?? '#';
    const target = !href.startsWith('#') && URL.canParse(href, url.href) ? new URL(href, url) : undefined;
    if (target?.protocol.startsWith('http')) builder.addInline(` [${target}]`);
  };
  const heading =
    (marks: string): FormatCallback =>
    (element, walk, builder) => {
      builder.openBlock({ leadingLineBreaks: 2 });
      builder.addInline(`${marks} `);
      walk(element.children, builder);
      builder.closeBlock({ trailingLineBreaks: 2 });
    };
  const levels = [1, 2, 3, 4, 5, 6];
  return compile({
    wordwrap: false,
    baseElements: { selectors: [] },
    limits: { maxDepth: 200 },
    formatters: { link, ...Object.fromEntries(levels.map((level) => [`h${level}`, heading('#'.repeat(level))])) },
    selectors: [
      { selector: 'a', format: 'link' },
      ...levels.map((level) => ({ selector: `h${level}`, format: `h${level}` })),
      ...['img', 'svg', 'noscript', 'template'].map((selector) => ({ selector, format: 'skip' })),
      ...['title', 'tr', 'dt', 'dd', 'li'].map((selector) => ({
        selector,
        format: 'block',
        options: { leadingLineBreaks: 1, trailingLineBreaks: 1 },
      })),
      ...['td', 'th'].map((selector) => ({ selector, format: 'inlineSurround', options: { suffix: ' | ' } })),
    ],
  });
}
