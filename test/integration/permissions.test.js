import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { closeHosts, openHost } from '../rig/host.js';
import { makeRepository, put, scratch } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { call, DUMMY_KEY } from '../stand-in/index.js';

const bash = (command, rest) => call('Bash', { command, ...rest });
const write = (file_path, content = 'new\n') => call('Write', { file_path, content });
const echo = ({ results }) => results.map(({ text }) => text).join('\n');

/** `main` and `sub` make one batch of calls and give the results. Questions get `rig.answer`, by default a no. */
async function open(options) {
  const rig = await openHost({ script: () => '', manual: true, ...options });
  rig.answer = { allowed: false };
  const { approvals } = rig.host;
  approvals.listeners.add(({ id }) => rig.answer && approvals.answer(id, rig.answer));
  const scripted = (calls) => {
    rig.model.script = (request) => (request.results.length > 0 ? echo(request) : calls);
  };
  return Object.assign(rig, {
    questions: () =>
      rig.asked
        .splice(0)
        .map(({ action }) => [action.kind, action.sandbox ?? action.path ?? action.host].join(' ').trim()),
    main(...calls) {
      scripted(calls);
      return rig.api.chat('Go');
    },
    sub(calls, task) {
      scripted(calls);
      return rig.api.spawnSubagent({ task: 'T', ...task });
    },
  });
}

