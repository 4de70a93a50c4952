// A scripted session on a small sample project, for `npm run demo` and the main UI test. No model is involved.
import { parts } from '../rig/script.js';
import { call } from '../stand-in/index.js';

export const FILES = {
  'README.md': '# Basket\n\nA sample project for the Offshoot demo. The replies in the chat are scripted.\n',
  'package.json': '{\n  "name": "basket",\n  "type": "module"\n}\n',
  'src/basket.js': `export function subtotal(items) {
  let cents = 0;
  for (const item of items) {
    cents += item.price;
  }
  return cents;
}

export function total(items, taxRate) {
  return Math.round(subtotal(items) * (1 + taxRate));
}
`,
  'src/format.js': `export function formatPrice(cents) {
  return '$' + cents / 100;
}
`,
};

export const PROMPT = 'The subtotal ignores quantities, and prices print as $4.5. Fix both.';

const TEST = `import assert from 'node:assert/strict';
import test from 'node:test';
import { subtotal } from '../src/basket.js';

test('counts quantities', () => {
  assert.equal(subtotal([{ price: 250, quantity: 3 }]), 750);
});
`;

const paced = (reply) => ({ ...reply, chunkDelayMs: 60 });
const edit = (file_path, old_string, new_string) => call('Edit', { file_path, old_string, new_string });

const session = parts({
  'Make subtotal() count': [
    paced({ thinking: 'Reading the function first.', calls: [call('Read', { file_path: 'src/basket.js' })] }),
    paced({
      thinking: 'Multiplying by the quantity, and adding a test.',
      calls: [
        edit('src/basket.js', 'item.price;', 'item.price * (item.quantity ?? 1);'),
        call('Write', { file_path: 'test/basket.test.js', content: TEST }),
        call('Bash', { command: 'node --test' }),
      ],
    }),
    ({ results }) =>
      paced({
        text: `\`src/basket.js:4\` now multiplies by the quantity. The new test ${results[2].isError ? 'was not seen to pass' : 'passes'}.`,
      }),
  ],
  'Make formatPrice() show': [
    paced({ thinking: 'Reading the function first.', calls: [call('Read', { file_path: 'src/format.js' })] }),
    paced({ calls: [edit('src/format.js', 'cents / 100;', '(cents / 100).toFixed(2);')] }),
    paced({ text: '`src/format.js:2` now always shows two decimals.' }),
  ],
  '': [
    paced({
      thinking: 'Finding both functions.',
      calls: [call('Grep', { pattern: 'function (subtotal|formatPrice)' })],
    }),
    paced({
      thinking: 'They are in different files.',
      text: 'These are independent, so each gets a subagent.',
      calls: [
        call('Agent', {
          description: 'Count quantities',
          prompt: 'Make subtotal() count each item by its quantity. Add a test, and run it.',
        }),
        call('Agent', { description: 'Show two decimals', prompt: 'Make formatPrice() show two decimals.' }),
      ],
    }),
    paced({
      text: 'Both are **ready to review**. The main change is at `src/basket.js:4`:\n\n```js\nfor (const item of items) {\n  cents += item.price * (item.quantity ?? 1);\n}\n```',
    }),
  ],
});

export function script(request) {
  const opening = request.body.messages.length === 1 || request.results.length > 0;
  return opening && request.turn < 3
    ? session(request)
    : 'This demo is scripted, and its script has ended. Start a new chat to replay it.';
}
