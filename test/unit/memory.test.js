import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { mock } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { promisify } from 'node:util';
import iconv from 'iconv-lite';
import { Refusal } from '../../src/agent/refusal.ts';
import { Notes } from '../../src/memory/index.ts';
import { Postings } from '../../src/memory/postings.ts';
import { put, scratch } from '../rig/repository.js';

describe('notes', () => {
  let directory;
  let notes;
  const start = (files, options) => {
    directory = join(scratch(), 'mémoire x');
    put(directory, files);
    notes = new Notes(directory, options);
  };
  const at = (path) => join(directory, path);
  const found = async (query, collections = ['a']) => (await notes.search(collections, query)).map(({ path }) => path);
  const refused = (work, pattern) =>
    assert.rejects(work, (error) => error instanceof Refusal && pattern.test(error.message));
  /** Only Linux reports a change at once. */
  const reported = () => process.platform !== 'linux' && delay(500);
  /** As the sweep does, makes the next search compare every file's stamp. */
  const sweep = () => {
    fs.utimesSync(at('a'), 1, 1);
    return reported();
  };
  afterEach(() => {
    notes?.dispose();
    mock.restoreAll();
    syncBuiltinESMExports();
  });

  describe('search', () => {
    for (const [query, path] of [
      ['How do we deploy to the staging servers?', 'ship.md'],
      ['where is parse_http_header', 'code.md'],
      ['token store', 'code.md'],
      ['What did she buy?', 'shop.md'],
      ['CAFE', 'shop.md'],
      ['ｓｔａｇｉｎｇ', 'ship.md'],
      ['auth', 'code.md'],
      ['Fridday', 'ship.md'],
      ['kubernetes', 'ops/kubernetes.md'],
      ['what happened in March', '2026-03-04.md'],
      ['我们的数据库用的是什么？', 'zh.md'],
      ['猫', 'zh.md'],
    ]) {
      it(`answers "${query}"`, async () => {
        start({
          'a/ship.md': 'Staging is deployed on Fridays.',
          'a/code.md': 'Authentication calls parseHTTPHeader in src/tokenStore.ts.',
          'a/shop.md': 'Ann bought beans at the café.',
          'a/ops/kubernetes.md': 'Three nodes.',
          'a/2026-03-04.md': 'An outage.',
          'a/zh.md': '项目使用PostgreSQL数据库。办公室有小猫咪。',
          'a/zh2.md': '我们的午饭是什么？',
        });
        assert.equal((await found(query))[0], path);
      });
    }

    it('prefers words that are together', async () => {
      start({ 'a/1.md': 'Cold tea.\nRed.\nBlue.\nLate start.', 'a/2.md': 'Late tea.\nRed.\nBlue.\nCold start.' });
      assert.deepEqual(await found('cold start'), ['2.md', '1.md']);
    });

    for (const [behaviour, query, wrong, right, others] of [
      [
        'does not let a long name outvote the rest',
        '杰克逊维尔的机场',
        '杰克逊维尔',
        '机场',
        Array(3).fill('杰克逊维尔很热'),
      ],
      ['makes little of common characters', '他在找猫', '在，他', '猫', []],
      [
        'prefers a word that notes repeat',
        'usual cache',
        'usual',
        'cache',
        ['usual a b c d e f', 'cache cache a b c d e f g h'],
      ],
    ]) {
      it(behaviour, async () => {
        start(Object.fromEntries([wrong, right, ...others].map((text, at) => [`a/${at}.md`, text])));
        assert.equal((await found(query))[0], '1.md');
      });
    }

    it('finds the line in a long note, under its heading', async () => {
      const filler = 'Nothing of interest is on this line.\n'.repeat(400);
      start({ 'a/log.md': `# Billing\n${filler}The timeout is 9.\n# Mail\n${filler}The timeout is 5.\n${filler}` });
      const [hit] = await notes.search(['a'], 'mail timeout');
      assert.equal(hit.line, 804);
      assert.ok(hit.snippet.includes('timeout is 5') && hit.snippet.length <= 500);
    });

    it('ranks across the given collections, untouched by any other', async () => {
      start({ 'a/1.md': 'A red door.', 'b/1.md': 'A red fox.' });
      const before = await notes.search(['a', 'b', 'a'], 'red fox');
      assert.equal(before.map(({ agentId }) => agentId).join(), 'b,a');
      put(directory, { 'c/1.md': 'fox fox red' });
      assert.deepEqual(await found('fox', ['c']), ['1.md']);
      assert.deepEqual(await notes.search(['a', 'b'], 'red fox'), before);
      assert.deepEqual(await found('fox', []), []);
      await refused(notes.search(['a'], 'fox', { limit: 0 }), /from 1 to 100/);
    });

    it('follows edits made outside', async () => {
      start({});
      assert.deepEqual(await notes.collections(), []);
      const remake = (path, files) => {
        fs.rmSync(at(path), { recursive: true });
        put(directory, files);
      };
      for (const [edit, paths] of [
        [() => {}, []],
        [() => put(directory, { 'a/x/y/1.md': 'fox' }), ['x/y/1.md']],
        [() => put(directory, { 'a/x/y/1.md': 'dog' }), []],
        [() => fs.appendFileSync(at('a/x/y/1.md'), ' fox'), ['x/y/1.md']],
        [() => fs.renameSync(at('a/x'), at('a/z')), ['z/y/1.md']],
        [() => put(directory, { 'a/z/y/2.md': 'fox' }), ['z/y/2.md', 'z/y/1.md']],
        [() => remake('a', { 'a/z/3.md': 'fox' }), ['z/3.md']],
        [() => put(directory, { 'a/z/3.md': 'dog', 'a/4.md': 'fox' }), ['4.md']],
        [() => fs.rmSync(at('a/4.md')), []],
        [() => remake('a', { 'a/5.md': 'fox' }), ['5.md']],
        [() => fs.renameSync(directory, `${directory}2`), []],
      ]) {
        edit();
        await reported();
        assert.deepEqual(await found('fox'), paths, String(edit));
      }
    });

    it('sees an unreported edit of the same size, on a disk that keeps whole seconds', async () => {
      start({ 'a/1.md': 'fox' });
      // A write through another name is not reported to the folder's watch.
      fs.linkSync(at('a/1.md'), at('other'));
      const second = Math.floor(Date.now() / 1000) * 1000;
      mock.method(Date, 'now', () => second + 500);
      for (const [name, stat] of Object.entries({ statSync: fs.statSync, lstatSync: fs.lstatSync }))
        mock.method(fs, name, (...args) => {
          const stats = stat(...args);
          return stats && Object.assign(stats, { mtimeMs: second, ctimeMs: second });
        });
      syncBuiltinESMExports();
      assert.deepEqual(await found('fox'), ['1.md']);
      fs.writeFileSync(at('other'), 'dog');
      await sweep();
      assert.deepEqual(await found('dog'), ['1.md']);
    });

    it('finds a note that holds NUL bytes, and names them when it will not add to it', async () => {
      start({ 'a/1.md': 'A red fox.\n\0\0', 'a/2.md': Buffer.from('The old grey fox.', 'utf16le') });
      assert.deepEqual(await found('fox'), ['1.md', '2.md']);
      assert.equal((await notes.read('a', '2.md')).text, 'The old grey fox.');
      await refused(notes.write('a', '2.md', 'More.', { append: true }), /NUL/);
    });

    for (const [content, cause] of [
      ['x'.repeat(2 ** 21 + 1), /1\.md is 3 MB, and the limit is 2 MB/],
      [Buffer.from('说明 a', 'utf16le'), /1\.md is not text.*NUL/],
      [iconv.encode('数据库', 'gbk'), /1\.md is not valid utf8/],
    ]) {
      it(`says why it misses a note: ${cause.source}`, async () => {
        const warnings = [];
        start({ 'a/1.md': content, 'a/2.md': 'fox' }, { warn: (message) => warnings.push(message) });
        assert.deepEqual(await found('fox'), ['2.md']);
        assert.match(warnings.join(), cause);
      });
    }

    it('tries again a note that it could not decode', async () => {
      let encoding = 'utf8';
      start({ 'a/1.md': iconv.encode('数据库', 'gbk') }, { encodingOf: async () => encoding });
      await delay(30);
      assert.deepEqual(await found('数据库'), []);
      encoding = 'gbk';
      await sweep();
      assert.deepEqual(await found('数据库'), ['1.md']);
    });

    it('keeps nothing of the sections that have been replaced', async () => {
      const postings = new Postings('a');
      for (let edit = 0; edit < 50; edit++)
        await postings.delete(await postings.insert({ path: '1.md', line: 1, text: `edit ${edit}`, context: '1' }));
      assert.equal(postings.lengths.length, 1);
    });

    it('scores after an edit as it does afresh', async () => {
      start({ 'a/1.md': `${'数据库备份。'.repeat(100)} fox fox`, 'a/2.md': '数据库 fox' });
      await found('fox');
      await notes.forget('a', '1.md', 'fox fox');
      const edited = await notes.search(['a'], 'fox 数据库');
      notes.dispose();
      assert.deepEqual(await notes.search(['a'], 'fox 数据库'), edited);
    });

    it('reads only what changed, until a collection has been idle', async () => {
      let reads = 0;
      start({ 'a/1.md': 'fox', 'a/2.md': 'fox' }, { idleMs: 1000, encodingOf: async () => ++reads && 'utf8' });
      await found('fox');
      await found('fox');
      assert.equal(reads, 2);
      await delay(1100);
      await found('fox');
      assert.equal(reads, 4);
    });
  });

  it('follows no link out of a collection', async () => {
    start({ 'a/sub/s.md': 'own', 'b/s.md': 'secret' });
    await found('own');
    put(directory, { 'a/sub/s.md': 'edited' });
    fs.rmSync(at('a/sub'), { recursive: true });
    fs.symlinkSync(at('b'), at('a/sub'));
    fs.symlinkSync(at('b/s.md'), at('a/file.md'));
    fs.symlinkSync(at('b/new.md'), at('a/dangling.md'));
    fs.symlinkSync(at('b'), at('c'));
    assert.deepEqual(await found('secret', ['a', 'c']), []);
    assert.deepEqual([await notes.list('a'), await notes.list('c'), await notes.collections()], [[], [], ['a', 'b']]);
    for (const [id, path] of ['a sub/s.md', 'a file.md', 'a dangling.md', 'c s.md'].map((row) => row.split(' '))) {
      await refused(notes.read(id, path), /link/);
      await refused(notes.write(id, path, 'x', { append: true }), /link/);
      await refused(notes.forget(id, path), /link/);
    }
    assert.deepEqual(fs.readdirSync(at('b')), ['s.md']);
  });

  it('refuses bad names and sizes', async () => {
    start({});
    for (const path of ['../b/x.md', '/x.md', 'C:/x.md', '..\\x.md', 'x.txt', 'nul.md', 'COM1/x.md', '.git/x.md', '']) {
      await refused(notes.write('a', path, 'x'), /not a note's path/);
    }
    for (const id of ['..', 'a/b', '']) await refused(notes.search([id], 'x'), /name of a memory collection/);
    await refused(notes.write('a', 'x.md', 'x'.repeat(2 ** 21 + 1)), /over 2 MB/);
  });

  it('replaces only the version that was seen', async () => {
    start({});
    const digest = await notes.write('a', 'x.md', 'one');
    await refused(notes.write('a', 'x.md', 'two'), /already exists/);
    const latest = await notes.write('a', 'x.md', 'two', { append: true });
    await refused(notes.write('a', 'x.md', 'three', { digest }), /has changed/);
    assert.deepEqual(await notes.read('a', 'x.md'), { text: 'one\ntwo\n', digest: latest });
    await notes.write('a', 'x.md', 'three', { digest: latest });
    assert.deepEqual([await found('three'), await found('one')], [['x.md'], []]);
  });

  it('forgets a passage or a note', async () => {
    start({ 'a/x.md': '- red fox\n- red dog\n', 'a/y.md': 'fox' });
    await refused(notes.forget('a', 'x.md', 'red'), /more than once/);
    await refused(notes.forget('a', 'x.md', 'cat'), /does not hold/);
    await refused(notes.forget('a', 'x.md', ''), /empty/);
    await notes.forget('a', 'x.md', 'red fox');
    assert.equal((await notes.read('a', 'x.md')).text, '- red dog\n');
    await notes.forget('a', 'x.md', '- red dog');
    await notes.forget('a', 'y.md');
    assert.deepEqual(await notes.list('a'), []);
    await refused(notes.forget('a', 'y.md'), /no note/);
  });

  for (const [encoding, addBOM] of [
    ['utf8', true],
    ['utf16le', true],
    ['utf16be', true],
    ['gbk', false],
  ]) {
    it(`keeps ${encoding} and CRLF`, async () => {
      const bytes = (text) => iconv.encode(`---\r\ntags: x\r\n---\r\n${text}`, encoding, { addBOM });
      const name = 'Café.MD'.normalize('NFD');
      start({ [`a/${name}`]: bytes('旧的\r\n事情\r\n数据库') }, { encodingOf: async () => 'gbk' });
      assert.equal((await notes.search(['a'], '数据库'))[0].line, 6);
      await notes.write('a', name.normalize(), '新的\n笔记', { append: true });
      await notes.forget('a', name, '旧的\n事情');
      assert.deepEqual(fs.readFileSync(at(`a/${name}`)), bytes('数据库\r\n新的\r\n笔记\r\n'));
      await notes.write('a', 'new.md', '🦊');
      assert.equal((await notes.read('a', 'new.md')).text, '🦊');
    });
  }

  it('takes a lone CR for the end of a line, as the editor does', async () => {
    start({ 'a/x.md': '- ant\r- bee\r- cat\r- fox\r' });
    assert.equal((await notes.search(['a'], 'fox'))[0].line, 4);
    await notes.forget('a', 'x.md', 'bee\n- cat');
    assert.equal(fs.readFileSync(at('a/x.md'), 'utf8'), '- ant\r- fox\r');
  });

  it('does not mix encodings in a note', async () => {
    start({ 'a/x.md': iconv.encode('数据库', 'gbk') });
    await refused(notes.write('a', 'x.md', '新', { append: true }), /not valid utf8/);
  });

  it('takes over the lock of a window that died', async () => {
    start({});
    fs.mkdirSync(at('a/.lock'), { recursive: true });
    fs.utimesSync(at('a/.lock'), 1, 1);
    await notes.write('a', 'x.md', 'fox');
    assert.deepEqual(fs.readdirSync(at('a')), ['x.md']);
  });

  it('loses nothing when eight writers in each of two windows share a note', async () => {
    start({ 'a/log.md': '# Log\n' });
    await found('kept');
    const script = `
      const { Notes } = await import(${JSON.stringify(new URL('../../src/memory/index.ts', import.meta.url))});
      const notes = new Notes(process.argv[1]);
      await Promise.all([...'abcdefgh'].map(async (writer) => {
        for (let at = 0; at < 15; at++) {
          const id = [process.pid, writer, at].join('-');
          await notes.write('a', 'log.md', 'kept ' + id + ';\\ndropped ' + id + ';', { append: true });
          await notes.forget('a', 'log.md', 'dropped ' + id + ';');
        }
        await notes.write('a', process.pid + writer + '.md', 'finished');
      }));`;
    const args = ['--import=tsx', '--input-type=module', '-e', script, directory];
    await Promise.all([1, 2].map(() => promisify(execFile)(process.execPath, args)));
    const { text } = await notes.read('a', 'log.md');
    assert.equal(new Set(text.match(/^kept .*;$/gm)).size, 240);
    assert.doesNotMatch(text, /dropped/);
    await reported();
    assert.equal((await notes.search(['a'], 'finished', { limit: 50 })).length, 16);
  });
});
