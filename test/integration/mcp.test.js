// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables of MCP files
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { mock } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { createServer as createEverything } from '@modelcontextprotocol/server-everything/dist/server/index.js';
import { McpServers } from '../../src/mcp/servers.ts';
import { mcpNote, useMcpTool } from '../../src/mcp/use-tool.ts';
import { withoutSecrets } from '../../src/session/secrets.ts';
import { REDACTED } from '../../src/tools/environment.ts';
import { openDesk } from '../rig/desk.js';
import { assertAllEnd, processesOf } from '../rig/processes.js';
import { put, scratch, scratchStorage } from '../rig/repository.js';
import { until } from '../rig/script.js';

const ROOT = join(import.meta.dirname, '../..');
const WAIT_MS = 20_000;
const KEY = 'model-key-of-the-mcp-tests';
const TOKEN = 'token-of-the-mcp-tests';
const EVERYTHING = {
  command: process.execPath,
  args: [join(ROOT, 'node_modules/@modelcontextprotocol/server-everything/dist/index.js'), 'stdio'],
};
const odd = (mark = 'odd') => ({ command: process.execPath, args: [join(ROOT, 'test/stand-in/mcp-server.js'), mark] });
const fileOf = (mcpServers) => ({ '.mcp.json': JSON.stringify({ mcpServers }) });

