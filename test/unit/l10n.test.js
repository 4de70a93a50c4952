import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { useTranslations } from '../../src/agent/l10n.ts';
import { questionOf } from '../../src/gateway/wording.ts';
import { firstFew, formatDuration, local } from '../../src/session/labels.ts';

const ROOT = join(import.meta.dirname, '../..');
/** The second group is absent unless the first argument is a plain literal and nothing more. */
const CALL = /(?<!function |[\w$\\]|[^.]\.)t\(\s*(?:(['"])((?:(?!\1)[^\\\n]|\\.)*)\1\s*[,)])?/g;
/** Arguments, icons, code and the targets of links. */
const FIXED = /{\d+}|\$\([\w-]+\)|`[^`]+`|\(command:[^)]+\)/g;

const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');
const bundle = JSON.parse(read('l10n/bundle.l10n.zh-cn.json'));
const calls = readdirSync(join(ROOT, 'src'), { recursive: true })
  .filter((name) => /\.tsx?$/.test(name))
  .flatMap((name) =>
    [...read('src', name).matchAll(CALL)].map(([, , text]) => ({ name, text: text?.replace(/\\(['"])/g, '$1') })),
  );

function assertSameKeys(used, translated) {
  const missing = used.filter((key) => !Object.hasOwn(translated, key));
  const unused = Object.keys(translated).filter((key) => !used.includes(key));
  assert.deepEqual({ missing, unused }, { missing: [], unused: [] });
}

function assertTranslates(english, chinese) {
  assert.ok(chinese && chinese !== english, english);
  assert.deepEqual(chinese.match(FIXED)?.sort(), english.match(FIXED)?.sort(), english);
}

describe('the Chinese translation', () => {
  afterEach(() => useTranslations(undefined));

  it('can find every message, as t() is given only literals', () => {
    assert.ok(calls.length > 400);
    assert.deepEqual(
      calls.filter(({ text }) => text === undefined),
      [],
    );
  });

  it('has each message with its placeholders, and no others', () => {
    assertSameKeys(
      calls.map(({ text }) => text),
      bundle,
    );
    for (const [english, chinese] of Object.entries(bundle)) assertTranslates(english, chinese);
  });

  it('has each string of the manifest, and no others', () => {
    const manifest = read('package.json');
    const keys = manifest.match(/(?<="%)[^"]+(?=%")/g);
    const [english, chinese] = ['package.nls.json', 'package.nls.zh-cn.json'].map((name) => JSON.parse(read(name)));
    assertSameKeys(keys, english);
    assertSameKeys(keys, chinese);
    for (const key of keys) assertTranslates(english[key], chinese[key]);
    assert.equal(manifest.match(/"(title|name|contents|\w*[dD]escription)": "(?!%|[oO]ffshoot").*/g), null);
  });

  it('has each page of the walkthrough', () => {
    for (const { media } of JSON.parse(read('package.json')).contributes.walkthroughs.flatMap(({ steps }) => steps))
      assertTranslates(read(media.markdown), read(media.markdown.replace(/\.md$/, '.nls.zh-cn.md')));
  });

  it('leaves the labels for models and chat apps in English', () => {
    useTranslations(bundle);
    const action = { kind: 'read', path: 'notes' };
    assert.deepEqual([local.wishOf(action), local.formatDuration(61_000)], ['请求读取 notes', '1 分 1 秒']);
    assert.match(questionOf({ id: '1a2b3c', action }).text, /wants to read notes/);
    assert.deepEqual([formatDuration(61_000), firstFew(['a', 'b', 'c'], 2)], ['1m 1s', 'a, b and 1 more']);
  });
});