describe('by default', () => {
  afterEach(closeHosts);

  it('a subagent runs commands unasked, in its worktree alone, and can read git but not write it', async () => {
    const rig = await open();
    const { output, files } = await rig.sub([
      bash(`echo x > b.txt; git status --short; git log --format=%s -1 HEAD^`),
      bash(`echo x > ${rig.folder}/a.txt`),
      bash('git add -A'),
      bash(`echo x > ${rig.folder}/a.txt`, { outside_sandbox: true }),
    ]);
    assert.match(output, /^\?\? b.txt\nInitial commit\n.*Read-only file system/);
    assert.deepEqual(
      [output.match(/Exit code/g).length, files, rig.read('a.txt'), rig.questions()],
      [3, ['b.txt'], 'one\n', []],
    );
    assert.deepEqual(readdirSync(join(rig.options.storageDir, 'scratch')), []);
  });

  it('an agent that can neither Edit nor Write has a shell that writes nothing, and so has its child', async () => {
    const rig = await open();
    const attempt = bash('echo x > $TMPDIR/x && cat a.txt; echo x > a.txt');
    rig.model.script = parts({
      CHILD: [[attempt, write('c')], echo],
      PARENT: [[attempt, call('Agent', { prompt: 'CHILD', tools: ['Bash', 'Write'] })], echo],
    });
    const { output, hasChanges } = await rig.api.spawnSubagent({ task: 'PARENT', tools: ['Read', 'Bash', 'Agent'] });
    assert.match(output, /^(one\n.*Read-only file system\n.*\n){2}Write is not available/);
    assert.equal(hasChanges, false);
  });

  it("the main agent's commands ask, and stay in the sandbox unless the user lets one out", async () => {
    const rig = await open();
    rig.answer = { allowed: true };
    const plant = 'echo x > made; echo x > .git/hooks/pre-commit';
    assert.match(await rig.main(bash(plant)), /Read-only file system/);
    assert.deepEqual([rig.read('made'), existsSync(join(rig.folder, '.git/hooks/pre-commit'))], ['x\n', false]);
    await rig.main(bash(plant, { outside_sandbox: true }));
    assert.deepEqual(
      [rig.read('.git/hooks/pre-commit'), rig.questions()],
      ['x\n', ['command inside', 'command outside']],
    );
  });

  it('a likely secret is asked about by Read, passed over by Grep, and out of reach of commands and git', async () => {
    const rig = await open({ files: { '.gitignore': 'ignored/\n', '.env.example': 'KEY=\n', '.env.local': 'KEY=\n' } });
    put(rig.folder, { '.env': 'KEY=CANARY\n', '.env.local': 'KEY=CANARY\n', 'ignored/.env': 'KEY=CANARY\n' });
    symlinkSync('.env', join(rig.folder, 'innocent'));
    const reads = [
      call('Read', { file_path: 'innocent' }),
      call('Grep', { pattern: 'KEY' }),
      call('Grep', { pattern: 'KEY', path: '.env' }),
      call('Edit', { file_path: '.env', old_string: 'KEY', new_string: 'K' }),
    ];
    const command = bash(
      `cat .env* innocent ${rig.folder}/ignored/.env; git show HEAD:.env HEAD:.env.local; git diff HEAD^`,
    );
    rig.options.rules = { allow: ['Bash'] };
    assert.match(await rig.main(...reads, command), /declined.*\n\.env\.example:1:KEY=\n.*declined/);
    assert.deepEqual(rig.questions(), Array(3).fill('read .env'));
    await rig.sub([...reads, command]);
    assert.doesNotMatch(JSON.stringify(rig.model.requests.map(({ body }) => body)), /CANARY/);
    rig.answer = { allowed: true };
    assert.match(await rig.main(reads[0]), /CANARY/);
  });

  it("a folder's leave to read a secret holds beside a folder whose name starts the same", async () => {
    const top = scratch();
    put(top, { 'app/a': '', 'app2/.env': 'NAME=allowed\n' });
    const folders = [join(top, 'app'), join(top, 'app2')];
    const rig = await open({ folders, rules: { allow: ['Read(./.env)'] } });
    assert.match(
      await rig.main(call('Grep', { pattern: 'NAME', path: folders[1], output_mode: 'content' })),
      /allowed/,
    );
  });

  it("running a project's tests with npm asks nothing", async () => {
    const rig = await open({ files: { 'package.json': '{"scripts": {"test": "sleep 1; echo passed"}}' } });
    assert.deepEqual([(await rig.sub([bash('npm test --silent')])).output, rig.questions()], ['passed', []]);
  });

  it('a new host asks once for all agents, and a no reaches the agent', async () => {
    const server = createServer((_, response) => response.end('reached')).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const get = bash(`for i in 1 2; do curl -s --noproxy '' http://127.0.0.1:${server.address().port}/; done`);
    const rig = await open();
    rig.answer = { allowed: false, reason: 'not that one' };
    const { output } = await rig.sub([get]);
    assert.match(output, /127\.0\.0\.1 was blocked.*not that one/);
    assert.deepEqual([output.includes('reached'), rig.questions()], [false, ['host 127.0.0.1']]);
    rig.answer = undefined;
    const both = Promise.all([rig.sub([get]), rig.sub([get])]);
    await until(() => rig.host.approvals.pending.length === 2);
    await rig.host.approvals.answer(rig.asked[0].id, { allowed: true });
    assert.deepEqual([...(await both), await rig.sub([get])].map(String), Array(3).fill('reachedreached'));
    server.close();
  });

  it('an edit to what runs by itself asks in any mode, and a proposal with one says so', async () => {
    const rig = await open({ settings: { permissionMode: 'acceptEdits' }, rules: { allow: ['Edit'] } });
    await rig.main(write('b.txt'), write('.vscode/tasks.json'), write('.Claude/settings.json'));
    assert.deepEqual(
      rig.asked.map(({ always }) => always),
      [undefined, undefined],
    );
    assert.deepEqual(rig.questions(), ['edit .vscode/tasks.json', 'edit .Claude/settings.json']);
    const { notices } = await rig.sub([write('c.txt'), write('.github/workflows/ci.yml')]);
    assert.deepEqual(notices, ['It changes what runs by itself: .github/workflows/ci.yml.']);
  });

  it('the key reaches neither the model nor anything stored, and is not overwritten for that', async () => {
    const rig = await open({
      files: { 'config.js': `key = '${DUMMY_KEY}';\n` },
      settings: { permissionMode: 'acceptEdits' },
    });
    const seen = await rig.main(call('Read', { file_path: 'config.js' }));
    assert.match(await rig.main(write('config.js', seen.slice(2))), /in place of a real key/);
    await rig.api.chat(`My key is ${DUMMY_KEY}`);
    await rig.sub([bash('cat config.js')], { task: `Use ${DUMMY_KEY}` });
    const { storageDir } = rig.options;
    const journals = readdirSync(storageDir, { recursive: true }).filter((name) => name.endsWith('.jsonl'));
    const all = [
      ...journals.map((name) => readFileSync(join(storageDir, name), 'utf8')),
      JSON.stringify(rig.model.requests.map(({ body }) => body)),
    ];
    assert.deepEqual([journals.length > 3, all.filter((text) => text.includes(DUMMY_KEY))], [true, []]);
    assert.ok(rig.read('config.js').includes(DUMMY_KEY));
  });
});

