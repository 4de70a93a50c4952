import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { gzipSync } from 'node:zlib';
import iconv from 'iconv-lite';
import { webFetch } from '../../src/tools/web-fetch.ts';
import { openDesk } from '../rig/desk.js';

const HTML = { 'content-type': 'text/html' };
const GUIDE = `<!doctype html><title>Guide</title><style>p{}</style><script>if (a<b) "<p>code</p>"</script>
<h2>Set up</h2><!-- <p>hidden --><p>Tom &amp; <a href="../next?a=1">Jerry</a></p><pre>a\n  b</pre>
<table><tr><th>Name<th>Size<tr><td>x<td>1</table>`;
const PAGES = {
  '/docs/a/guide': [200, HTML, GUIDE],
  '/plain': [200, { 'content-type': 'application/json' }, '{"a":"<b>"}'],
  '/header': [200, { 'content-type': 'text/plain; charset="GBK"' }, iconv.encode('你好', 'gbk')],
  '/meta': [200, HTML, iconv.encode('<meta charset=windows-1252><p>“café”', 'windows-1252')],
  '/bom': [200, { 'content-type': 'text/plain' }, Buffer.from('\ufeffcafé', 'utf16le')],
  '/packed': [200, { 'content-encoding': 'gzip' }, gzipSync('a'.repeat(20 * 2 ** 20))],
  '/long': [200, HTML, Array.from({ length: 40_000 }, (_, n) => `<div><p>Line <b>${n}</b>.</p></div>`).join('')],
  '/deep': [200, HTML, `<p>Top${'<div>'.repeat(20_000)}`],
  '/image': [200, { 'content-type': 'image/png' }, 'PNG'],
  '/gone': [404, HTML, '<p>Not here'],
  '/loop': [302, { location: '/loop' }],
};

