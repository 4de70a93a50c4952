import assert from 'node:assert/strict';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadAgentFiles } from '../../src/context-engine/agent-files/index.ts';
import { knownModel } from '../../src/models/catalog.ts';

const ALL = 'Read Glob Grep Edit Write Bash WebFetch Agent';
const READING = 'Read Glob Grep';
const LOOKING = `${READING} WebFetch`;
const NO_BASH = 'Read Glob Grep Edit Write WebFetch Agent';
const NO_AGENT = 'Read Glob Grep Edit Write Bash WebFetch';
const hook = (event, matcher) =>
  `hooks:\n  ${event}:\n    - matcher: "${matcher}"\n      hooks: [{ command: ./check }]`;

// Fields (from line 4), the tools that are left, the problems as "line severity", and other properties.
const CASES = [
  ['', ALL],
  ['tools: []', ''],
  ['tools: *', ALL, '4 info'],
  ['tools: Grep, Read', 'Read Grep'],
  ['tools: Read Grep', 'Read Grep'],
  ['tools: Edit', 'Edit'],
  ['tools: [edit]', 'Edit Write'],
  ['tools: LS, MultiEdit, Task', 'Glob Edit Agent'],
  ['tools: [search, runCommands]', `${READING} Bash`],
  ['tools: Read, TodoWrite', 'Read', '4 info'],
  ['tools: Read, WebFetch, NotebookEdit, mcp__db__*', 'Read WebFetch', '4 warning'],
  ['tools: [web/fetch, mcp__db, github/*]', 'WebFetch'],
  ['tools: [execute/getTerminalOutput, runTests, search_issues, github/*]', '', '4 warning'],
  ['tools: Read, Bash(git diff:*)', 'Read', '4 warning'],
  ['tools: [Read, Bash(echo a, Write, b)]', 'Read', '4 warning'],
  ['tools: Bash(*), Bash(ls)', 'Bash'],
  ['tools:', '', '4 warning'],
  ['tools: { write: false }', '', '4 warning'],
  ['tools: Read, Bash(git', '', '4 warning'],
  ['tools: anything but Bash', '', '4 warning'],
  ['tools: ["*", !Bash ]', '', '4 warning'],
  ['tools: Read, Bash\ntools: Read, Edit', 'Read', '5 warning'],
  ['allowed-tools: Read', 'Read'],
  ['  tools: Read', 'Read', '3 info'],
  ['tools:Read', 'Read', '4 info'],
  ['disallowedTools: Bash', NO_BASH],
  ['disallowed_tools: [execute]', NO_BASH],
  ['denied-tools: Ba*', NO_BASH, '4 warning'],
  ['disallowedTools: Edit\ntools: Read, Edit', 'Read'],
  ['disallowedTools: WebSearch, mcp__*', ALL, '4 info'],
  ['disallowedTools: web', 'Read Glob Grep Edit Write Bash Agent'],
  ['disallowedTools: Bash(rm *)', NO_BASH, '4 warning'],
  ['disallowedTools: runTests', NO_BASH, '4 warning'],
  ['disallowedTools: Edit(docs/**)', `${LOOKING} Agent`, '4 warning'],
  ['disallowedTools: Read(./.env)', 'WebFetch Agent', '4 warning'],
  ['disallowedTools: Agent(general)', NO_AGENT, '4 warning'],
  ['disallowedTools: Write and Edit', '', '4 warning'],
  ['disallowedTools: Bash(rm *);Edit(a)', '', '4 warning'],
  ['readonly: yes\ntools: Read, Bash', 'Read'],
  ['readonly: false', ALL],
  ['readonly: mostly', LOOKING, '4 warning'],
  ['permissionMode: plan', LOOKING],
  ['permissionMode: plna', LOOKING, '4 warning'],
  ['permissionMode: bypassPermissions\ntools: Read', 'Read', '4 warning'],
  ['permission: { edit: deny }', '', '4 warning'],
  [hook('PreToolUse', 'Bash|mcp__.*'), NO_BASH, '4 warning'],
  [hook('PreToolUse', '.*'), '', '4 warning'],
  [hook('PostToolUse', 'Edit'), ALL, '4 warning'],
  ['hooks: ./guard.sh', '', '4 warning'],
  ['tools: [Read, Agent(a, Bash)]', 'Read Agent', '', { subagents: ['a', 'Bash'] }],
  ['tools: Agent(a, b)\nagents: [B, c]', 'Agent', '', { subagents: ['b'] }],
  ['agents: ["*"]', ALL],
  ['agents: []', NO_AGENT, '', { subagents: [] }],
  ['agents: { a: true }', NO_AGENT, '4 warning', { subagents: [] }],
  ['maxTurns: "7"', ALL, '', { maxTurns: 7 }],
  ['disable-model-invocation: true\ninfer: true', ALL, '', { hiddenFromModel: true }],
  ['infer: false', ALL, '', { hiddenFromModel: true }],
  ['user-invocable: False', ALL, '', { hiddenFromUser: true }],
  ['model: inherit\nisolation: worktree', ALL],
  ['model: sonnet[1m]', ALL, '', { model: knownModel('sonnet') }],
  ['model: opus[effort=high]', ALL, '', { model: knownModel('opus'), effort: 'high' }],
  ['effort: Low\nmodel: gpt-5[effort=high]', ALL, '5 warning', { effort: 'low' }],
  ['model: [GPT-5, GPT-4.1]', ALL, '4 warning'],
  ['is_background: true', ALL, '', { background: true }],
  ['color: red\nmcp-servers:\n  db:\n    tools: [query]', ALL, '4 info, 5 warning'],
];

