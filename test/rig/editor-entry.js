// Runs inside the extension host. The two editors treat its console differently, so the report goes through files.
import { appendFileSync, writeFileSync } from 'node:fs';
import { format } from 'node:util';
import Mocha from 'mocha';
import Reporter from './reporter.cjs';

/** `specs` are functions that each import one file of tests. */
export async function runSpecs(specs, { log, counts, grep, timeoutMs }) {
  const print = (...args) => appendFileSync(log, `${format(...args)}\n`);
  Mocha.reporters.Base.consoleLog = print;
  const mocha = new Mocha({ reporter: Reporter, reporterOption: { counts }, timeout: timeoutMs, color: false });
  if (grep) mocha.grep(grep);
  mocha.suite.emit('pre-require', globalThis, undefined, mocha);
  try {
    for (const load of specs) await load();
  } catch (error) {
    print('%s', error.stack);
    writeFileSync(counts, JSON.stringify({ passed: 0, failed: 1 }));
    return;
  }
  await new Promise((resolve) => mocha.run(resolve));
}
