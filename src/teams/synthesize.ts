import type { SubagentResult, SubagentTask } from '../context-engine/task.ts';
import { countOf, STATUS_LABELS } from '../session/labels.ts';
import { quoted } from './crew.ts';

export type Source = Pick<SubagentResult, 'id' | 'status' | 'output'> &
  Partial<Pick<SubagentResult, 'title' | 'files'>>;

/** What fits in the synthesizer's default budget, with room to answer. */
const MAX_INPUT_BYTES = 400_000;

const ROLE = `You merge the reports of agents that worked in parallel into one report for a busy reader.

Lead with the overall result. Group by subject rather than by agent, say each thing once, and put the most important first. After each point, cite its sources by number, like [1][3]. Keep paths, line numbers and figures exactly. Where reports disagree, show both sides rather than pick one. A report that did not complete is partial: say what is therefore unknown. Add nothing of your own, and no list of sources: one is appended for you.`;

function labelOf({ id, title }: Source, at: number): string {
  return `[${at + 1}] ${title || id}`;
}

function stateOf({ status, files = [] }: Source): string {
  const state = status === 'completed' ? 'completed' : `**${STATUS_LABELS[status].toLowerCase()}**`;
  return files.length > 0 ? `${state}, proposes ${countOf(files.length, 'file')}` : state;
}

/** Every result in full, one after another. */
export function sideBySide(results: Source[]): string {
  return results
    .map((result, at) => `### ${labelOf(result, at)} (${stateOf(result)})\n\n${result.output}`)
    .join('\n\n');
}

/**
 * One report from many. The list of sources and failures is written here, not by the model, and if the model
 * cannot do its part the results are given as they are.
 */
export async function synthesize(
  spawn: (task: SubagentTask) => Promise<SubagentResult>,
  results: Source[],
): Promise<string> {
  if (results.length === 0) return 'There are no results.';
  if (!results.some(({ status }) => status === 'completed')) return sideBySide(results);
  const share = shareOf(results.map(({ output }) => Buffer.byteLength(output)));
  const sources = results.map((result, at) => {
    const bytes = Buffer.from(result.output);
    const cut = bytes.length > share ? ', only its start was merged' : '';
    const why = result.status === 'completed' ? '' : `: ${result.output.split('\n').at(-1)?.slice(0, 300)}`;
    return {
      report: quoted('report', bytes.toString('utf8', 0, share), `${labelOf(result, at)} (${result.status}${cut})`),
      row: `- ${labelOf(result, at)} (run ${result.id}), ${stateOf(result)}${cut}${why}`,
    };
  });
  const task = `Merge these reports.\n\n${sources.map(({ report }) => report).join('\n\n')}`;
  const merged = await spawn({ title: 'Synthesis', task, systemPrompt: ROLE, tools: [] });
  const body =
    merged.status === 'completed'
      ? merged.output
      : `The results could not be merged. ${merged.output.split('\n').at(-1)}\n\n${sideBySide(results)}`;
  return `${body}\n\n**Sources**\n${sources.map(({ row }) => row).join('\n')}`;
}

/** The most that any one report may take. Short ones leave their share to the long ones. */
function shareOf(sizes: number[]): number {
  let left = MAX_INPUT_BYTES;
  for (const [at, size] of sizes.toSorted((a, b) => a - b).entries()) {
    const share = Math.floor(left / (sizes.length - at));
    if (size > share) return share;
    left -= size;
  }
  return MAX_INPUT_BYTES;
}
