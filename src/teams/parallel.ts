import type { SubagentTask } from '../context-engine/task.ts';
import { shortfallOf } from './crew.ts';
import { synthesize } from './synthesize.ts';
import type { Job } from './teams.ts';

/** Fans the tasks out and merges their reports. It completes if any of them does. */
export function parallel(tasks: SubagentTask[]): Job {
  return {
    kind: 'parallel',
    title: `${tasks.length} in parallel`,
    size: tasks.length + 1,
    async work(crew) {
      const results = await Promise.all(tasks.map((task) => crew.spawn(task)));
      const short = results.filter(({ status }) => status !== 'completed');
      return {
        status: short.length < results.length ? 'completed' : shortfallOf(short),
        headline: short.length > 0 ? `${short.length} of ${results.length} did not complete.` : undefined,
        output: await synthesize((task) => crew.spawn(task), results),
      };
    },
  };
}
