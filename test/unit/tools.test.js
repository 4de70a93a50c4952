import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { rgPath } from '@vscode/ripgrep';
import fc from 'fast-check';
import { hunksBetween, unifiedDiff } from '../../src/files/hunks.ts';
import { diskStore, writeToDisk } from '../../src/files/store.ts';
import { agentEnvironment, findRipgrep } from '../../src/tools/environment.ts';
import { LOCAL_TOOLS } from '../../src/tools/index.ts';
import { replaceText } from '../../src/tools/replace.ts';
import { isAlive } from '../rig/processes.js';
import { makeRepository, put, scratch } from '../rig/repository.js';
import { until } from '../rig/script.js';

function toolsIn(files, encoding = 'utf8') {
  const cwd = makeRepository(files);
  const store = diskStore(async () => encoding);
  const place = {
    cwd,
    roots: [cwd],
    outputDir: scratch(),
    ripgrep: rgPath,
    shell: 'bash',
    store,
    env: process.env,
    seen: new Map(),
    gate: { withheld: async () => [], openShell: async () => ({ id: 1 }), closeShell: async () => [] },
  };
  const context = { callId: 'c', signal: new AbortController().signal, permit: async () => {} };
  const tools = LOCAL_TOOLS.map((tool) => [
    tool.name,
    async (input) => (await tool.bind(place).run(input, context)).text,
  ]);
  return { ...Object.fromEntries(tools), cwd, bytes: (path) => readFileSync(join(cwd, path)) };
}

const numbered = (count) => Array.from({ length: count }, (_, i) => `line ${i + 1}\n`).join('');

