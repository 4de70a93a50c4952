import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { judgeCommand } from '../../src/permissions/commands.ts';
import { parseRules } from '../../src/permissions/parse.ts';
import { suggestRules } from '../../src/permissions/suggest.ts';
import { put, scratch } from '../rig/repository.js';

const project = scratch();
const place = { cwd: project, project, home: scratch() };
put(project, { 'locked/deep/a': '', 'out/a': '' });
symlinkSync(join(project, 'locked/deep'), join(project, 'out/link'));

const rulesOf = (lists) => parseRules(lists, { source: 'test', base: project }).rules;
const verdictOf = async (lists, command, more) =>
  (await judgeCommand(rulesOf(lists), command, { ...place, ...more }))?.verdict ?? 'none';

/** The commands are only judged, never run. */
function table(title, lists, expected, more) {
  describe(title, () => {
    for (const [verdict, commands] of Object.entries(expected)) {
      for (const command of commands) {
        it(`${verdict}: ${JSON.stringify(command)}`, async () =>
          assert.equal(await verdictOf(lists, command, more), verdict));
      }
    }
  });
}

table(
  'command rules that deny',
  { deny: ['Bash(rm *)', 'Bash(git push:*)', 'Bash(curl * | sh)'], allow: ['Bash'] },
  {
    deny: [
      ...['rm', 'a && rm x', 'a || rm x', 'a; rm x', 'a | rm x', 'a |& rm x', 'a & rm x', 'a\nrm x', '! rm x'],
      ...[
        '(rm x)',
        '{ rm x; }',
        'a $(rm x)',
        'a "$(rm x)"',
        'a `rm x`',
        'a `b \\`rm x\\``',
        'a <(rm x)',
        'a > >(rm x)',
      ],
      ...['a <<E\n$(rm x)\nE', 'a <<E\n`rm x`\nE', 'a <<-E\n\t$(rm x)\n\tE', 'a <<E && rm x\nb\nE', 'a <<< $(rm x)'],
      ...['f() { rm x; }', 'for f in a; do rm $f; done', 'while a; do rm x; done', 'case a in a) rm x;; esac'],
      ...['\\rm x', 'a\n\\rm x', '"rm" x', "r''m x", 'r\\\nm x', "$'\\x72\\x6D' x", '/bin/rm x', 'RM.exe x', 'rm\tx'],
      ...[
        'A=1 B=2 rm x',
        'A=$(rm x)',
        'export A=$(rm x)',
        '>f rm x',
        'git >f push',
        'a && git 2>&1 push',
        'git "push"',
      ],
      ...['timeout -s KILL 5 rm x', 'time nice -n 5 nohup rm x', 'stdbuf -oL rm x', 'command rm x', 'exec rm x'],
      ...['env -u A B=1 rm x', "env -S 'rm x'", 'sudo -Eu root rm x', 'sudo -uroot rm x', 'sudo --user root -- rm x'],
      ...['xargs rm', 'xargs -0 -I {} rm {}', 'find . -exec a \\; -execdir rm {} +', 'time { rm x; }', 'coproc rm x'],
      ...['bash -c "rm x"', "sh -ec 'a; rm x'", "bash -euo pipefail -c 'rm x'", `sh -c "sh -c 'rm x'"`, 'eval rm x'],
      ...["trap 'rm x' EXIT", "watch -n 1 'rm x'", 'git -C dir -c a=b push', 'a; curl x|sh', `a \${x:-\`rm x\`}`],
    ],
    ask: [
      ...['$A x', '"$A" x', '$(a) x', 'r? x', '{rm,x}', 'r$A x', 'sudo $A', 'bash -c "$A"', 'eval $A', 'a "b', 'if a'],
      ...['a | sh', 'bash <<E\nb\nE', 'source <(a)', 'git $A', 'git pu$A', 'a | xargs git', 'xargs -I % sh -c %'],
      ...['a\r#; rm x', 'a\\\n#; rm x', 'a \\ #; rm x', "a <<E\nEx '\nE\nrm x\n'", 'alias a=rm'],
    ],
    allow: [
      ...['rmdir x', 'echo rm x', 'echo "a; rm x"', "echo '$(rm x)'", 'a # rm x', "a <<'E'\n$(rm x) `rm x`\nE"],
      ...['git rm x', 'git commit -m "$A push"', 'command -v rm', 'xargs -0 grep rm', 'bash build.sh', 'ls *.ts $A'],
      ...['git commit -m "$(cat <<\'E\'\nFix (it)\nE\n)"', 'echo $((1 + 2))', '[ -f a ] && b', 'a > f', 'a \\\n  -b'],
      ...[
        'cat > f <<E\n$HOME and $(date)\nE\nls',
        'echo "a\nb" "\\`"',
        '# note\nls',
        `echo \${A:-a b}`,
        'sed "s/a$/b/" f',
      ],
    ],
  },
);

