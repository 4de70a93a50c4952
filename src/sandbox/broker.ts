// The entry point of the process that holds sandbox-runtime, which blocks as it works, and the commands' proxies.
import { spawnSync } from 'node:child_process';
import { mkdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { messageOf, Refusal } from '../agent/refusal.ts';
import { launchFor } from './launch.ts';
import { findPrograms, type Programs } from './programs.ts';
import type { FromBroker, Launch, ToBroker } from './protocol.ts';
import { startProxy } from './proxy.ts';
import { setTripwires } from './tripwires.ts';

const PROBE_TIMEOUT_MS = 10_000;
/** Time for commands to die with their agents, so that the last look at the tripwires comes after them. */
const LINGER_MS = 300;

const NO_NAMESPACES =
  'It needs unprivileged user namespaces. On Ubuntu 24.04 and later, allow them with "sudo sysctl ' +
  'kernel.apparmor_restrict_unprivileged_userns=0"; a container must be started with the right to make them.';

const [, script = '', brokerDir = ''] = process.argv;
const releases = new Map<number, () => string[]>();
const questions = new Map<number, (allowed: boolean) => void>();
let lastQuestion = 0;

// A failed send means that the host is gone, which `disconnect` reports.
const send = (message: FromBroker): void => void process.send?.(message, () => {});

function askHost(id: number, host: string, port: number): Promise<boolean> {
  const question = ++lastQuestion;
  send({ type: 'ask', id, question, host, port });
  return new Promise((resolve) => questions.set(question, resolve));
}

async function prepare(
  programs: Programs,
  { id, confinement, substitutes }: ToBroker & { type: 'prepare' },
): Promise<Launch> {
  const folder = join(brokerDir, String(id));
  mkdirSync(folder);
  const proxy = await startProxy(folder, (host, port) => askHost(id, host, port));
  const close = (): void => {
    proxy.close();
    rmSync(folder, { recursive: true, force: true });
  };
  try {
    const launch = await launchFor(confinement, { programs, folder, substitutes, proxy: proxy.address });
    const endWatch = programs.platform === 'linux' ? setTripwires(confinement) : () => [];
    releases.set(id, () => {
      close();
      return endWatch();
    });
    return launch;
  } catch (error) {
    close();
    throw error;
  }
}

function release(id: number): string[] {
  const setAside = releases.get(id)?.() ?? [];
  releases.delete(id);
  return setAside;
}

/** Runs a command as any other would be run: only that shows whether this system allows it. */
async function probe(programs: Programs): Promise<void> {
  const scratchDir = join(brokerDir, 'probe');
  const none = { writable: [], unwritable: [], unreadable: [], readable: [], surroundings: [], gitConfigs: [] };
  const launch = await prepare(programs, {
    type: 'prepare',
    id: 0,
    confinement: { ...none, scratchDir },
    substitutes: [],
  });
  const { status, stderr, error } = spawnSync(programs.bash, ['-c', launch.script], {
    env: { PATH: process.env.PATH, OFFSHOOT_CWD: '/', OFFSHOOT_SCRIPT: 'true' },
    stdio: ['ignore', 'ignore', 'pipe'],
    timeout: PROBE_TIMEOUT_MS,
  });
  release(0);
  if (status === 0) return;
  const said = error?.message ?? stderr.toString().trim().slice(0, 300);
  throw new Refusal(
    `The sandbox did not start (${said}). ${programs.platform === 'linux' ? NO_NAMESPACES : ''}`.trim(),
  );
}

function serve(programs: Programs, message: ToBroker): void {
  if (message.type === 'verdict') {
    questions.get(message.question)?.(message.allowed);
    questions.delete(message.question);
  } else if (message.type === 'release') {
    send({ type: 'released', id: message.id, setAside: release(message.id) });
  } else {
    prepare(programs, message).then(
      (launch) => send({ type: 'prepared', id: message.id, launch }),
      (error) => send({ type: 'refused', id: message.id, reason: messageOf(error) }),
    );
  }
}

async function start(): Promise<void> {
  mkdirSync(brokerDir, { mode: 0o700 });
  process.on('exit', () => {
    for (const id of releases.keys()) release(id);
    rmSync(brokerDir, { recursive: true, force: true });
  });
  const programs = findPrograms(dirname(script));
  await probe(programs);
  process.on('message', (message: ToBroker) => serve(programs, message));
}

const leave = (): void => void setTimeout(() => process.exit(), releases.size > 0 ? LINGER_MS : 0);
process.on('disconnect', leave).on('SIGTERM', leave);
start().then(
  () => send({ type: 'ready' }),
  (error) => send({ type: 'unavailable', reason: messageOf(error) }),
);