describe('file tools', () => {
  it('stay inside their directory, by real path', async () => {
    const outside = scratch();
    put(outside, { 'secret.txt': 'secret\n' });
    const t = toolsIn({ 'a.txt': 'one\n' });
    symlinkSync(outside, join(t.cwd, 'folder-link'));
    symlinkSync(join(outside, 'secret.txt'), join(t.cwd, 'file-link'));
    symlinkSync(join(outside, 'not-yet.txt'), join(t.cwd, 'dangling'));
    for (const path of [
      join(outside, 'secret.txt'),
      '../x',
      `${t.cwd}-sibling/x`,
      'folder-link/secret.txt',
      'folder-link/new/x',
      'file-link',
      'dangling',
      '~/x',
    ]) {
      await assert.rejects(t.Read({ file_path: path }), /outside/, path);
      await assert.rejects(t.Write({ file_path: path, content: 'x' }), /outside/, path);
      await assert.rejects(t.Edit({ file_path: path, old_string: 'secret', new_string: 'x' }), /outside/, path);
      await assert.rejects(t.Grep({ pattern: 'secret', path }), /outside/, path);
      await assert.rejects(t.Glob({ pattern: '*', path }), /outside/, path);
    }
    for (const path of ['.git/config', '.GIT/hooks/x', 'sub/.git'])
      await assert.rejects(t.Write({ file_path: path, content: 'x' }), /git's own/);
    assert.deepEqual(
      [await t.Grep({ pattern: 'secret' }), await t.Glob({ pattern: `${outside}/*` })],
      ['No matches.', 'No files match.'],
    );
    assert.deepEqual(readdirSync(outside), ['secret.txt']);
  });

  it('edit through a link inside it without replacing the link', async () => {
    const t = toolsIn({ 'AGENTS.md': 'one\n' });
    symlinkSync('AGENTS.md', join(t.cwd, 'CLAUDE.md'));
    await t.Edit({ file_path: 'CLAUDE.md', old_string: 'one', new_string: 'two' });
    assert.equal(String(t.bytes('AGENTS.md')), 'two\n');
  });

  it('name what they cannot read', async () => {
    const t = toolsIn({ bin: Buffer.from([1, 0, 2]), 'd/x': '', huge: '' });
    truncateSync(join(t.cwd, 'huge'), 2 ** 30);
    execFileSync('mkfifo', [join(t.cwd, 'pipe')]);
    const faults = {
      bin: /binary file/,
      d: /is a folder/,
      huge: /1024 MB, and the limit is 20 MB/,
      pipe: /not a regular file/,
      nope: /does not exist/,
    };
    for (const [file_path, message] of Object.entries(faults)) await assert.rejects(t.Read({ file_path }), message);
  });
});

describe('Read', () => {
  it('gives all of a long file, page by page', async () => {
    const t = toolsIn({ 'a.txt': numbered(9000) });
    let seen = '';
    for (let offset = 1; offset; ) {
      const text = await t.Read({ file_path: 'a.txt', offset });
      assert.ok(text.length < 31_000);
      seen += [...text.matchAll(/^\d+\t(.*)$/gm)].map((match) => `${match[1]}\n`).join('');
      offset = Number(/offset=(\d+)/.exec(text)?.[1]);
    }
    assert.equal(seen, numbered(9000));
  });

  it('gives the rest of a very long line', async () => {
    const t = toolsIn({ 'a.txt': `${'x'.repeat(2000)}end\r\n` });
    assert.match(await t.Read({ file_path: 'a.txt', limit: null }), /x \[line cut; pass column=2000/);
    assert.equal(await t.Read({ file_path: 'a.txt', column: 2000 }), '1\tend');
  });
});

describe('Edit and Write', () => {
  it('take their text literally', () => {
    assert.equal(replaceText('a.*b a.*b', '.*', "$&$'$1", true), "a$&$'$1b a$&$'$1b");
  });

  it('say why text does not match', () => {
    assert.throws(() => replaceText('aaa', 'aa', 'b', false), /occurs 2 times/);
    assert.throws(() => replaceText('\tone', '  one', 'b', false), /only in whitespace/);
    assert.throws(() => replaceText('one', '1\tone', 'b', false), /line numbers/);
  });

  it('leave the ending of every line that they do not change', () => {
    const line = fc.tuple(fc.stringMatching(/^[a-c ]{0,3}$/), fc.constantFrom('\n', '\r\n'));
    fc.assert(
      fc.property(fc.array(line, { minLength: 3, maxLength: 9 }), fc.nat(), fc.nat(), (parts, a, b) => {
        const lines = parts.map(([text, eol], i) => `<${i}>${text}${eol}`);
        const [from, to] = [a % lines.length, b % lines.length].sort((x, y) => x - y);
        const find = lines
          .slice(from, to + 1)
          .join('')
          .replaceAll('\r', '');
        const text = lines.join('');
        assert.equal(replaceText(text, find, find.replace(`<${to}>`, 'X'), false), text.replace(`<${to}>`, 'X'));
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  it('refuse to spoil bytes that are not in the encoding, or to write a character that it lacks', async () => {
    const latin = Buffer.from('caf\xe9 one\n', 'latin1');
    const asUtf8 = toolsIn({ 'a.txt': latin });
    assert.match(await asUtf8.Read({ file_path: 'a.txt' }), /not valid utf8/);
    await assert.rejects(
      asUtf8.Edit({ file_path: 'a.txt', old_string: 'one', new_string: 'two' }),
      /not valid utf8.*files.encoding/,
    );
    const asLatin = toolsIn({ 'a.txt': latin }, 'windows1252');
    await assert.rejects(
      asLatin.Edit({ file_path: 'a.txt', old_string: 'one', new_string: '一' }),
      /windows1252, cannot hold the character "一"/,
    );
    assert.deepEqual([asUtf8.bytes('a.txt'), asLatin.bytes('a.txt')], [latin, latin]);
  });

  it("give a rewritten file its old BOM and line endings, and a new one the workspace's encoding", async () => {
    const t = toolsIn({ 'a.txt': '\ufeffone\r\n' }, 'gbk');
    for (const file_path of ['a.txt', 'new/b.txt']) await t.Write({ file_path, content: '你\n' });
    assert.deepEqual([String(t.bytes('a.txt')), [...t.bytes('new/b.txt')]], ['\ufeff你\r\n', [0xc4, 0xe3, 0x0a]]);
  });

  it('do not rewrite a file that has changed since it was read', async () => {
    const t = toolsIn({ 'a.txt': 'one\n' });
    await t.Read({ file_path: 'a.txt' });
    put(t.cwd, { 'a.txt': 'one\nmine\n' });
    await t.Edit({ file_path: 'a.txt', old_string: 'one', new_string: 'two' });
    await assert.rejects(t.Write({ file_path: 'a.txt', content: 'x' }), /text that you have not seen/);
    await t.Read({ file_path: 'a.txt' });
    assert.equal(await t.Write({ file_path: 'a.txt', content: 'x' }), 'Changed a.txt.');
  });

  it('show a change with three lines around it, at its line', () => {
    const after = numbered(100).replace('line 50\n', 'fifty\n');
    assert.equal(
      unifiedDiff(numbered(100), after),
      '@@ line 47 @@\n line 47\n line 48\n line 49\n-line 50\n+fifty\n line 51\n line 52\n line 53\n',
    );
  });

  it('put back what they wrote if a later file cannot be written', () => {
    const { cwd, bytes } = toolsIn({ a: 'one', 'z/mine': '' });
    const state = (text) => ({ kind: 'file', bytes: Buffer.from(text) });
    const changes = [
      { path: join(cwd, 'a'), before: state('one'), after: state('two') },
      { path: join(cwd, 'z'), after: state('x') },
    ];
    assert.throws(() => writeToDisk(changes), /ENOTEMPTY/);
    assert.equal(String(bytes('a')), 'one');
  });

  it('find hunks that turn the old lines into the new', () => {
    const lines = fc.array(fc.constantFrom('a', 'b', 'c', 'd'), { maxLength: 15 });
    fc.assert(
      fc.property(lines, lines, (before, after) => {
        const result = [...before];
        for (const { start, end, lines } of hunksBetween(before, after).reverse())
          result.splice(start, end - start, ...lines);
        assert.deepEqual(result, [...after]);
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});

describe('Glob and Grep', () => {
  const files = {
    '.gitignore': 'node_modules\n*.log\n',
    '.github/x.yml': 'hit\n',
    'src/a.ts': 'miss\r\nHit\r\nhit\r\n',
    'src/deep/b.ts': 'hit\n',
    'node_modules/c.ts': 'hit\n',
    'd.log': 'hit\n',
  };

  it('take hidden files and leave ignored ones, whatever the glob', async () => {
    const t = toolsIn(files);
    assert.equal(await t.Glob({ pattern: '**/*' }), '.github/x.yml\n.gitignore\nsrc/a.ts\nsrc/deep/b.ts');
    for (const pattern of ['*.ts', './src/**/*.ts', `${t.cwd}/src/**`])
      assert.equal(await t.Glob({ pattern }), 'src/a.ts\nsrc/deep/b.ts');
    assert.equal(await t.Glob({ pattern: '*.ts', path: 'node_modules' }), 'node_modules/c.ts');
    assert.equal(await t.Grep({ pattern: 'hit$', glob: '*.{ts,log}' }), 'src/a.ts:3:hit\nsrc/deep/b.ts:1:hit');
    assert.equal(await t.Grep({ pattern: 'hit', glob: '!*.ts', output_mode: 'files_with_matches' }), '.github/x.yml');
  });

  it('have modes, and take a pattern that looks like an option as a pattern', async () => {
    const t = toolsIn(files);
    assert.equal(
      await t.Grep({ pattern: 'hit', path: 'src', '-i': true, output_mode: 'count' }),
      'src/a.ts:2\nsrc/deep/b.ts:1',
    );
    assert.equal(
      await t.Grep({ pattern: 'Hit', path: 'src/a.ts', '-C': 1 }),
      'src/a.ts:1-miss\nsrc/a.ts:2:Hit\nsrc/a.ts:3-hit',
    );
    assert.equal(await t.Grep({ pattern: 'miss.*Hit', multiline: true }), 'src/a.ts:1:miss\nsrc/a.ts:2:Hit');
    assert.equal(await t.Grep({ pattern: '--files' }), 'No matches.');
    await assert.rejects(t.Grep({ pattern: '(' }), /regex parse error/);
  });

  it('take names with brackets, lists of globs, and say what they ignored', async () => {
    const t = toolsIn({ 'app/(auth)/[id]/page.tsx': 'hit\n', 'a.ts': 'hit\n', 'b.js': 'hit\n' });
    assert.equal(await t.Glob({ pattern: 'app/(auth)/[id]/*.tsx' }), 'app/(auth)/[id]/page.tsx');
    assert.equal(await t.Glob({ pattern: '*.{ts,js}, nothing' }), 'a.ts\nb.js');
    assert.equal(
      await t.Grep({ pattern: 'hit', glob: '*.js,*.py', type: 'py' }),
      'b.js:1:hit\n[Grep does not take, and ignored: type.]',
    );
  });

  it('page their results', async () => {
    const t = toolsIn({ 'a.txt': numbered(250) });
    assert.match(await t.Grep({ pattern: 'line' }), /line 200\n\[50 more.*offset=200/);
    assert.match(await t.Grep({ pattern: 'line', offset: 200 }), /^a.txt:201:.*line 250$/s);
  });

  it("find the editor's ripgrep in its old and its new place", () => {
    for (const path of [
      'node_modules/@vscode/ripgrep/bin/rg',
      `node_modules.asar.unpacked/@vscode/ripgrep-universal/bin/${process.platform}-${process.arch}/rg`,
    ]) {
      const appRoot = scratch();
      put(appRoot, { [path]: '' });
      assert.equal(findRipgrep(appRoot), join(appRoot, path));
    }
  });
});

describe('Bash', () => {
  it('keeps PATH when the key is only a placeholder', () => {
    const env = { PATH: '/opt/lm-studio/bin', OTHER: 'lm-studio', ANTHROPIC_BASE_URL: 'x' };
    assert.deepEqual(agentEnvironment(env, 'lm-studio'), { PATH: env.PATH });
  });

  it('gives both streams in order, and the exit code', async () => {
    assert.equal(
      await toolsIn({}).Bash({ command: 'echo a; echo b >&2; printf "\\e[31mc$#\\e[0m\\n"; exit 3' }),
      'a\nb\nc0\n[Exit code 3.]',
    );
  });

  it('does not wait for input, or for what it left running', async () => {
    const pid = await toolsIn({}).Bash({ command: 'cat; true & wait; sleep 300 & echo $!' });
    assert.match(pid, /^\d+$/);
    await until(() => !isAlive(pid), 2000);
  });

  it('keeps the whole of a long output where Read can get it', async () => {
    const t = toolsIn({});
    const text = await t.Bash({ command: 'seq 100000' });
    assert.ok(text.length < 31_000 && text.startsWith('1\n2\n') && text.endsWith('\n100000'));
    const file_path = /Read or Grep (\S+)/.exec(text)[1];
    assert.match(await t.Read({ file_path, offset: 50_000, limit: 1 }), /^50000\t50000\n/);
    await assert.rejects(t.Write({ file_path, content: '' }), /outside/);
  });

  it('shows no line of a long output twice, in any script', async () => {
    const text = await toolsIn({}).Bash({ command: 'seq -f "第%g个测试通过" 1500' });
    const lines = text.match(/^第\d+个测试通过$/gm);
    assert.deepEqual([lines[0], lines.at(-1)], ['第1个测试通过', '第1500个测试通过']);
    assert.equal(lines.length, new Set(lines).size);
  });

  it('says what is wrong with a command that no system could start', async () => {
    const t = toolsIn({});
    await assert.rejects(t.Bash({ command: `echo ${'长'.repeat(50_000)}` }), /too long/);
    await assert.rejects(t.Bash({ command: 'echo \0' }), /NUL/);
  });

  it('ends a command that runs too long or prints without end', async () => {
    const t = toolsIn({});
    assert.equal(
      await t.Bash({ command: 'echo a; sleep 300', timeout: 300 }),
      'a\n[Ended after 0.3 s, its time limit.]',
    );
    assert.match((await t.Bash({ command: 'yes' })).slice(-100), /the limit is 50 MB/);
  });
});