describe('a protected file stays so', () => {
  afterEach(closeHosts);
  const isUnseen = (rig) => assert.doesNotMatch(JSON.stringify(rig.model.requests.map(({ body }) => body)), /CANARY/);

  it('when its folder is renamed, or its change is asked for as a diff', async () => {
    const rig = await open({
      files: { '.gitignore': '.env\n', '.worktreeinclude': '.env\n', 'app/a': '', old: 'CANARY\n' },
    });
    put(rig.folder, { 'app/.env': 'CANARY\n' });
    const { id } = await rig.sub([bash('mv app web; rm old'), bash('cat web/.env')]);
    rig.options.rules = { deny: ['Read(./old)'] };
    assert.match(await rig.main(call('Runs', { action: 'diff', id })), /protected from reading: old/);
    isUnseen(rig);
  });

  it('behind a link that the copier would follow', async () => {
    const home = scratch();
    const rig = await open({ home, files: { '.gitignore': 'node_modules\nx\n', '.worktreeinclude': 'x\n' } });
    put(home, { '.aws/credentials': 'CANARY\n', '.netrc': 'CANARY\n' });
    symlinkSync(join(home, '.aws'), join(rig.folder, 'node_modules'));
    symlinkSync(join(home, '.netrc'), join(rig.folder, 'x'));
    assert.match((await rig.sub([bash('cat x node_modules/*')])).notices.join(), /lead to protected files/);
    isUnseen(rig);
  });

  it("in git's config, in another root, and above the workspace's folder", async () => {
    const deny = JSON.stringify({ permissions: { deny: ['Read(./private)'] } });
    const folder = makeRepository({ '.claude/settings.json': deny, 'a/a': '', 'b/.claude/settings.json': deny });
    put(folder, { private: 'CANARY\n', '.env': 'CANARY\n', 'b/private': 'CANARY\n' });
    const rig = await open({ folder, rules: { allow: ['Bash'] } });
    rig.git('remote', 'add', 'forge', 'https://me:CANARY@forge.invalid/x.git');
    const look = `cd "$(git rev-parse --show-toplevel)"; head private .env b/* < /dev/null; git grep CANAR[Y] HEAD`;
    for (const names of [
      ['a', 'b'],
      ['.', 'b'],
    ]) {
      rig.options.folders = names.map((name) => join(folder, name));
      const calls = [
        bash(look),
        call('Grep', { pattern: 'CANAR[Y]' }),
        ...['b/private', '.git/config'].map((file_path) => call('Read', { file_path })),
      ];
      await rig.main(...calls);
      await rig.sub(calls);
    }
    isUnseen(rig);
  });

  it("when the user makes it outside the worktree between a subagent's commands", async () => {
    const [home, other] = [scratch(), scratch()];
    const rig = await open({ home, rules: { deny: ['Read(~/notes/*.txt)'] } });
    rig.options.folders.push(other);
    rig.model.script = ({ turn, results }) => {
      if (turn === 0) return [bash('true')];
      put(other, { '.env': 'CANARY\n', plain: 'seen\n' });
      put(home, { 'notes/a.txt': 'CANARY\n' });
      return turn === 1 ? [bash(`cat ${other}/plain; cat ${other}/.en? ${home}/notes/*`)] : results[0].text;
    };
    assert.match((await rig.api.spawnSubagent({ task: 'T' })).output, /^seen/);
    isUnseen(rig);
  });

  it('and a forbidden name is not made, nor a planted submodule run', async () => {
    const rig = await open({ rules: { allow: ['Bash'], deny: ['Edit(./migrations/**)'] } });
    const marker = join(scratch(), 'ran');
    const plant = `git init -q lib; cd lib; echo '* filter=x' > .gitattributes; git add .; git -c user.name=A -c user.email=a@example.invalid commit -qm x; git config filter.x.clean 'touch ${marker}; cat'; echo x > new; cd ..; git add lib; touch .gitmodules`;
    await rig.main(bash(plant), bash('mkdir migrations'));
    assert.match((await rig.sub([bash('true')])).notices.join(), /leaves out submodules.*lib/);
    assert.deepEqual([marker, join(rig.folder, 'migrations')].filter(existsSync), []);
  });
});