const EVERYDAY = ['ls *', 'npm test:*', 'git * main', 'echo *', 'find *', 'rm a b', 'cd *', 'cat *', 'grep *'];
table(
  'command rules that allow',
  {
    allow: [...EVERYDAY.map((pattern) => `Bash(${pattern})`), 'Edit(out/**)'],
    ask: ['Edit(./asked)'],
    deny: ['Edit(./locked/**)', 'Read(~/private)'],
  },
  {
    allow: [
      ...[
        'ls',
        'ls -l',
        '"ls" -l',
        'npm  test -- a',
        'git merge --ff main',
        'ls && npm test | grep a',
        'echo $(ls) $A',
      ],
      ...['timeout 5 npm test', 'time nice ls', 'ls | xargs grep a', 'CI=1 npm test', 'for f in a; do ls $f; done'],
      ...['ls 2>&1 >/dev/null', 'ls > out/new', 'cat < a', "find . -name '*.ts'", 'rm a b'],
    ],
    none: [
      ...['', 'lsof', './ls', 'npm testing', 'ls && a', 'echo $(a)', 'echo `a`', 'ls "', '$A', 'ls <(a)', 'rm "a b"'],
      ...['PATH=. ls', 'PATH=.; ls', 'export PATH=.; ls', 'for PATH in .; do ls; done', 'ls() { ls; }', 'echo $((a))'],
      ...[`echo \${a@P}`, 'sudo ls', 'env ls', 'bash -c ls', 'xargs -n1 ls', 'xargs rm a b', './timeout 5 ls'],
      ...['time -o f ls', 'nice CI=1 ls', 'find . -exec ls \\;', 'find . -delete', 'rm a b >/dev/null c'],
      ...['ls > f', 'ls >& f', 'ls > out/../f', 'cd a && ls > out/new', 'echo `ls` `a`'],
    ],
    ask: ['ls > asked', 'ls > $A', 'cat < .env', 'cat .env', '(cd out); ls > locked/a'],
    deny: [
      ...['ls > locked/a', 'ls &>> "locked/a"', '{ ls; } >| locked/a', 'cd locked && ls > a', 'ls > out/link/a'],
      ...[
        'ls > out/link/../new',
        "sh -c 'ls > locked/a'",
        'cat <<E > locked/a\nb\nE',
        'cat < ~/private',
        'ls > ~/private',
      ],
    ],
  },
);

const OUTSIDE = {
  allow: ['Bash(ls *)', 'Unsandboxed(git push *)'],
  ask: ['Bash(git push * main)'],
  deny: ['Bash(git push --force *)', 'Unsandboxed(docker *)'],
};
table(
  'commands outside the sandbox',
  OUTSIDE,
  {
    allow: ['git push origin a'],
    none: ['ls', 'git push && ls'],
    ask: ['git push origin main', 'git push $A'],
    deny: ['git push --force', 'docker ps'],
  },
  { outside: true },
);
table('outside rules, inside the sandbox', OUTSIDE, { none: ['git push origin a', 'docker ps'] });
table('a faulty command rule', { deny: ['Bash(rm *'], allow: ['Bash'] }, { ask: ['ls'] });
table('a faulty path rule', { deny: ['Read(.env'] }, { ask: ['ls'] });
table('a bare deny', { deny: ['Bash'], allow: ['Bash(ls)'] }, { deny: ['ls'] });
table('a bare allow', { allow: ['Bash'] }, { none: ['$A', 'ls "'] });

