import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { closeHosts, openHost } from '../rig/host.js';
import { put } from '../rig/repository.js';
import { parts, until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

const program = join(import.meta.dirname, '../../node_modules/@modelcontextprotocol/server-everything/dist/index.js');
const config = {
  '.mcp.json': JSON.stringify({ mcpServers: { all: { command: process.execPath, args: [program, 'stdio'] } } }),
};
const echo = ({ results }) => results.map(({ text }) => text).join('\n');
const say = (message) => call('mcp__all__echo', { message });

describe('agents with MCP servers and the web', () => {
  afterEach(closeHosts);

  it('share one server after one consent, and each call asks', async () => {
    const rig = await openHost({
      files: config,
      script: parts({
        Child: [[say('below')], echo],
        Reader: [[say('no')], echo],
        Main: [
          [
            say('above'),
            call('Agent', { prompt: 'Child' }),
            call('Agent', { prompt: 'Reader', subagent_type: 'explorer' }),
          ],
          echo,
        ],
      }),
    });
    await rig.host.mcp.tools(20_000);
    assert.match(await rig.api.chat('Main'), /Echo: above.*Echo: below.*not available to you/s);
    assert.deepEqual(
      rig.asked.map(({ action }) => action.kind),
      ['consent', 'mcp', 'mcp'],
    );
    assert.deepEqual(
      ['Main', 'Child', 'Reader'].map((name) => rig.requestsOf(name)[0].tools.includes('mcp__all__echo')),
      [true, true, false],
    );
  });

  it('get a late server without a change to the start of the prompt', async () => {
    const use = call('UseMcpTool', { name: 'mcp__all__echo', input: { message: 'late' } });
    const rig = await openHost({ script: parts({ One: ['Done.', 'Done.', [use], echo] }) });
    await rig.api.chat('One');
    put(rig.folder, config);
    await rig.api.chat('Two');
    await until(() => rig.host.mcp.known().length > 0);
    assert.match(await rig.api.chat('Three'), /Echo: late/);
    const [first, , third] = rig.model.requests;
    assert.deepEqual(third.body.tools, first.body.tools);
    assert.match(third.last, /through UseMcpTool: .*mcp__all__echo/);
  });

  it('fetch a page, once its host is allowed', async () => {
    const server = createServer((_, response) =>
      response.setHeader('content-type', 'text/html').end('<p>Some <b>news</b></p>'),
    );
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    const turns = [[call('WebFetch', { url: `http://127.0.0.1:${server.address().port}/` })], echo];
    const rig = await openHost({ script: parts({ Go: turns }) });
    try {
      assert.match(await rig.api.chat('Go'), /Some news/);
      assert.match((await rig.api.spawnSubagent({ task: 'Go', tools: ['WebFetch'] })).output, /Some news/);
      assert.equal(rig.asked[0].action.host, '127.0.0.1');
    } finally {
      server.close();
    }
  });

  it('start with a first request of under 16 KB, and 8 KB for a subagent', async () => {
    const rig = await openHost({ script: () => 'Done.' });
    await rig.api.chat('Go');
    await rig.api.spawnSubagent({ task: 'Go' });
    const sizes = rig.model.requests.map(({ body }) => JSON.stringify(body).length);
    assert.ok(sizes[0] < 16 * 1024 && sizes[1] < 8 * 1024, String(sizes));
  });
});
