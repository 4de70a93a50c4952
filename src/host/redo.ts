import { Refusal } from '../agent/refusal.ts';
import { titleOf } from '../context-engine/index.ts';
import { patchOf } from '../proposals/patch.ts';
import { pendingOf } from '../proposals/proposals.ts';
import { userRights } from '../runs/rights.ts';
import { isActive } from '../runs/run.ts';
import type { Launch } from '../subagents/supervisor.ts';
import { quoted } from '../teams/crew.ts';
import { userCaller } from './chat.ts';
import type { Host } from './host.ts';

/** Has a new subagent make a proposal's change again on the user's present files. The old one stays until it has. */
export async function redoOnLatest(host: Host, id: string): Promise<Launch> {
  const { proposals, transcripts, supervisor, ledger } = host;
  const found = pendingOf(await proposals.refreshed(id));
  const { run, proposal } = found;
  const patch = await patchOf(host.rulebook, found);
  const title = titleOf(`Redo: ${run.title}`);
  if (ledger.open().some((other) => other.title === title && isActive(other)))
    throw new Refusal('It is already being redone.');
  const asked = transcripts
    .get(id)
    .replay()
    .flatMap((event) => (event.type === 'input' && event.from === 'user' ? event.text : []));
  const task = [
    "The diff below was made for the task below, but the user has since changed the same code. Make the same change on the files as they are now, keeping all of the user's work. Do only what the diff does: the rest of the task is settled.",
    quoted('task', asked.join('\n\n')),
    quoted('diff', patch),
  ].join('\n\n');
  const { agent, model, budget, rights, folder } = run;
  const launch = supervisor.start(
    {
      title,
      task,
      agent,
      model,
      budget,
      tools: [...rights.tools, ...(rights.memory ? ['Memory'] : []), ...(rights.mcp ? ['mcp__*'] : [])],
      workingDirectory: folder,
    },
    { ...userCaller(host), rights: { ...userRights(host.platform.settings()), mcp: rights.mcp } },
  );
  const done = launch.done.then(async (result) => {
    // A file that the new one lacks, such as an image that no diff can show, keeps the old one open.
    const redone = new Set(result.files);
    if (result.status === 'completed' && proposal.files.every(({ path }) => redone.has(path)))
      await proposals.supersede(id, proposal.head);
    return result;
  });
  return { id: launch.id, done };
}
