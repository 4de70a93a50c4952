import { messageOf } from '../../agent/refusal.ts';
import { foldKey } from '../agent-files/keys.ts';
import { notLoaded } from '../agent-files/problems.ts';
import { readPlainText } from '../plain-text.ts';
import { piecesOf } from './markdown.ts';
import { describeProblem, splitFrontMatter } from './reading.ts';
import { type Scope, scopeOf } from './scope.ts';

/** What an instruction file says, however it was reached. */
export interface Document {
  body: string;
  /** The paths after each `@`, as written. Those that name no file are ordinary words. */
  mentions: string[];
  scope?: Scope;
  /** Why it cannot be told where the file applies, which matters only to a rule. */
  scopeFault?: string;
  warnings: string[];
}

const MAX_CHARACTERS = 65_000;
/** Leaves room for comments, which are dropped, and bounds the time that parsing holds the event loop. */
const MAX_PARSED_CHARACTERS = 100_000;
const MAX_MENTIONS = 200;

const MARKDOWN = /\.(md|mdc|markdown)$/i;
/** Not after a letter, as in an e-mail address, except in scripts that put no space between words. */
const MENTION = /(?<![\p{sc=Latin}\d_.+/\\@-])@((?:\\ |[^\s`"<>#@，。；：！？、（）「」“”]){1,300})/gu;

/** Never rejects: a file that cannot be read is empty, with a warning. */
export async function readDocument(path: string, encoding: string): Promise<Document> {
  try {
    const { text, flaw } = await readPlainText(path, encoding);
    const document = MARKDOWN.test(path)
      ? await parse(path, text.slice(0, MAX_PARSED_CHARACTERS))
      : { body: text.trim(), mentions: [], warnings: [] };
    if (flaw) document.warnings.push(`${path}: ${flaw}`);
    const isLong = text.length > MAX_PARSED_CHARACTERS || document.body.length > MAX_CHARACTERS;
    return isLong ? cut(path, document) : document;
  } catch (error) {
    return { body: '', mentions: [], warnings: [`${path}: Not loaded. ${messageOf(error)}`] };
  }
}

async function parse(path: string, text: string): Promise<Document> {
  const frontMatter = await splitFrontMatter(path, text, ['paths', 'applyTo']);
  if (!('fields' in frontMatter)) return { ...readBody(text), scopeFault: describeProblem(frontMatter) };
  const document = readBody(frontMatter.body);
  const field = frontMatter.fields.find(({ label }) => ['paths', 'applyto'].includes(foldKey(label)));
  if (!field) return document;
  try {
    return { ...document, scope: scopeOf(field) };
  } catch (error) {
    return { ...document, scopeFault: describeProblem({ ...notLoaded(path, error), line: field.line }) };
  }
}

function readBody(text: string): Document {
  const pieces = piecesOf(text).filter(({ kind }) => kind !== 'comment');
  const prose = pieces.map(({ kind, text }) => (kind === 'prose' ? text : ' ')).join('');
  const mentions = [...prose.matchAll(MENTION)].map(([, path = '']) =>
    path
      .replace(/['’]s$|[.,;:!?)\]*_'’|]+$/, '')
      .replaceAll('\\ ', ' ')
      .replaceAll('\\', '/'),
  );
  return {
    body: pieces
      .map(({ text }) => text)
      .join('')
      .trim(),
    // On Windows, merely looking at `//host/share` signs in to that host.
    mentions: [...new Set(mentions)].filter((path) => path !== '' && !path.startsWith('//')).slice(0, MAX_MENTIONS),
    warnings: [],
  };
}

function cut(path: string, document: Document): Document {
  return {
    ...document,
    body: `${document.body.slice(0, MAX_CHARACTERS).toWellFormed()}\n[The file is too long, and the rest is left out.]`,
    warnings: [
      ...document.warnings,
      `${path}: Only the first ${MAX_CHARACTERS} characters are used. Shorten the file.`,
    ],
  };
}