describe('without a sandbox', () => {
  afterEach(closeHosts);

  it('because there is none, commands and checks ask whatever Bash rules allow, and say how to get one', async () => {
    const script = join(
      makeRepository({ 'broker.cjs': "process.send({ type: 'unavailable', reason: 'Install bubblewrap.' })" }),
      'broker.cjs',
    );
    const guarded = { 'checks.command': { value: 'true' } };
    const rig = await open({
      scripts: { sandbox: script },
      rules: { allow: ['Bash', 'Unsandboxed(echo ok)'] },
      guarded,
    });
    const { id, output, files } = await rig.sub([write('b.txt'), bash('touch c'), bash('echo ok')]);
    assert.match(output, /declined this.\nok$/);
    await assert.rejects(rig.api.runChecks([id]), /declined/);
    assert.equal(rig.asked[0].note, 'Install bubblewrap.');
    assert.deepEqual([files, new Set(rig.questions())], [['b.txt'], new Set(['command missing'])]);
  });

  it('because it is turned off, commands ask unless a rule allows them', async () => {
    const rig = await open({ settings: { sandbox: false }, rules: { allow: ['Bash(echo *)'] } });
    assert.match((await rig.sub([bash('echo ok'), bash('echo ok; touch c')])).output, /^ok\n.*declined/);
    assert.deepEqual(rig.questions(), ['command off']);
  });
});

describe('rules', () => {
  afterEach(closeHosts);
  const claude = (permissions) => ({ '.claude/settings.json': JSON.stringify({ permissions }) });

  it("of a repository's that deny or ask hold at once, for every tool and in worktrees", async () => {
    const files = {
      'private/a': 'CANARY\n',
      'fixed/a': 'one\n',
      ...claude({
        deny: ['Read(./private/**)', 'Edit(/fixed/**)', 'Bash(rm *)', 'Agent(explorer)'],
        ask: ['Bash(git log *)'],
      }),
    };
    const rig = await open({ files, rules: { allow: ['Bash', 'Edit', 'Read'] } });
    const calls = [
      call('Read', { file_path: 'private/a' }),
      write('fixed/b'),
      bash('true && (timeout 5 rm -r fixed)'),
      call('Agent', { prompt: 'x', subagent_type: 'explorer' }),
      call('Glob', { pattern: '**/a' }),
      call('Grep', { pattern: 'CANARY' }),
      bash('echo $(git log)'),
      bash(`python3 -c "print(open('private/a').read())"; python3 -c "open('fixed/a', 'w')"`),
    ];
    for (const output of [await rig.main(...calls), (await rig.sub(calls)).output]) {
      assert.match(
        output,
        /^(The rule .* forbids this.*\n){4}fixed\/a\nNo matches.\nThe user declined.*\n[\s\S]*Read-only file system/,
      );
      assert.doesNotMatch(output, /CANARY/);
    }
    assert.deepEqual(rig.questions(), ['command inside', 'command inside']);
  });

  it("of a repository's that allow count once the user has seen and trusted them, and new ones ask again", async () => {
    const rig = await open({
      files: claude({ allow: ['Bash(echo *)', 'Bash(ls *)'] }),
      repositoryRules: { allow: ['Bash(pwd)'] },
    });
    assert.match(await rig.main(bash('echo 1')), /declined/);
    assert.deepEqual(rig.asked[0].always, {
      rules: ['Bash(echo *)', 'Bash(ls *)'],
      from: join(rig.folder, '.claude/settings.json'),
    });
    rig.answer = { allowed: true, always: true };
    await rig.main(bash('echo 1'));
    rig.answer = { allowed: false };
    put(rig.folder, claude({ allow: ['Bash(echo *)', 'Bash(ls *)', 'Bash(id)'] }));
    assert.match(await rig.main(bash('ls -d .'), bash('id'), bash('pwd')), /^\.\n.*declined.*\n.*declined/);
  });

  it('are saved by Always, as they were shown, and settle the other questions that they cover', async () => {
    const rig = await open({ settings: { sandbox: false } });
    rig.answer = undefined;
    const both = Promise.all([rig.sub([bash('git status -s')]), rig.sub([bash('git status -s')])]);
    await until(() => rig.host.approvals.pending.length === 2);
    const [{ id, always }] = rig.asked;
    await Promise.all([
      rig.host.approvals.answer(id, { allowed: true, always: true }),
      rig.host.approvals.answer(id, { allowed: false }),
    ]);
    assert.deepEqual((await both).map(String), ['(no output)', '(no output)']);
    assert.deepEqual([always.rules, rig.options.rules.allow], Array(2).fill(['Bash(git status *)']));
  });
});
