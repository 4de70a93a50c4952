import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { searchWithQmd } from '../../src/memory/index.ts';
import { isAlive } from '../rig/processes.js';
import { put, scratch } from '../rig/repository.js';

/** The real qmd's program. Only what needs no model is run. */
const QMD = process.env.OFFSHOOT_QMD;

describe('searching with qmd', () => {
  let root;
  const search = (options) =>
    searchWithQmd({
      command: QMD,
      directory: join(root, 'notes'),
      stateDir: join(root, 'state'),
      collections: ['a', 'b', 'absent'],
      query: 'fox',
      mode: 'keyword',
      ...options,
    });
  const script = (source) => {
    put(root, { 'qmd.cjs': source });
    return [process.execPath, join(root, 'qmd.cjs')];
  };
  const places = (hits) => hits.map(({ agentId, path, line }) => `${agentId}/${path}:${line}`).sort();
  beforeEach(() => {
    root = scratch();
    put(join(root, 'notes'), { 'a/Mon Café #1.MD': '# Pets\n\nA red fox.\n', 'b/x/y.md': 'A fox.', 'c/z.md': 'fox' });
  });

  it('says when qmd is missing, fails or answers nonsense', async () => {
    await assert.rejects(search({ command: join(root, 'none') }), /could not be started/);
    await assert.rejects(search({ command: script('console.error("oops"); process.exit(1)') }), /update failed: oops/);
    await assert.rejects(search({ command: script('console.log("hello")') }), /not a list of results/);
  });

  it('drops hits from outside the collections', async () => {
    const rows = ['c0/ok.md', 'c9/z.md', 'c0/../c/z.md', 'c/z.md'].map((path) => ({
      file: `qmd://${path}`,
      line: 1,
      score: 1,
    }));
    const command = script(`console.log(JSON.stringify(${JSON.stringify(rows)}))`);
    assert.deepEqual(places(await search({ command })), ['a/ok.md:1']);
  });

  it('stops qmd and its child when cancelled', async () => {
    const pidFile = join(root, 'pid');
    const command = script(`
      const { pid } = require('node:child_process').spawn(process.execPath, ['-e', 'setTimeout(() => {}, 20000)']);
      require('node:fs').writeFileSync(${JSON.stringify(pidFile)}, String(pid));`);
    const controller = new AbortController();
    const result = search({ command, signal: controller.signal });
    while (!existsSync(pidFile) || !readFileSync(pidFile).length) await delay(20);
    controller.abort();
    await assert.rejects(result, { name: 'AbortError' });
    await delay(200);
    assert.equal(isAlive(Number(readFileSync(pidFile, 'utf8'))), false);
  });

  (QMD ? describe : describe.skip)('the real one', () => {
    it('searches only the given collections, as they are now, with a state of its own', async () => {
      put(root, { '.qmd/index.yml': 'collections: {}' });
      symlinkSync(join(root, 'notes/c'), join(root, 'notes/a/out'));
      symlinkSync(join(root, 'notes/c/z.md'), join(root, 'notes/a/out.md'));
      const hits = await search({ query: '--where is\nthe "fox' });
      assert.deepEqual(places(hits), ['a/Mon Café #1.MD:3', 'b/x/y.md:1']);
      assert.equal(hits.find(({ agentId }) => agentId === 'b').snippet, 'A fox.');
      assert.deepEqual(readdirSync(join(root, '.qmd')), ['index.yml']);

      rmSync(join(root, 'notes/b/x'), { recursive: true });
      assert.deepEqual(places(await search()), ['a/Mon Café #1.MD:3']);
    });

    it('rebuilds a damaged index', async () => {
      assert.deepEqual(await search({ query: 'wolf' }), []);
      const [state] = readdirSync(join(root, 'state'));
      writeFileSync(join(root, 'state', state, 'index.sqlite'), 'damage'.repeat(1000));
      assert.equal((await search()).length, 2);
    });

    it('accepts the hybrid query, run here without embedding or reranking', async () => {
      const command = script(`
        const args = process.argv.slice(2);
        if (!args.includes('embed'))
          require('node:child_process').execFileSync(${JSON.stringify(QMD)}, ['--no-rerank', ...args], { stdio: 'inherit' });`);
      assert.deepEqual(places(await search({ command, mode: 'hybrid', query: 'a -red fox' })), ['a/Mon Café #1.MD:3']);
    });
  });
});