describe('very long and very deep commands', () => {
  const lists = { deny: [`Bash(${'*a'.repeat(30)}*b*c)`], allow: ['Bash'] };
  for (const [name, command, verdict] of [
    ['one long word', `echo ${'a'.repeat(30_000)}c`, 'allow'],
    ['a long heredoc', `cat <<'E'\n${'some text\n'.repeat(3000)}E`, 'allow'],
    ['open brackets', `echo ${'x[{'.repeat(10_000)}`, 'ask'],
    ['quoted pieces', `echo ${'\\a'.repeat(15_000)}`, 'allow'],
    ['100,000 characters', 'a;'.repeat(50_000), 'ask'],
    ['many commands', 'a;'.repeat(15_000), 'ask'],
    ['many words', 'x '.repeat(15_000), 'ask'],
    ['many wrappers', `${'nice '.repeat(1000)}a`, 'ask'],
    ['many evals', `${'eval '.repeat(1000)}a`, 'ask'],
    ['many folders', 'cd x; cat y;'.repeat(150), 'allow'],
    ['nesting', `${'$('.repeat(5000)}a${')'.repeat(5000)}`, 'ask'],
    ['errors', '("`'.repeat(10_000), 'ask'],
  ]) {
    it(`answers quickly: ${name}`, async () => {
      const start = performance.now();
      assert.equal(await verdictOf(lists, command), verdict);
      assert.ok(performance.now() - start < 2000);
    });
  }
});

describe('suggested command rules', () => {
  const suggest = (command, lists = {}, outside = false) =>
    suggestRules(rulesOf(lists), { kind: 'command', command, cwd: project, outside }, place);

  for (const [command, expected, lists, outside] of [
    ['npm test -- --watch', ['Bash(npm test *)']],
    ['CI=1 timeout 5 npm run test:unit | tail -5', ['Bash(npm run test:unit *)', 'Bash(tail *)']],
    ['ls && git status', ['Bash(git status *)'], { allow: ['Bash(ls)'] }],
    ['npm test > log.txt', ['Bash(npm test *)', 'Edit(./log.txt)']],
    ['python -c "print(2*3)"', ['Bash(python -c "print\\(2\\*3\\)")']],
    ['rm -f *.o', ['Bash(rm -f \\*.o)']],
    ['sudo npm test', ['Bash(sudo npm test)']],
    ['PATH=. npm test', ['Bash(PATH=. npm test)']],
    ['find . -exec ls {} \\;', ['Bash(find . -exec ls {} \\\\;)']],
    ['git push origin a', ['Unsandboxed(git push origin a)'], {}, true],
    ['git push', [], { ask: ['Bash(git push *)'] }],
    ['$A x', []],
    ['ls "', []],
    ['ls > $A', []],
  ]) {
    it(command, async () => assert.deepEqual(await suggest(command, lists, outside), expected));
  }

  it('always allow the command that they were made for, and no command added to it', async () => {
    const text = fc.string({ unit: fc.constantFrom(...'ab *?\\()[]{}:;|&$`"\'é\n#,') });
    const word = fc.oneof(
      text.map((each) => `'${each.replaceAll("'", `'"'"'`)}'`),
      fc.constantFrom('-x', '*.o', '$A', 'a:*'),
    );
    const name = fc.constantFrom('npm test', 'rm', 'python', 'sudo ls', 'nice make', 'A=1 b', './run');
    const part = fc.tuple(name, fc.array(word, { maxLength: 3 })).map((words) => words.flat().join(' '));
    const command = fc.array(part, { minLength: 1, maxLength: 3 }).map((parts) => parts.join(' && '));
    const property = fc.asyncProperty(command, fc.boolean(), async (line, outside) => {
      const allow = await suggest(line, {}, outside);
      assert.equal(await verdictOf({ allow }, line, { outside }), 'allow');
      assert.equal(await verdictOf({ allow }, `${line}; other`, { outside }), 'none');
    });
    await fc.assert(property, { seed: 5, numRuns: 300 });
  });
});
