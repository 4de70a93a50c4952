import assert from 'node:assert/strict';
import { parseAgent } from '../../src/context-engine/agent-files/agent.ts';
import { Agents } from '../../src/context-engine/agents.ts';
import { createContextEngine, mayUseMcp, Rights } from '../../src/context-engine/index.ts';
import { userRights } from '../../src/runs/rights.ts';

const NAMES = { query: 'mcp__db__query', drop: 'mcp__db__drop', other: 'mcp__db2__query' };
const ALL = 'query drop other';
const hook = (matcher) => `hooks:\n  PreToolUse:\n    - matcher: "${matcher}"`;

function rightsOf({ fields = '', mode = 'ask', caller, ...task }) {
  const agents = new Agents();
  const file = { path: '/a.md', realPath: '/a.md', source: { dialect: 'claude' } };
  agents.replaceFiles([parseAgent(`---\nname: a\ndescription: A.\n${fields}\n---\nGo.`, file).agent]);
  const user = () => userRights({ permissionMode: mode, maxDepth: 3 });
  const engine = createContextEngine({
    agents,
    userChoices: () => ({ model: 'model', agentModels: new Map() }),
    userRights: user,
  });
  const { rights } = engine.prepareSubagentSpawn({ task: 'Go', agent: 'a', ...task }, caller);
  return Rights.parse(JSON.parse(JSON.stringify(rights)));
}
const usable = (given) =>
  Object.keys(NAMES)
    .filter((key) => mayUseMcp(rightsOf(given), NAMES[key]))
    .join(' ');

describe('rights to MCP tools', () => {
  for (const [given, expected] of [
    [{}, ALL],
    [{ agent: 'general' }, ALL],
    [{ agent: 'explorer' }, ''],
    [{ agent: 'code-reviewer', tools: ['mcp__db'] }, ''],
    [{ mode: 'readOnly' }, ''],
    [{ tools: ['Read', 'Bash'] }, ''],
    [{ tools: ['Read', 'mcp__db'] }, 'query drop'],
    [{ fields: 'tools: "*"' }, ALL],
    [{ fields: 'tools: Read, Bash' }, ''],
    [{ fields: 'tools: Read mcp__db__*' }, 'query drop'],
    [{ fields: 'tools: [db/query, db2/*, search/drop]' }, 'query other'],
    [{ fields: 'tools: mcp__db__query(select)' }, ''],
    [{ fields: 'tools: mcp__db', tools: ['mcp__db__query', 'mcp__db2'] }, 'query'],
    [{ fields: 'tools: mcp__db\nreadonly: true' }, ''],
    [{ fields: 'permissionMode: plan' }, ''],
    [{ fields: 'permission: { edit: deny }' }, ''],
    [{ fields: 'disallowedTools: Bash' }, ALL],
    [{ fields: 'disallowedTools: mcp__DB__drop' }, 'query other'],
    [{ fields: 'disallowedTools: mcp__*__query' }, 'drop'],
    [{ fields: 'disallowedTools: "*"' }, ''],
    [{ fields: 'disallowedTools: Read(.env)' }, ''],
    [{ fields: hook('Bash') }, ALL],
    [{ fields: hook('Bash|mcp__db__.*') }, 'other'],
    [{ fields: hook('mcp__.*__drop') }, ''],
    [{ fields: hook('') }, ''],
  ]) {
    it(`${JSON.stringify(given)} has [${expected}]`, () => assert.equal(usable(given), expected));
  }

  it('only narrow from parent to child, and a run from before them has none', () => {
    const caller = rightsOf({ fields: 'tools: Agent, mcp__db\ndisallowedTools: mcp__db__drop' });
    assert.equal(usable({ caller }), 'query');
    assert.equal(usable({ caller, tools: ['mcp__*'] }), 'query');
    assert.equal(usable({ caller: { tools: ['Agent'], levelsBelow: 1 } }), '');
  });
});
