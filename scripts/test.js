import { parseArgs } from 'node:util';
import { main, Problem } from './programs.js';
import { setUp } from './project.js';
import { LeftOut, STAGES } from './stages.js';

const USAGE = `Usage: npm test [${Object.keys(STAGES).join('|')}]... [-- --grep PATTERN]`;

/** One needs a key, and the other installs most of a gigabyte. */
const ON_REQUEST = ['live', 'qmd'];

function readArguments() {
  try {
    const { positionals, values } = parseArgs({ allowPositionals: true, options: { grep: { type: 'string' } } });
    const unknown = positionals.find((name) => !Object.hasOwn(STAGES, name));
    if (unknown) throw new Error(`There is no stage called "${unknown}".`);
    const wanted = (name) => (positionals.length > 0 ? positionals.includes(name) : !ON_REQUEST.includes(name));
    return { names: Object.keys(STAGES).filter(wanted), grep: values.grep };
  } catch (error) {
    throw new Problem(`${error.message}\n${USAGE}`);
  }
}

async function runStage(name, grep) {
  console.log(`\n== ${name}`);
  try {
    const { passed, failed } = await STAGES[name]({ grep });
    if (passed + failed === 0 && !grep) throw new Problem('No tests ran.');
    return { name, passed, failed, summary: `${passed} ok${failed > 0 ? `, ${failed} FAILED` : ''}` };
  } catch (error) {
    console.error(error instanceof Problem ? error.message : error);
    const leftOut = error instanceof LeftOut;
    const failed = leftOut && process.env.CI !== 'true' ? 0 : 1;
    const verdict = [failed && 'FAILED', leftOut && 'left out'].filter(Boolean).join(', ');
    return { name, passed: 0, failed, summary: `${verdict}: ${error.message.split('\n')[0]}` };
  }
}

await main(async () => {
  const { names, grep } = readArguments();
  await setUp();
  const results = [];
  for (const name of names) results.push(await runStage(name, grep));

  const tests = results.filter(({ name }) => name !== 'lint' && name !== 'types');
  if (grep && tests.every(({ passed, failed }) => passed + failed === 0)) {
    results.push({ name: '--grep', passed: 0, failed: 1, summary: `FAILED: no test matches ${grep}` });
  }
  const total = (field) => results.reduce((sum, result) => sum + result[field], 0);
  console.log(`\n${results.map(({ name, summary }) => `${name.padEnd(12)} ${summary}`).join('\n')}`);
  console.log(`\n${total('passed')} passed, ${total('failed')} failed`);
  process.exitCode = total('failed') > 0 ? 1 : 0;
});
