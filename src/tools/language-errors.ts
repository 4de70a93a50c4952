import type { History } from '../agent/history.ts';
import { callsOf } from '../agent/messages.ts';
import type { Tool } from '../agent/tool.ts';
import type { FileStore } from '../files/store.ts';
import { type Language, listProblems, type Problem, readable, type Sight } from './language.ts';

const EDITING_TOOLS = ['Edit', 'Write'];
const MAX_ERRORS = 20;
/** An error that comes this long after the last edit is not put down to it. */
const WATCH_MS = 5 * 60_000;

/** How things stood before a spell of edits. */
interface Watch {
  old: Problem[];
  /** Those that the agent has heard of, while they last. */
  told: Problem[];
  /** Where a file has another version now, the user has opened or changed it, and its errors are not the agent's. */
  versions: Map<string, number | undefined>;
  /** Written, and not yet waited for. */
  unsettled: Set<string>;
  editedAt: number;
}

/** A watch outlasts a turn, and ends with a rewind. */
const watches = new WeakMap<History, Watch>();

export interface EditErrors {
  /** Notes what was wrong before each write to `store`. */
  watching(store: FileStore): FileStore;
  /** Has the last edit of a reply report the errors that its edits caused. Any other tool is left as it is. */
  reporting(tool: Tool): Tool;
  /** The errors that have not yet been reported, in words for the agent. */
  take(): Promise<string | undefined>;
}

export function editErrors(language: Language, sight: Sight, history: History, signal: AbortSignal): EditErrors {
  const errors = (): Problem[] => language.problems().filter(({ severity }) => severity === 'error');
  const current = (): Watch | undefined => {
    const watch = watches.get(history);
    return watch && Date.now() - watch.editedAt < WATCH_MS ? watch : undefined;
  };

  const begin = (paths: string[]): Watch => {
    const versions = language.versions();
    const watch = current() ?? { old: errors(), told: [], versions, unsettled: new Set(), editedAt: Date.now() };
    watches.set(history, watch);
    for (const path of paths.filter((each) => versions.get(each) !== watch.versions.get(each)))
      watch.old = [...watch.old.filter((old) => old.path !== path), ...errors().filter((now) => now.path === path)];
    return watch;
  };

  const take = async (): Promise<string | undefined> => {
    const watch = current();
    if (!watch) return undefined;
    const written = [...watch.unsettled];
    watch.unsettled.clear();
    if (written.length > 0) await language.settle(written, signal);
    const versions = language.versions();
    const caused = without(errors(), watch.old).filter(({ path }) => versions.get(path) === watch.versions.get(path));
    const fresh = without(caused, watch.told);
    watch.told = caused;
    const shown = fresh.length > 0 ? await readable(sight, fresh) : [];
    return shown.length > 0
      ? `The editor reports new errors since your edits:\n${listProblems(sight.cwd, shown, MAX_ERRORS)}`
      : undefined;
  };

  const isLastEdit = (callId: string): boolean => {
    const reply = history.messages.findLast((message) => message.role === 'assistant');
    return callsOf(reply?.content ?? []).findLast(({ name }) => EDITING_TOOLS.includes(name))?.id === callId;
  };

  return {
    take,
    watching: (store) => ({
      ...store,
      async write(changes) {
        const paths = changes.map(({ path }) => path);
        const watch = begin(paths);
        if (!(await store.write(changes))) return false;
        const versions = language.versions();
        for (const path of paths) {
          watch.versions.set(path, versions.get(path));
          watch.unsettled.add(path);
        }
        watch.editedAt = Date.now();
        return true;
      },
    }),
    reporting: (tool) =>
      EDITING_TOOLS.includes(tool.name)
        ? {
            ...tool,
            async run(input, context) {
              const output = await tool.run(input, context);
              const report = isLastEdit(context.callId) && (await take());
              return report ? { ...output, text: `${output.text}\n${report}` } : output;
            },
          }
        : tool,
  };
}

/** An edit moves lines, so a problem is known by its file and its words. Of several alike, each cancels one. */
function without(problems: Problem[], known: Problem[]): Problem[] {
  const keyOf = ({ path, source, message }: Problem): string => `${path}\0${source}\0${message}`;
  const counts = new Map<string, number>();
  for (const key of known.map(keyOf)) counts.set(key, (counts.get(key) ?? 0) + 1);
  const placeOf = (problem: Problem): string => `${problem.line}\0${keyOf(problem)}`;
  const places = new Set(known.map(placeOf));
  const isLeft = (problem: Problem): boolean => {
    const count = counts.get(keyOf(problem)) ?? 0;
    counts.set(keyOf(problem), count - 1);
    return count <= 0;
  };
  // Those that have not moved are the likeliest to be the old ones.
  const unmoved = problems.filter((problem) => places.has(placeOf(problem)));
  return [...unmoved, ...problems.filter((problem) => !places.has(placeOf(problem)))].filter(isLeft);
}
