// The entry point of a subagent's process.
import type { Ending } from '../agent/events.ts';
import { runAgent } from '../agent/loop.ts';
import { messageOf } from '../agent/refusal.ts';
import type { Tool } from '../agent/tool.ts';
import { wideController } from '../agent/turns.ts';
import { diskStore } from '../files/store.ts';
import { agentEnvironment } from '../tools/environment.ts';
import { LOCAL_TOOLS } from '../tools/index.ts';
import type { Gate, Place } from '../tools/place.ts';
import type { Assignment, FromWorker, HostServices, ToWorker } from './protocol.ts';

const controller = wideController();
const asked = new Map<number, { resolve(value: unknown): void; reject(error: Error): void }>();
let lastId = 0;

function send(message: FromWorker): void {
  process.send?.(message);
}

function ask<Name extends keyof HostServices>(
  service: Name,
  ...args: Parameters<HostServices[Name]>
): ReturnType<HostServices[Name]> {
  return new Promise((resolve, reject) => {
    asked.set(++lastId, { resolve, reject });
    send({ type: 'ask', id: lastId, service, args });
  }) as ReturnType<HostServices[Name]>;
}

function work({ site, localTools, hostTools }: Assignment): Promise<Ending> {
  const store = diskStore((path) => ask('encodingOf', path));
  const gate: Gate = {
    withheld: (paths, use) => ask('withheld', paths, use),
    openShell: (request) => ask('openShell', request),
    closeShell: (id, failed) => ask('closeShell', id, failed),
  };
  const place: Place = { ...site, store, gate, env: agentEnvironment(process.env), seen: new Map() };
  const tools: Tool[] = [
    ...LOCAL_TOOLS.filter(({ name }) => localTools.includes(name)).map((tool) => tool.bind(place)),
    ...hostTools.map((tool): Tool => ({ ...tool, run: (input, { callId }) => ask('call', tool.name, input, callId) })),
  ];
  return runAgent({
    step: () => ask('step'),
    tools,
    approve: (action, call) => ask('approve', action, call),
    emit: (event) => send({ type: 'event', event }),
    signal: controller.signal,
  });
}

process.on('message', (message: ToWorker) => {
  if (message.type === 'start') {
    work(message).then(
      (ending) => send({ type: 'done', ending }),
      (error) => send({ type: 'done', ending: { status: 'failed', reason: messageOf(error) } }),
    );
  } else if (message.type === 'abort') {
    controller.abort();
  } else {
    const question = asked.get(message.id);
    asked.delete(message.id);
    if (message.error === undefined) question?.resolve(message.value);
    else question?.reject(new Error(message.error));
  }
});

// However the host ends, the channel closes. Commands then lose their lifeline and end too.
process.on('disconnect', () => {
  controller.abort();
  process.exit();
});
