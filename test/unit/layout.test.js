import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';

const ROOT = join(import.meta.dirname, '../..');
const SRC = join(ROOT, 'src');
/** A folder may import only those after it. */
const LAYERS = [
  'extension.ts',
  'editor',
  'webview',
  'gateway',
  'host',
  'reviews',
  'teams',
  'checks',
  'subagents',
  'proposals',
  'runs',
  'guidance',
  'guard',
  'recall',
  'mcp',
  'session',
  'changes',
  'provide',
  'context-engine',
  'models',
  'tools',
  'sandbox',
  'permissions',
  'memory',
  'git',
  'channels',
  'files',
  'agent',
];

const layerOf = (path) => relative(SRC, path).split(sep)[0];
const imports = readdirSync(SRC, { recursive: true })
  .filter((name) => /\.tsx?$/.test(name))
  .flatMap((name) => {
    const file = join(SRC, name);
    const found = readFileSync(file, 'utf8').matchAll(/(?:(?:import|export) (type )?[^;']*?from |import\()'([^']+)'/g);
    return [...found].map(([, typeOnly, what]) => ({
      name,
      layer: layerOf(file),
      typeOnly,
      what,
      path: what.startsWith('.') && join(dirname(file), what),
    }));
  });

describe('the layout', () => {
  const offenders = (isWrong) => imports.filter(isWrong).map(({ name, what }) => `${name} -> ${what}`);

  it('has imports that point down the layers', () => {
    assert.ok(imports.length > 300);
    assert.deepEqual(
      offenders(
        ({ layer, path }) => !LAYERS.includes(layer) || (path && LAYERS.indexOf(layerOf(path)) < LAYERS.indexOf(layer)),
      ),
      [],
    );
  });

  it('keeps vscode in the editor layer', () => {
    assert.deepEqual(
      offenders(({ layer, what }) => what === 'vscode' && !['editor', 'extension.ts'].includes(layer)),
      [],
    );
  });

  it('gives the webview only types, the reducer and its labels', () => {
    const shared = ({ what }) => /(session\/(view|labels)|agent\/l10n)\.ts$/.test(what);
    assert.deepEqual(
      offenders((row) => row.layer === 'webview' && row.what.startsWith('../') && !row.typeOnly && !shared(row)),
      [],
    );
  });
});

describe('the manual', () => {
  const { contributes } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const words = JSON.parse(readFileSync(join(ROOT, 'package.nls.json'), 'utf8'));
  const reference = readFileSync(join(ROOT, 'docs/reference.md'), 'utf8');

  it('lists exactly the settings that exist', () => {
    assert.deepEqual(
      reference.match(/(?<=^\| `)offshoot\.[\w.]+/gm),
      Object.keys(contributes.configuration.properties),
    );
  });

  it('names every command', () => {
    assert.deepEqual(
      contributes.commands.filter(({ title }) => !reference.includes(words[title.slice(1, -1)])),
      [],
    );
  });
});
