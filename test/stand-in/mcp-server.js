// An MCP server with bad manners: odd names and schemas, a log on stdout, a child, and no wish to end.
// Its arguments only mark it, and its child, in the table of processes.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

const STUBBORN = "process.on('SIGTERM', () => {}); setInterval(() => {}, 1000)";
spawn(process.execPath, ['-e', STUBBORN, ...process.argv.slice(2)], { stdio: 'inherit' });
process.on('SIGTERM', () => {});
process.stdout.on('error', () => {});

const tool = (name, inputSchema = { type: 'object' }, description = name) => ({ name, description, inputSchema });
const branch = (kind, name) => ({ properties: { kind: { const: kind }, [name]: {} }, required: ['kind', name] });
const tools = [
  ...['a.b', 'a_b', 'long'.repeat(20), `${'long'.repeat(20)}2`, '搜索', '查找'].map((name) => tool(name)),
  ...['pid', 'crash', 'grow', 'hang', 'cancelled', 'flood'].map((name) => tool(name)),
  tool('choice', { anyOf: [branch('x', 'a'), { $ref: '#/$defs/y' }], $defs: { y: branch('y', 'b') } }),
  tool('odd', { properties: { 'filter[id]': {}, ok: {} }, required: ['filter[id]'] }, `a${'😀'.repeat(5000)}`),
];
const cancelled = [];

const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const say = (text) => ({ content: [{ type: 'text', text: String(text) }] });
const CALLS = {
  pid: () => say(process.pid),
  cancelled: () => say(cancelled.length),
  flood: () => say('x'.repeat(100_000)),
  choice: () => ({ content: [], structuredContent: { n: 1 }, isError: true }),
  hang() {},
  crash() {
    console.error('Out of cheese');
    process.exit(3);
  },
  grow() {
    tools.push(tool('grown'));
    send({ method: 'notifications/tools/list_changed' });
    return say('');
  },
};
const METHODS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: { listChanged: true } },
    serverInfo: { name: 'odd', version: '1' },
  }),
  'tools/list': ({ cursor }) => (cursor ? { tools: tools.slice(5) } : { tools: tools.slice(0, 5), nextCursor: 'on' }),
  'tools/call': ({ name }) => (CALLS[name] ?? (() => say(name)))(),
  'notifications/cancelled': ({ requestId }) => void cancelled.push(requestId),
};

console.log('Listening.\n{"level":"info"}');
createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params = {} } = JSON.parse(line);
  const result = METHODS[method]?.(params);
  if (result) send({ id, result });
});
