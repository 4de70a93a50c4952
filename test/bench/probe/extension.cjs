// Lets the soak call Offshoot's API and weigh the extension host, from outside it.
const { createConnection } = require('node:net');
const { createInterface } = require('node:readline');
const { setTimeout: sleep } = require('node:timers/promises');
const v8 = require('node:v8');
const { runInNewContext } = require('node:vm');
const vscode = require('vscode');

exports.activate = async () => {
  const api = await vscode.extensions.getExtension('offshoot.offshoot').activate();
  v8.setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const methods = {
    ...api,
    command: vscode.commands.executeCommand,
    heapSnapshot: v8.writeHeapSnapshot,
    async weigh() {
      // What a finalizer lets go is collected only by the next pass.
      for (let pass = 0; pass < 3; pass++) await sleep(100).then(() => collect());
      return { pid: process.pid, ...process.memoryUsage() };
    },
  };
  const socket = createConnection(Number(process.env.SOAK_PORT), '127.0.0.1');
  createInterface(socket).on('line', async (line) => {
    const [name, ...args] = JSON.parse(line);
    const answer = await Promise.resolve(methods[name](...args)).then(
      (value) => ({ value }),
      (error) => ({ error: error.stack }),
    );
    socket.write(`${JSON.stringify(answer)}\n`);
  });
};
