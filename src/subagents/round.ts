import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { estimateTokens } from '../agent/budget.ts';
import type { Ending, LoopEvent } from '../agent/events.ts';
import { sizeOf } from '../agent/history.ts';
import { permitFor, type Step } from '../agent/loop.ts';
import { Refusal } from '../agent/refusal.ts';
import { environmentFor } from '../runs/places.ts';
import { ORPHANED, STOPPED } from '../session/abort.ts';
import { equip, type Round, type Stores } from './equip.ts';
import type { Furnisher } from './furnisher.ts';
import type { HostServices } from './protocol.ts';
import { startWorker } from './worker-process.ts';
import type { Workers } from './workers.ts';
import { workplaceOf } from './workplace.ts';

/** Forking blocks the host, and would hold up the requests of a whole fan-out. */
const HEAD_START_MS = 25;
const ALWAYS_SHOWN_CHARS = 600;
/** How much of the remaining tokens the results of one reply may take. */
const MAX_BATCH_SHARE = 0.8;

export interface RoundServices extends Stores {
  furnisher: Furnisher;
  workers: Workers;
  /** Until then, the run's placement lacks its commits. */
  placed?: Promise<void>;
  onForked(pid: number | undefined): void;
}

/** Works until the agent ends. When this returns, its process is gone and nothing of it is still under way. */
export async function playRound(round: Round, parts: RoundServices): Promise<Ending> {
  const { platform, onForked } = parts;
  const { run, transcript, controller } = round;
  const { signal } = controller;
  const workplace = workplaceOf(run, parts, signal);
  const { site, gate, approve } = workplace;
  const env = await environmentFor(platform);
  const { localTools, hostTools, step } = await equip(round, parts, workplace);

  const underWay = new Set<Promise<unknown>>();
  const track = <T>(work: Promise<T>): Promise<T> => {
    const forget = (): boolean => underWay.delete(work);
    underWay.add(work);
    work.then(forget, forget);
    return work;
  };
  const nextStep = async (): Promise<Step> => {
    await round.seat.sit(signal);
    const next = await step(signal);
    if (next.kind === 'end') round.mailbox = round.mailbox?.length ? round.mailbox : undefined;
    return next;
  };
  // The model takes longer to answer than the worktree and the process take to come up, so it is asked first.
  let firstStep: Promise<Step> | undefined = track(nextStep());
  await Promise.race([sleep(HEAD_START_MS), firstStep.catch(() => {})]);
  const opened = track(Promise.resolve(parts.placed).then(workplace.open));

  const services: HostServices = {
    async step() {
      const pending = firstStep ?? track(nextStep());
      firstStep = undefined;
      const [next] = await Promise.all([pending, opened]);
      if (next.kind === 'calls') await track(workplace.prepare(next.calls));
      return next;
    },
    ...gate,
    openShell: (request) => track(gate.openShell(request)),
    approve: (action, call) => track(approve(action, call)),
    encodingOf: (path) => platform.store.encodingOf(join(run.folder, relative(site.cwd, path))),
    async call(name, input, callId) {
      const tool = hostTools.find((other) => other.name === name);
      if (!tool) throw new Refusal(`${name} is not available to you.`);
      return track(tool.run(input, { callId, signal, permit: permitFor(approve, { name, input }) }));
    },
  };
  try {
    const worker = startWorker({
      process: await parts.workers.take(env),
      assignment: {
        site,
        localTools,
        hostTools: hostTools.map(({ name, effect }) => ({ name, effect })),
      },
      services,
      emit: (event) => transcript.emit(affordable(event, round)),
      signal,
    });
    onForked(worker.pid);
    const ending = await worker.ended;
    if (signal.aborted && ending.status !== 'completed') return signal.reason;
    if (ending.interrupted) controller.abort(ORPHANED);
    return ending;
  } finally {
    controller.abort(STOPPED);
    await Promise.allSettled(underWay);
    await workplace.dispose();
    round.notices.push(...workplace.notices);
  }
}

/** Holds back a result that would leave no room to report, so that a wide batch of reads cannot end a run empty-handed. */
function affordable(event: LoopEvent, { account, transcript }: Round): LoopEvent {
  if (event.type !== 'tool_result' || event.text.length < ALWAYS_SHOWN_CHARS) return event;
  if (estimateTokens(transcript.history.newBytes + sizeOf(event.text)) <= account.tokensLeft * MAX_BATCH_SHARE)
    return event;
  const note = '[The rest is left out: it would use up your budget. Ask for less, or report what you have.]';
  return { ...event, text: `${event.text.slice(0, ALWAYS_SHOWN_CHARS / 2)}\n${note}` };
}
