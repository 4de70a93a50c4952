// A host in a process of its own. It sends one message, allows everything, and closes once all work has ended.
// It prints a name for each step that it takes, and the folder that its sandbox's processes have in their arguments.
// With `kill`, the `victim` dies `delayMs` after the `nth` step of the name `step`.
import childProcess from 'node:child_process';
import fs from 'node:fs';
import { basename } from 'node:path';
import { createApi } from '../../src/host/api.ts';
import { createHost } from '../../src/host/host.ts';
import { Ledger } from '../../src/runs/ledger.ts';
import { isActive } from '../../src/runs/run.ts';
import { Transcript } from '../../src/session/transcript.ts';
import { diskPlatform } from './platform.js';
import { until } from './script.js';

const { message, kill, ...options } = JSON.parse(process.argv[2]);
const print = (line) => fs.writeSync(1, `${line}\n`);
const workers = [];
let count = 0;

const VICTIMS = {
  host: () => process.kill(process.pid, 'SIGKILL'),
  // With its workers, copiers and git, as when a container is stopped.
  group: () => process.kill(-process.pid, 'SIGKILL'),
  async worker() {
    const living = () => workers.filter(({ connected }) => connected);
    while (living().length === 0) await new Promise((resolve) => setTimeout(resolve, 5).unref());
    living()[kill.choice % living().length].kill('SIGKILL');
  },
};

/** Makes each call of a method a step, once it has been made. */
function watch(owner, method, nameOf) {
  const original = owner[method];
  owner[method] = function (...args) {
    const result = original.apply(this, args);
    const step = nameOf(args, result);
    print(step);
    if (step === kill?.step && ++count === kill.nth) {
      if (kill.delayMs) setTimeout(VICTIMS[kill.victim], kill.delayMs);
      else VICTIMS[kill.victim]();
    }
    return result;
  };
}

const tools = new Map();
watch(Transcript.prototype, 'emit', ([{ type, blocks = [], callId }]) => {
  for (const { id, name } of blocks) tools.set(id, name);
  return callId ? `${type} ${tools.get(callId)}` : type;
});
watch(Ledger.prototype, 'record', ([{ type }]) => `run ${type}`);
watch(childProcess, 'spawn', ([program, args]) =>
  program === 'git' ? `git ${args.find((arg) => /^[a-z][a-z-]+$/.test(arg))}` : basename(program),
);
watch(childProcess, 'fork', ([script, args], child) => {
  const name = basename(script, '.cjs');
  if (name === 'worker') workers.push(child);
  if (name === 'sandbox') print(args[0]);
  return `fork ${name}`;
});
for (const method of ['rename', 'rm']) watch(fs.promises, method, () => method);

async function main() {
  const host = createHost(diskPlatform(options));
  host.approvals.listeners.add(({ id }) => host.approvals.answer(id, { allowed: true }));
  await createApi(host).chat(message);
  const isBusy = (run) => run.window === host.lease.id && (isActive(run) || host.checks.stateOf(run) === 'running');
  await until(() => !host.ledger.all().some(isBusy), 120_000);
  await host.close();
}

void main();
