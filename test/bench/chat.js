// How a 5,000-message chat opens, streams and scrolls in the real editor, and how fast @ finds one of 50,000 files:
// node scripts/package.js && node test/bench/chat.js
import { appendFileSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { put, scratch } from '../rig/repository.js';
import { until } from '../rig/script.js';
import { openSidebar } from '../rig/sidebar.js';

const [MESSAGES, FILES, OPENINGS, SCROLLS] = [5000, 50_000, 3, 40];
const code = (lines) =>
  `\`\`\`js\n${'const total = items.reduce((sum, { cents }) => sum + cents, 0);\n'.repeat(lines)}\`\`\``;
const prose = (at) =>
  `## Part ${at}\n\nThe **total** in \`src/basket.js:4\` is rounded too early.\n\n- One\n- Two\n\n${code(4)}\n\n`;
const LONG_REPLY = `${Array.from({ length: 150 }, (_, at) => prose(at)).join('')}${code(500)}\n\nThat is all.`;

/** Four messages a turn: a question, a call, its result and the answer. */
function turn(at, name) {
  const id = `toolu_${at}`;
  const charged = { type: 'charged', charge: { tokens: 100, costUsd: 0.001 }, contextTokens: 100 * at };
  return [
    { type: 'turn_started', window: 'gone' },
    { type: 'input', from: 'user', text: `Question ${at}` },
    charged,
    { type: 'reply', blocks: [{ type: 'tool_use', id, name: 'Read', input: { file_path: 'src/basket.js' } }] },
    { type: 'tool_result', callId: id, text: 'A line of the file.\n'.repeat(30) },
    charged,
    { type: 'reply', blocks: [{ type: 'text', text: `${prose(at)}Answer ${at} of ${name}.` }] },
    { type: 'turn_ended', ending: { status: 'completed' } },
  ];
}

const folder = scratch();
const ui = await openSidebar({ folder, script: () => 'Hello.' });
const { page, chat } = ui;
/** Resolves to when the frame after the first that shows `text` is drawn. */
const shownAt = (selector, text) =>
  chat.evaluate(
    ([selector, text]) =>
      new Promise((resolve) => {
        const look = () =>
          [...document.querySelectorAll(selector)].slice(-3).some(({ textContent }) => textContent.includes(text))
            ? setTimeout(() => resolve(Date.now()))
            : requestAnimationFrame(look);
        look();
      }),
    [selector, text],
  );
/** Reports the window's tasks while `work` runs, the workbench's among them. CPU time holds on a busy machine too. */
async function watch(what, work) {
  const browser = page.context().browser();
  await browser.startTracing(page, { categories: ['disabled-by-default-devtools.timeline', 'devtools.timeline'] });
  await chat.evaluate(() => {
    window.most = 0;
    window.counting ??= setInterval(() => {
      window.most = Math.max(window.most, document.getElementsByTagName('*').length);
    }, 100);
  });
  await work();
  const { traceEvents } = JSON.parse(await browser.stopTracing());
  const threads = traceEvents.filter(({ args }) => args?.name === 'CrRendererMain').map(({ tid }) => tid);
  const tasks = traceEvents.filter(({ name, tid }) => name === 'RunTask' && threads.includes(tid));
  const longest = (key) => Math.round(tasks.reduce((most, task) => Math.max(most, task[key] ?? 0), 0) / 1000);
  console.log(
    `${what}: at most ${await chat.evaluate(() => window.most)} elements. The longest task took ${longest('dur')} ms,`,
    `and ${tasks.filter(({ dur }) => dur > 50_000).length} took over 50 ms. The most CPU time in one was ${longest('tdur')} ms.`,
  );
}

try {
  await ui.send('Hello');
  await chat.getByText('Hello.').waitFor();
  const stored = join(ui.profile, 'data/User/globalStorage');
  const storage = dirname(
    join(
      stored,
      readdirSync(stored, { recursive: true }).find((path) => path.endsWith('chats.jsonl')),
    ),
  );
  const [{ body }] = ui.model.requests;
  const opened = { type: 'opened', system: body.system[0].text, tools: body.tools };
  const last = MESSAGES / 4 - 1;
  const times = [];
  for (let copy = 0; copy < OPENINGS; copy++) {
    const id = `long${copy}`;
    const events = [opened, ...Array.from({ length: last + 1 }, (_, at) => turn(at, id)).flat()];
    put(storage, { [`transcripts/${id}.jsonl`]: events.map((event) => `${JSON.stringify(event)}\n`).join('') });
    appendFileSync(join(storage, 'chats.jsonl'), `${JSON.stringify({ id, at: Date.now(), title: id })}\n`);
    await ui.command('Open Earlier Chat');
    await page.locator('.quick-input-widget .monaco-list-row.focused', { hasText: id }).waitFor();
    const shown = shownAt('.row', `Answer ${last} of ${id}.`);
    const began = Date.now();
    await page.keyboard.press('Enter');
    times.push((await shown) - began);
  }
  console.log(`Opening ${MESSAGES} messages from disk, from the key to the paint: ${times.join(', ')} ms.`);

  ui.model.script = () => ({ text: LONG_REPLY, chunkDelayMs: 30 });
  await chat.getByLabel('Message').fill('Say it all');
  await watch(`Streaming ${LONG_REPLY.length} characters`, async () => {
    const ended = chat.evaluate(
      () =>
        new Promise((resolve) =>
          window.addEventListener(
            'message',
            ({ data }) => data.some(({ state }) => state?.running === false) && setTimeout(resolve, 300),
          ),
        ),
    );
    await page.keyboard.press('Enter');
    await ended;
  });
  await chat.getByText('That is all.').waitFor();

  const firstRow = () => chat.evaluate(() => document.querySelector('.row').dataset.at);
  await watch(`Scrolling back ${SCROLLS} times`, async () => {
    for (let count = 0; count < SCROLLS; count++) {
      const before = await firstRow();
      await chat.evaluate(() => document.querySelector('.log').scrollTo(0, 0));
      await until(async () => (await firstRow()) !== before);
    }
  });

  for (let at = 0; at < FILES; at++) {
    const inside = join(folder, `packages/part${Math.floor(at / 100)}/src`);
    if (at % 100 === 0) mkdirSync(inside, { recursive: true });
    writeFileSync(join(inside, `component-${at}.tsx`), '');
  }
  const found = [];
  for (const at of [49_999, 31_415, 27_182]) {
    const shown = shownAt('[role=option]:first-child', `component-${at}.tsx`);
    const began = Date.now();
    await chat.getByLabel('Message').fill(`@cmp${at}`);
    found.push((await shown) - began);
  }
  console.log(
    `Finding one of ${FILES} files: ${found[0]} ms with the listing, then ${found.slice(1).join(' and ')} ms.`,
  );
} finally {
  await ui.close();
}
