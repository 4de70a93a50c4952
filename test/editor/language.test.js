import assert from 'node:assert/strict';
import * as vscode from 'vscode';
import { useExtension } from '../rig/extension.js';
import { until } from '../rig/script.js';
import { call } from '../stand-in/index.js';

describe("the editor's language servers", () => {
  const rig = useExtension();
  const edit = (file, old_string, new_string) => call('Edit', { file_path: rig.name(file), old_string, new_string });
  const ask = (...calls) => {
    rig.calls(...calls);
    return rig.api.chat('Go');
  };
  /** From the end of the reply that made the calls to the request that holds their results. */
  const waitedMs = () => rig.model.requests.at(-1).at - rig.model.requests.at(-2).repliedAt;

  it('give definitions, references, and the errors that an edit caused', async () => {
    rig.put({
      'tsconfig.json': '{ "compilerOptions": { "lib": ["es5"], "types": [] } }',
      'price.ts': 'export const price = 1;\n',
      'main.ts': "import { price } from './price';\nconst old: string = 1;\nconst cents: number = price;\n",
    });
    const { uri } = await rig.open('main.ts');
    await until(() => vscode.languages.getDiagnostics(uri).some(({ code }) => code === 2322), 50_000);
    const main = { file_path: rig.name('main.ts'), line: 3, symbol: 'price' };
    assert.equal(
      await ask(call('LSP', { operation: 'definition', ...main })),
      `${rig.name('price.ts')}:1:export const price = 1;`,
    );
    assert.equal((await ask(call('LSP', { operation: 'references', ...main }))).split('\n').length, 3);
    assert.match(await ask(call('LSP', { operation: 'diagnostics', file_path: main.file_path })), /main\.ts:2:7 error/);

    const from = rig.model.requests.length;
    await ask(edit('main.ts', 'const old', '\nconst old'), edit('main.ts', '= price;', '= prize;'));
    // On a busy machine the server may miss the wait, and then the next request has it.
    await until(() => vscode.languages.getDiagnostics(uri).some(({ message }) => message.includes('prize')));
    await ask(call('Glob', { pattern: 'none' }));
    const told = rig.model.requests
      .slice(from)
      .flatMap(({ last, results }) => [last, ...results.map(({ text }) => text)]);
    const errors = told.join('\n').match(/main\.ts:\d+:\d+ error.{20}/g);
    assert.deepEqual(errors, ["main.ts:4:23 error: Cannot find name '"]);
  });

  it('are waited for only where one watches the file', async () => {
    rig.put({ 'closed.ts': 'one\n', 'open.css': 'a {\n  color: red;\n}\n' });
    await ask(edit('closed.ts', 'one', 'two'));
    assert.ok(waitedMs() < 1000, `${waitedMs()} ms`);
    await rig.open('open.css');
    await ask(edit('open.css', 'red', 'blue'));
    assert.ok(waitedMs() > 250, `${waitedMs()} ms`);
  });
});