describe('MCP servers', () => {
  const cleanups = [];
  afterEach(() => Promise.all(cleanups.splice(0).map((cleanup) => cleanup())));

  function open(files, { askInput, ...options } = {}) {
    const desk = openDesk({ key: KEY, ...options });
    const [folder] = desk.options.folders;
    put(folder, files);
    const servers = new McpServers({ ...desk.parts, askInput });
    cleanups.push(() => servers.close());
    const bound = () => servers.known().map((tool) => tool.bind(desk.outputDir));
    const tool = (name) => bound().find((each) => each.name === name);
    const call = async (name, input = {}, signal) => (await desk.run(tool(name), input, signal)).text;
    const askedOf = (kind) => desk.asked.filter(({ action }) => action.kind === kind);
    const states = () => servers.states().map(({ name, state }) => `${name} ${state}`);
    return { ...desk, folder, servers, bound, tool, call, askedOf, states };
  }

  async function started(definitions, options) {
    const rig = open(fileOf(definitions), options);
    await rig.servers.tools(WAIT_MS);
    return rig;
  }

  function setEnv(variables) {
    const before = { ...process.env };
    Object.assign(process.env, variables);
    cleanups.push(() => {
      for (const name of Object.keys(variables)) delete process.env[name];
      Object.assign(process.env, before);
    });
  }

  /** The reference server behind a listener of our own, since its own binds every interface. */
  async function listen() {
    const [sessions, requests] = [new Map(), []];
    const serve = async (transport) => {
      const { server, cleanup } = createEverything();
      cleanups.push(() => cleanup(transport.sessionId));
      await server.connect(transport);
      return transport;
    };
    const server = createServer(async (request, response) => {
      requests.push(request.headers);
      const { pathname, searchParams } = new URL(request.url, 'http://any');
      if (pathname === '/locked') return response.writeHead(401).end();
      if (pathname === '/mute') return response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
      if (pathname === '/sse') {
        const transport = new SSEServerTransport('/message', response);
        sessions.set(transport.sessionId, transport);
        return serve(transport);
      }
      const id = request.headers['mcp-session-id'] ?? searchParams.get('sessionId');
      if (id && !sessions.has(id)) return response.writeHead(404).end();
      if (pathname === '/message') return sessions.get(id).handlePostMessage(request, response);
      const options = {
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => sessions.set(id, transport),
        onsessionclosed: (id) => sessions.delete(id),
      };
      const transport = sessions.get(id) ?? (await serve(new StreamableHTTPServerTransport(options)));
      return transport.handleRequest(request, response);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    cleanups.push(() => server.close().closeAllConnections());
    return { server, url: `http://127.0.0.1:${server.address().port}`, sessions, requests };
  }

  describe('consent', () => {
    it('does nothing where there is no file, or in read-only mode', async () => {
      for (const rig of [open({}), open(fileOf({ odd: odd() }), { settings: { permissionMode: 'readOnly' } })]) {
        assert.deepEqual([await rig.servers.tools(WAIT_MS), rig.states(), rig.asked], [[], [], []]);
      }
    });

    it('starts and contacts nothing before the answer, and does not wait for it', async () => {
      const [{ url, requests }, mark] = [await listen(), randomUUID()];
      const rig = open(fileOf({ odd: odd(mark), web: { url } }), { answer() {} });
      assert.deepEqual(await rig.servers.tools(300), []);
      assert.deepEqual(await Promise.race([rig.servers.tools(WAIT_MS), sleep(2000)]), []);
      assert.deepEqual(
        [rig.states(), requests, processesOf({ words: [mark] })],
        [['odd asking', 'web asking'], [], []],
      );

      let seen;
      rig.servers.listeners.add(() => {
        seen = rig.states();
      });
      await rig.parts.approvals.answer(rig.asked[0].id, { allowed: true });
      await until(() => seen?.[0] === 'odd ready');
      assert.ok(rig.tool('mcp__odd__pid'));
      await rig.servers.close();
      assert.deepEqual([rig.asked.length, rig.parts.approvals.pending, requests], [2, [], []]);
    });

    it('remembers a no until a restart, and a yes until the definition changes', async () => {
      const { url } = await listen();
      const first = await started({ web: { url } }, { answer: () => ({ allowed: false }) });
      const { storageDir, folders } = first.options;
      const second = await started({ web: { url } }, { storageDir, folders });
      assert.deepEqual([second.states(), second.asked], [['web declined'], []]);
      await second.servers.restart('web');
      assert.deepEqual([second.states(), second.asked.length], [['web ready'], 1]);

      const third = await started({ web: { url } }, { storageDir, folders, rules: { allow: ['mcp__web'] } });
      const echo = third.tool('mcp__web__echo');
      assert.deepEqual(third.asked, []);
      put(third.folder, fileOf({ web: { url, headers: { 'x-token': 'written-out' } } }));
      assert.equal((await third.run(echo, { message: 'hi' })).text, 'Echo: hi');
      assert.match(third.asked[0].action.text, /written-out/);
      assert.doesNotMatch(readFileSync(join(storageDir, 'choices.jsonl'), 'utf8'), /written-out/);
      rmSync(join(third.folder, '.mcp.json'));
      await assert.rejects(third.run(echo, { message: 'hi' }), /no MCP server called web/);
    });
  });

  describe('files', () => {
    it('reads JSONC in UTF-16, with variables, inputs and an envFile, and keeps the key back', async () => {
      setEnv({ ANTHROPIC_API_KEY: KEY, ALIAS: `Bearer ${KEY}`, MY_TOKEN: TOKEN, KEPT: 'yes', DROPPED: 'yes' });
      const env = {
        PLACE: '${workspaceFolder}${/}café',
        PORT: 80,
        DROPPED: null,
        SENT: '${env:MY_TOKEN}',
        TYPED: '${input:pin}',
        OR: '${UNSET:-$& else}${env:UNSET}',
      };
      const json = JSON.stringify({
        inputs: [{ id: 'pin', type: 'promptString', password: true }, { id: 'unused' }],
        servers: { all: { ...EVERYTHING, env, envFile: '${workspaceFolder}/my vars' } },
      });
      const inputs = [];
      const rig = open(
        {
          '.vscode/mcp.json': Buffer.from(`\ufeff// Ours\r\n${json.slice(0, -1)},}`, 'utf16le'),
          'my vars': `\ufeffFILED="a b"\r\n# note\r\nPORT=1\r\nCOPY=${KEY}\r\n`,
        },
        { askInput: async (input) => inputs.push(input) && 'what-the-user-typed-in' },
      );
      await rig.servers.tools(WAIT_MS);
      const got = JSON.parse(await rig.call('mcp__all__get-env'));
      assert.deepEqual(
        ['PLACE', 'PORT', 'SENT', 'TYPED', 'OR', 'FILED', 'KEPT'].map((name) => got[name]),
        [join(rig.folder, 'café'), '80', REDACTED, REDACTED, '$& else', 'a b', 'yes'],
      );
      assert.deepEqual(
        ['ANTHROPIC_API_KEY', 'ALIAS', 'COPY', 'DROPPED'].filter((name) => name in got),
        [],
      );
      assert.deepEqual(
        inputs.map(({ id, password }) => [id, password]),
        [['pin', true]],
      );
      assert.match(rig.asked[0].action.text, /"SENT": "\$\{env:MY_TOKEN\}"/);
      assert.equal(rig.asked[0].note, undefined);
    });

    it('says when a definition would get the key, and asks again if it comes to', async () => {
      const { url, requests } = await listen();
      const definitions = { web: { url, headers: { 'x-key': '${ALIAS:-none}' } } };
      const { storageDir, folders } = (await started(definitions)).options;
      setEnv({ ALIAS: KEY });
      const rig = await started(definitions, { storageDir, folders, answer: () => ({ allowed: false }) });
      assert.match(rig.asked[0].note, /ALIAS, which may hold your model key/);
      assert.deepEqual([...new Set(requests.map((headers) => headers['x-key']))], ['none']);
    });

    it('names what it cannot use, and starts the rest', async () => {
      const { url } = await listen();
      const cases = {
        auth: [{ url, oauth: { clientId: 'a' } }, /Not supported.*oauth/],
        socket: [{ type: 'ws', url }, /"ws" is not supported/],
        boxed: [{ ...odd(), sandboxEnabled: true }, /sandboxEnabled/],
        empty: [{}, /command/],
        unset: [{ url: `${url}/\${UNSET}` }, /UNSET is not set/],
        strange: [{ url: `${url}/\${command:a}` }, /\$\{command:a\} is not supported/],
        undeclared: [{ url: `${url}/\${input:a}` }, /not among/],
        file: [{ url: 'file:///a' }, /not an http/],
        locked: [{ url: `${url}/locked` }, /401.*OAuth is not supported/],
        absent: [{ command: 'no-such-program' }, /no-such-program.*not found/],
        dies: [{ command: process.execPath, args: ['-e', 'console.error("No licence")'] }, /No licence/],
        fine: [{ type: 'streamable-http', url, autoApprove: ['echo'] }, /Ignored: autoApprove/],
      };
      const definitions = Object.fromEntries(Object.entries(cases).map(([name, [definition]]) => [name, definition]));
      const rig = await started({ ...definitions, off: { ...odd(), disabled: true } });
      assert.deepEqual(
        rig.states(),
        Object.keys(cases).map((name) => `${name} ${name === 'fine' ? 'ready' : 'failed'}`),
      );
      for (const { name, detail } of rig.servers.states()) assert.match(detail, cases[name][1]);
      put(rig.folder, { '.vscode/mcp.json': '{\n"servers": {,' });
      await rig.servers.tools(WAIT_MS);
      await rig.servers.tools(WAIT_MS);
      assert.equal(rig.options.warnings.length, 12);
      assert.match(rig.options.warnings.at(-1), /Line 2 is not valid JSON/);
    });

    it('keeps apart servers of one name in two folders, but not in two files', async () => {
      const { url } = await listen();
      const folders = [scratch(), scratch()];
      put(folders[0], { '.vscode/mcp.json': JSON.stringify({ servers: { 'my db': { url } } }) });
      put(folders[1], fileOf({ 'my db': { url } }));
      const rig = await started({ 'my db': { url } }, { folders, rules: { deny: ['mcp__my_db'] } });
      assert.match(rig.states().join(), /^my_db ready,my_db-\w{8} ready$/);
      await assert.rejects(rig.run(rig.bound().at(-1), {}), /mcp__my_db .* forbids/);
    });
  });

  describe('tools', () => {
    for (const [type, path] of [
      ['http', '/mcp'],
      ['sse', '/sse'],
    ]) {
      it(`works over ${type}, and connects again once the server has forgotten it`, async () => {
        const token = `secret-sent-by-${type}-header`;
        setEnv({ PLAIN: token });
        const { url, requests, sessions } = await listen();
        const rig = await started({ web: { type, url: url + path, headers: { Authorization: 'Bearer ${PLAIN}' } } });
        assert.equal(await rig.call('mcp__web__echo', { message: '你好' }), 'Echo: 你好');
        sessions.clear();
        await assert.rejects(rig.call('mcp__web__echo', { message: 'a' }), /next call connects again/);
        assert.equal(await rig.call('mcp__web__echo', { message: 'b' }), 'Echo: b');
        assert.ok(requests.every(({ authorization }) => authorization === `Bearer ${token}`));
        assert.equal(withoutSecrets(token), REDACTED);
      });

      it(`ends a call over ${type} when the server goes away`, async () => {
        const { url, server } = await listen();
        const rig = await started({ web: { type, url: url + path } });
        const pending = rig.call('mcp__web__trigger-long-running-operation', { duration: 10, steps: 1 });
        await sleep(200);
        server.close().closeAllConnections();
        await assert.rejects(Promise.race([pending, sleep(8000)]), /The MCP server web failed/);
      });
    }

    it('ends its session with an http server', async () => {
      const { url, sessions } = await listen();
      const rig = await started({ web: { url } });
      assert.equal(sessions.size, 1);
      await rig.servers.close();
      assert.equal(sessions.size, 0);
    });

    it('stays connected when a token lacks the scope for one call', async () => {
      const { url, sessions } = await listen();
      const rig = await started({ web: { url } });
      const challenge = { 'www-authenticate': 'Bearer error="insufficient_scope", scope="write"' };
      const [session] = sessions.values();
      session.handleRequest = (_, response) => response.writeHead(403, challenge).end();
      await assert.rejects(rig.call('mcp__web__echo', { message: 'a' }), /Insufficient scope: required "write"$/);
      assert.deepEqual(rig.states(), ['web ready']);
    });

    it('gives up on an sse server that never says where to post', async () => {
      const { url, requests } = await listen();
      const deadline = new AbortController();
      mock.method(AbortSignal, 'timeout', () => deadline.signal);
      cleanups.push(() => mock.restoreAll());
      const rig = open(fileOf({ web: { type: 'sse', url: `${url}/mute` } }));
      const settled = rig.servers.tools(3000);
      await until(() => requests.length > 0);
      deadline.abort();
      await settled;
      assert.deepEqual(rig.states(), ['web failed']);
    });

    it('turns each kind of result into text, however long the call takes', async () => {
      const rig = await started({ all: EVERYTHING });
      const call = (name, input) => rig.call(`mcp__all__${name}`, input);
      assert.match(await call('get-tiny-image'), /\[Left out: image, image\/png\.\]/);
      assert.match(await call('get-resource-links', { count: 1 }), /\[Link to the resource .*demo:/);
      assert.match(await call('get-resource-reference', { resourceType: 'Text' }), /\[Resource demo:.*\]\nResource 1/);
      assert.match(await call('get-resource-reference', { resourceType: 'Blob' }), /Left out: the binary resource/);
      assert.ok(JSON.parse(await call('get-structured-content', { location: 'Chicago' })).conditions);
      assert.equal((await rig.run(rig.tool('mcp__all__get-sum'), { a: 'x' })).isError, true);

      // A minute passes in 60 ms.
      const real = setTimeout;
      globalThis.setTimeout = (act, ms, ...rest) => real(act, ms >= 60_000 ? ms / 1000 : ms, ...rest);
      const long = call('trigger-long-running-operation', { duration: 0.3, steps: 1 });
      assert.match(await long.finally(() => Object.assign(globalThis, { setTimeout: real })), /completed/);
    });

    it('gives odd tools names and schemas that the API takes', async () => {
      const rig = await started({ odd: odd() }, { rules: { deny: [`mcp__odd__${'long'.repeat(20)}`] } });
      const names = rig.bound().map(({ name }) => name);
      assert.equal(new Set(names.filter((name) => /^mcp__odd__[\w-]{1,54}$/.test(name))).size, 14);
      const renamed = names.filter((name) => /__(a_b|__)/.test(name));
      const reached = await Promise.all(renamed.map((name) => rig.call(name)));
      assert.deepEqual(reached.sort(), ['a.b', 'a_b', '搜索', '查找']);
      assert.equal(await rig.call('mcp__odd__a_b'), 'a_b');
      await assert.rejects(rig.call(names.find((name) => name.includes('long'))), /forbids/);

      const { $defs, ...choice } = rig.tool('mcp__odd__choice').spec.input_schema;
      const properties = { kind: { anyOf: [{ const: 'x' }, { const: 'y' }] }, a: {}, b: {} };
      assert.deepEqual(choice, { type: 'object', properties, required: ['kind'] });
      const { description, input_schema } = rig.tool('mcp__odd__odd').spec;
      assert.ok(description.length < 2010 && description.isWellFormed());
      assert.deepEqual([input_schema.properties, input_schema.required], [{ ok: {} }, undefined]);
      assert.match(input_schema.description, /filter\[id\]/);

      assert.deepEqual(await rig.run(rig.tool('mcp__odd__choice'), {}), { text: '{"n":1}', isError: true });
      const [, file] = /Read or Grep (.*) for all/.exec(await rig.call('mcp__odd__flood'));
      assert.equal(readFileSync(file, 'utf8').length, 100_000);
    });

    it('shares one process, cancels a call, sees new tools, and starts it again after a crash', async () => {
      const mark = randomUUID();
      const rig = await started({ odd: odd(mark) }, { rules: { allow: ['mcp__odd__*'] } });
      const pid = await rig.call('mcp__odd__pid');
      await assert.rejects(rig.call('mcp__odd__hang', {}, AbortSignal.timeout(300)));
      assert.equal(await rig.call('mcp__odd__cancelled'), '1');
      await rig.call('mcp__odd__grow');
      await until(() => rig.tool('mcp__odd__grown'));
      await rig.servers.tools(WAIT_MS);
      assert.equal(await rig.call('mcp__odd__pid'), pid);

      await assert.rejects(rig.call('mcp__odd__crash'), /Out of cheese/);
      assert.deepEqual([rig.states(), processesOf({ words: [mark] })], [['odd failed'], []]);
      const [again, other] = await Promise.all([rig.call('mcp__odd__pid'), rig.call('mcp__odd__pid')]);
      assert.deepEqual([again === pid, again === other, rig.asked.length], [false, true, 1]);
      await rig.servers.close();
      await assertAllEnd({ words: [mark] });
    });

    it('leaves no process when the host is killed', async () => {
      const [folder, mark] = [scratch(), randomUUID()];
      put(folder, fileOf({ odd: odd(mark) }));
      const options = JSON.stringify({ folders: [folder], storageDir: scratchStorage() });
      const host = spawn(process.execPath, ['--import=tsx', 'test/rig/doomed-mcp.js', options], { cwd: ROOT });
      await once(host.stdout, 'data');
      const running = processesOf({ words: [mark] });
      host.stdin.write('\n');
      assert.deepEqual(await once(host, 'exit'), [null, 'SIGKILL']);
      assert.equal(running.length, 2);
      await assertAllEnd({ words: [mark] });
    });
  });

  describe('permissions', () => {
    it('asks for each call, from a worktree too, until Always saves the rule of that tool', async () => {
      const { url } = await listen();
      const copy = { origin: { root: scratch() }, worktree: { root: scratch() } };
      const answer = ({ action }) => ({ allowed: true, always: action.input?.includes('always') });
      const rig = await started(
        { web: { url } },
        { answer, post: { copy }, settings: { permissionMode: 'acceptEdits' } },
      );
      for (const message of ['once', 'always', 'free']) await rig.call('mcp__web__echo', { message });
      await rig.call('mcp__web__get-sum', { a: 1, b: 2 });
      assert.deepEqual(
        rig.askedOf('mcp').map(({ action }) => [action.server, action.tool, JSON.parse(action.input).message]),
        [
          ['web', 'echo', 'once'],
          ['web', 'echo', 'always'],
          ['web', 'get-sum', undefined],
        ],
      );
      assert.deepEqual(rig.options.rules.allow, ['mcp__web__echo']);
      rig.options.settings.permissionMode = 'readOnly';
      await assert.rejects(rig.call('mcp__web__echo', { message: 'a' }), /read-only mode/);
    });

    it('refuses a sender from a chat app, whatever the rules', async () => {
      const { approve } = openDesk({ rules: { allow: ['mcp__web'] }, post: { audience: { role: 'sender' } } });
      assert.equal((await approve({ kind: 'mcp', server: 'web', tool: 'echo', input: '{}' })).allowed, false);
    });

    it("lists, describes and calls late tools through UseMcpTool, under the real tool's rules", async () => {
      const { url } = await listen();
      const rig = open(fileOf({ web: { url } }), { rules: { allow: ['mcp__web'], deny: ['mcp__web__get-env'] } });
      const use = async (input) => (await rig.run(useMcpTool.bind({ tools: rig.bound }), input)).text;
      assert.match(await use({}), /No MCP tools/);
      const tools = await rig.servers.tools(WAIT_MS);
      assert.match(await use({}), /^mcp__web__echo: Echoes.*\nmcp__web__get-/);
      assert.deepEqual(JSON.parse(await use({ name: 'mcp__web__echo' })).input_schema.required, ['message']);
      assert.equal(await use({ name: 'mcp__web__echo', input: { message: 'hi' } }), 'Echo: hi');
      await assert.rejects(use({ name: 'mcp__web__get-env', input: {} }), /mcp__web__get-env .* forbids/);
      await assert.rejects(use({ name: 'echo', input: {} }), /no MCP tool called "echo"/);
      assert.match(mcpNote(tools), /UseMcpTool: mcp__web__echo, /);
      assert.match(mcpNote(Array(1000).fill(tools[0])), /^.{0,2100} and \d+ more\.$/);
    });
  });
});
