// A host that makes one accept or undo, and is killed just before its nth write to the disk or start of git.
import childProcess from 'node:child_process';
import fs from 'node:fs';
import { createHost } from '../../src/host/host.ts';
import { diskPlatform } from './platform.js';

const { id, operation, killAt, ...options } = JSON.parse(process.argv[2]);
const STEPS = [
  [fs, ['writeFileSync', 'appendFileSync', 'renameSync', 'rmSync', 'symlinkSync', 'chmodSync']],
  [fs.promises, ['rename', 'rm', 'rmdir']],
  [childProcess, ['spawn']],
];
const OPERATIONS = {
  all: ({ accepts }) => accepts.accept(id),
  hunk: async ({ decisions }) => decisions.acceptHunk((await decisions.hunks(id, 'a.txt'))[0]),
  undo: ({ accepts }) => accepts.undo(id),
};

async function main() {
  const host = createHost(diskPlatform(options));
  await host.ready;
  let count = 0;
  for (const [module, names] of STEPS) {
    for (const name of names) {
      const original = module[name];
      module[name] = (...args) => {
        // Until the receipt is written, it only reads.
        const hasBegun = count > 0 || String(args[0]).includes('.receipt');
        if (hasBegun && ++count === killAt) process.kill(process.pid, 'SIGKILL');
        return original(...args);
      };
    }
  }
  await OPERATIONS[operation](host);
  await host.close();
}

void main();