describe('WebFetch', () => {
  let server, port, requests;
  const at = (path, host = '127.0.0.1') => `http://${host}:${port}${path}`;

  before(async () => {
    server = createServer((request, response) => {
      requests.push(`${request.headers.host.split(':')[0]}${request.url}`);
      const { pathname, searchParams } = new URL(request.url, 'http://any');
      if (pathname === '/slow') return response.write('a');
      const [status, headers, body] = PAGES[pathname] ?? [302, { location: searchParams.get('to') }];
      return response.writeHead(status, headers).end(body);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    port = server.address().port;
  });
  beforeEach(() => {
    requests = [];
  });
  after(() => server.close().closeAllConnections());

  /** Every name leads to the test's own server. */
  function open(options) {
    const desk = openDesk(options);
    const lookups = [];
    const lookup = async (host) => lookups.push(host) && [{ address: '127.0.0.1', family: 4 }];
    const tool = webFetch.bind({ outputDir: desk.outputDir, lookup });
    const fetch = (url, signal) => desk.run(tool, { url }, signal);
    const textAt = async (path) => (await fetch(at(path))).text.replace(/.*\n/, '');
    return { ...desk, lookups, fetch, textAt, hosts: () => desk.asked.map(({ action }) => action.host) };
  }
  const refusing = (host) => ({ answer: ({ action }) => ({ allowed: action.host !== host }) });
  const savedOf = (text) => readFileSync(/Read or Grep (.*) for all/.exec(text)[1], 'utf8');

  it('gives a page as text, in read-only mode too, and asks once for its host', async () => {
    const rig = open({ settings: { permissionMode: 'readOnly' } });
    assert.equal(
      await rig.textAt('/docs/a/guide'),
      `Guide\n\n## Set up\n\nTom & Jerry [${at('/docs/next?a=1')}]\n\na\n  b\n\nName | Size | \nx | 1 |`,
    );
    assert.equal(await rig.textAt('/plain'), '{"a":"<b>"}');
    assert.deepEqual(
      rig.asked.map(({ action }) => action.page.url),
      [at('/docs/a/guide')],
    );
    assert.equal((await rig.approve({ kind: 'host', host: '127.0.0.1' })).allowed, false);
  });

  it('takes the charset from a BOM, the header or the page', async () => {
    const { textAt } = open();
    assert.deepEqual(
      [await textAt('/header'), await textAt('/meta'), await textAt('/bom')],
      ['你好', '“café”', 'café'],
    );
  });

  it('saves a long page whole, converts it in slices, and stops at its limit', async () => {
    const { textAt } = open();
    let ticks = 0;
    const ticker = setInterval(() => ticks++, 1);
    const text = await textAt('/long').finally(() => clearInterval(ticker));
    assert.ok(text.length < 31_000 && ticks > 40, `${text.length} characters, ${ticks} ticks`);
    assert.equal(savedOf(text).match(/^Line \d+\.$/gm).length, 40_000);
    assert.match(
      savedOf(await textAt('/packed')).slice(3 * 2 ** 20),
      /^a{0,200}\n\[Only the first 3 MB were read\.\]$/,
    );
    assert.match(await textAt('/deep'), /^Top/);
  });

  it('says what is wrong with a URL or an answer', async () => {
    const { fetch, asked } = open();
    for (const url of ['file:///a', 'docs.test/a', 'data:,a']) await assert.rejects(fetch(url), /not a whole http/);
    await assert.rejects(fetch(at('/plain', 'me:pw@127.0.0.1')), /user name or password/);
    assert.deepEqual([asked, requests], [[], []]);
    await assert.rejects(fetch(at('/?to=file:///a')), /redirects to a URL that is not/);
    await assert.rejects(fetch(at('/loop')), /more than 10 times/);
    await assert.rejects(fetch(at('/image')), /not text.*image\/png/);
    const gone = await fetch(at('/gone'));
    assert.match(`${gone.isError} ${gone.text}`, /^true \[HTTP 404.*\nNot here$/);
  });

  it('ends a slow page when stopped, or at its time limit', async () => {
    const { fetch } = open();
    await assert.rejects(fetch(at('/slow'), AbortSignal.timeout(100)), /aborted/);
    const real = setTimeout;
    globalThis.setTimeout = (act, ms, ...rest) => real(act, ms === 30_000 ? 100 : ms, ...rest);
    const slow = fetch(at('/slow')).finally(() => Object.assign(globalThis, { setTimeout: real }));
    await assert.rejects(slow, /more than 30 s/);
  });

  it('asks again before it follows a redirect to another host, or looks that up', async () => {
    const rig = open(refusing('other.test'));
    assert.match((await rig.fetch(at(`/?to=${at('/plain', 'localhost')}`))).text, /localhost.*\n\{"a"/);
    await assert.rejects(rig.fetch(at(`/?to=${at('/plain', 'other.test')}`)), /declined/);
    assert.deepEqual([rig.hosts(), rig.lookups], [['127.0.0.1', 'localhost', 'other.test'], ['localhost']]);
    assert.equal(requests.length, 3);
  });

  for (const allow of [[], ['WebFetch'], ['WebFetch(domain:docs.test)']]) {
    it(`asks about the private address of a public name, with the rules [${allow}]`, async () => {
      const rig = open({ ...refusing('127.0.0.1'), rules: { allow } });
      await assert.rejects(rig.fetch(at('/plain', 'docs.test')), /declined/);
      assert.deepEqual([rig.hosts(), requests], [[...(allow.length ? [] : ['docs.test']), '127.0.0.1'], []]);
    });
  }

  it('connects to the address that was allowed, with no second lookup', async () => {
    const rig = open({ answer: () => ({ allowed: true, always: true }) });
    await rig.fetch(at('/?to=/plain', 'docs.test'));
    assert.deepEqual([rig.lookups, requests], [['docs.test'], ['docs.test/?to=/plain', 'docs.test/plain']]);
    assert.deepEqual(rig.options.rules.allow, ['WebFetch(domain:docs.test)', 'WebFetch(domain:127.0.0.1)']);
  });

  it('opens no host to commands, by a bare rule or by a yes, and obeys a denial', async () => {
    const rig = open({ rules: { allow: ['WebFetch'], deny: ['WebFetch(domain:*.bad.test)'] } });
    await rig.fetch(at('/plain', 'localhost'));
    for (const host of ['docs.test', 'localhost']) await rig.approve({ kind: 'host', host });
    assert.deepEqual(rig.hosts(), ['localhost', 'docs.test', 'localhost']);
    await assert.rejects(rig.fetch(at('/plain', 'a.bad.test')), /forbids/);
  });
});