describe('agent files: fields', () => {
  let root;

  async function load(fields) {
    await writeFile(join(root, '.claude/agents/a.md'), `---\nname: a\n${fields}\n---\nBe brief.`);
    const { agents, problems } = await loadAgentFiles({ folders: [], home: root }, async () => 'utf8');
    return { agent: agents[0], problems: problems.map(({ line, severity }) => `${line} ${severity}`).join(', ') };
  }

  before(async () => {
    root = await mkdtemp(join(tmpdir(), 'offshoot-agents-'));
    await mkdir(join(root, '.claude/agents'), { recursive: true });
  });
  after(() => rm(root, { recursive: true, force: true }));

  for (const [fields, tools, problems = '', properties = {}] of CASES) {
    it(`reads ${JSON.stringify(fields)}`, async () => {
      const result = await load(`description: Helps.\n${fields}`);
      const { name, description, prompt, file, mcp, ...rest } = result.agent;
      assert.deepEqual(rest, { tools: tools.split(' ').filter(Boolean), ...properties });
      assert.equal(result.problems, problems);
    });
  }

  it('keeps every limit when the description is not valid YAML', async () => {
    for (const [fields, tools, , properties = {}] of CASES) {
      const { agent } = await load(`description: Use when: asked\nuser: "go"\n${fields}`);
      const { name, prompt, file, mcp, ...rest } = agent;
      const description = 'Use when: asked\nuser: "go"';
      assert.deepEqual(rest, { description, tools: tools.split(' ').filter(Boolean), ...properties }, fields);
    }
  });

  it('keeps a description that runs over unindented lines', async () => {
    const description = 'Plans. Examples:\n\n<example>\nuser: "Plan #2"\nname: the plan\nSteps: two\n</example>';
    const { agent, problems } = await load(`description: ${description}\ntools: Read`);
    assert.deepEqual([agent.name, agent.description, agent.tools, problems], ['a', description, ['Read'], '3 info']);
  });

  it('does not let a line of the description stand in for the real tools', async () => {
    const { agent } = await load('description: For example: this\ntools: *\ntools: Read');
    assert.deepEqual(agent.tools, ['Read']);
  });

  it('loads an agent that has no description, and asks for one', async () => {
    const { agent, problems } = await load('tools: Read');
    assert.deepEqual([agent.description, problems], ['', '1 warning']);
  });
});
