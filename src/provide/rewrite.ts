// Installers write absolute paths into a few kinds of file. Left alone, these would lead back to the user's checkout.
import { isUtf8 } from 'node:buffer';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { type Moves, moved, moveOf } from './moves.ts';

/** Linux before 5.1 cuts a longer line short. */
const MAX_SHEBANG_BYTES = 127;

/** `file` is where the bytes are from, and where they go. */
type Rewrite<T = Buffer> = (content: T, moves: Moves, file: { from: string; to: string }) => T;
/** How a kind of file spells a path, given what is before it on its line. */
type Spelling = (path: string, before: string) => string;

const plain: Spelling = (path) => path;
const inJson: Spelling = (path) => JSON.stringify(path).slice(1, -1);
const inDoubleQuotes = (path: string): string => path.replace(/[\\"$`]/g, '\\$&');
const openQuote = (before: string): string | undefined => /['"]/.exec(before.replace(/'[^']*'|"[^"]*"/g, ''))?.[0];
const inPython: Spelling = (path, before) => path.replace(openQuote(before) === "'" ? /[\\']/g : /[\\"]/g, '\\$&');
const inShell: Spelling = (path, before) => {
  const quote = openQuote(before);
  if (quote === "'") return path.replaceAll("'", `'"'"'`);
  return quote ? inDoubleQuotes(path) : `"${inDoubleQuotes(path)}"`;
};

const REWRITES: [RegExp, Rewrite][] = [
  [/(^|\/)node_modules\/\.bin\/[^/]+\.(cmd|ps1)$/i, paths(plain)],
  [/(^|\/)node_modules\/\.bin\/[^/]+$/, paths(inShell)],
  [/(^|\/)node_modules\/\.(modules\.yaml|pnpm-workspace-state[^/]*\.json)$/, paths(inJson)],
  [/(^|\/)\.pnp\.(cjs|data\.json)$/, asText(packageLocations)],
];

/** These are matched against a path within the environment. */
const VENV_REWRITES: [RegExp, Rewrite][] = [
  [/^(bin|Scripts)\/activate(\.(csh|fish))?$/, paths(inShell)],
  [/^pyvenv\.cfg$|^(bin|Scripts)\/activate\.\w+$|site-packages\/[^/]+\.(pth|egg-link)$/i, paths(plain)],
  [/site-packages\/[^/]*editable[^/]*\.py$/, paths(inPython)],
  [/\.dist-info\/direct_url\.json$/, asText(directUrl)],
  [/^Scripts\/[^/]+\.exe$/, launcher],
  [/^bin\/[^/]+$/, asText(shebang)],
];

/** How to rewrite a file, if it is of a kind that holds paths. `path` has forward slashes. */
export function rewriteOf(path: string, isInVenv: boolean): Rewrite | undefined {
  return (isInVenv ? VENV_REWRITES : REWRITES).find(([pattern]) => pattern.test(path))?.[1];
}

function asText(rewrite: Rewrite<string>): Rewrite {
  return (bytes, moves, file) => (isUtf8(bytes) ? Buffer.from(rewrite(bytes.toString(), moves, file)) : bytes);
}

function paths(spell: Spelling): Rewrite {
  return asText((text, moves) => {
    const found = [...text.matchAll(/(?<=^|['"=: ])(?=((?:\/|[A-Za-z]:\\)[^'":;\r\n]+))/gm)];
    const aliases = found.flatMap(([, path = '']) => moveOf(moves, path) ?? []).map(({ from, to }) => [from, to]);
    const targets = new Map(
      [...moves, ...aliases].flatMap(([from = '', to = '']) =>
        [from, spell(from, '"'), spell(from, "'")].map((spelt) => [spelt, to] as const),
      ),
    );
    const choices = [...targets.keys()]
      .sort((a, b) => b.length - a.length)
      .map((from) => from.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
    // Whole names only: neither /work/app2 nor /old/work/app is in /work/app.
    const pattern = new RegExp(`(?<=^|[\\s'"=:;])(?:${choices.join('|')})(?=[/\\\\'":;]|$)`, 'gm');
    return text.replace(pattern, (from, at: number) =>
      spell(targets.get(from) ?? from, text.slice(text.lastIndexOf('\n', at) + 1, at)),
    );
  });
}

/**
 * Yarn's paths are relative, even those to its cache in the home folder. In a virtual one, a number stands for that
 * many `..` from the folder that holds `__virtual__`.
 */
function packageLocations(text: string, moves: Moves, file: { from: string; to: string }): string {
  const location = /(?<="packageLocation": ")(?:([^"]*\/)(__virtual__\/[^/"]+)\/(\d+)\/)?([^"]*)/g;
  return text.replace(location, (written, base = '', virtual = '', depth = 0, rest = '') => {
    const way = '../'.repeat(Number(depth)) + rest;
    const target = resolve(dirname(file.from), base, way);
    if (moved(moves, target)) return written;
    const anew = `${relative(join(dirname(file.to), base), target).replaceAll(sep, '/')}/`;
    const down = anew.replace(/^(\.\.\/)*/, '');
    return virtual ? `${base}${virtual}/${(anew.length - down.length) / '../'.length}/${down}` : anew;
  });
}

function directUrl(text: string, moves: Moves): string {
  return text.replace(/(?<="url":\s*")file:\/\/\/[^"]*/, (url) => {
    const path = moved(moves, fileURLToPath(url));
    return path ? pathToFileURL(path).href : url;
  });
}

/** A shebang cannot hold a space or be long. pip then writes three lines that are both shell and Python, as this does. */
function shebang(text: string, moves: Moves): string {
  const [head, , old, flags = ''] =
    /^#!\/bin\/sh\n'''exec' (["']?)(.+?)\1( -.*?)? "\$0" "\$@"\n' '''.*\n/.exec(text) ??
    /^#! *("?)(.+?)\1( -.*?)?\r?\n/.exec(text) ??
    [];
  const python = old && moved(moves, old);
  if (!head || !python) return text;
  const line = `#!${python}${flags}\n`;
  const fits = !/\s/.test(python) && Buffer.byteLength(line) <= MAX_SHEBANG_BYTES;
  const start = fits ? line : `#!/bin/sh\n'''exec' "${inDoubleQuotes(python)}"${flags} "$0" "$@"\n' '''\n`;
  return start + text.slice(head.length);
}

/** On Windows, pip makes a command from a small program, a shebang and a zip archive, end to end. */
function launcher(bytes: Buffer, moves: Moves): Buffer {
  const text = bytes.toString('latin1').replace(/#!"?([^"\0\r\n]+\.exe)"?(?=[\r\n]+PK)/, (line, old: string) => {
    const python = moved(moves, Buffer.from(old, 'latin1').toString());
    return python ? Buffer.from(`#!"${python}"`).toString('latin1') : line;
  });
  return Buffer.from(text, 'latin1');
}
