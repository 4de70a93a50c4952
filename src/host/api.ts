import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';
import type { Accepted } from '../changes/accept.ts';
import type { SubagentResult, SubagentTask } from '../context-engine/task.ts';
import type { MemoryHit } from '../memory/index.ts';
import { rootCaller } from '../runs/caller.ts';
import { resultOf } from '../runs/result.ts';
import { isActive } from '../runs/run.ts';
import { handOver } from '../subagents/hand-over.ts';
import { checked } from '../tools/define.ts';
import { submit } from './chat.ts';
import type { Host } from './host.ts';
import { createTeamApi, type TeamApi } from './team-api.ts';

/** What `activate` returns. Each call waits for loading to finish, and none shows a confirmation of its own. */
export interface OffshootApi extends TeamApi {
  /** As if typed in the sidebar. Resolves to the final reply; rejects with the reason if the turn fails. */
  chat(text: string): Promise<string>;
  /** Never rejects: a task that cannot be run gives a `failed` result. */
  spawnSubagent(task: SubagentTask): Promise<SubagentResult>;
  /** The ended runs of this workspace, oldest first. */
  listRuns(): Promise<SubagentResult[]>;
  /** All or nothing: with any conflict, `applied` is empty. */
  accept(runId: string, options?: { paths?: string[] }): Promise<Accepted>;
  /** Takes the run's last accept back, keeping what was typed since. All or nothing too. */
  undoAccept(runId: string): Promise<Accepted>;
  discard(runId: string): Promise<void>;
  /** Runs the check command on the present files with these proposals merged in. */
  runChecks(runIds: string[]): Promise<{ passed: boolean; logPath: string }>;
  /** Searches what that agent can: its own notes, and those that it has been granted. */
  searchMemory(agentId: string, query: string, options?: { limit?: number }): Promise<MemoryHit[]>;
  listAgents(): Promise<{ name: string; description: string; tools: string[] }[]>;
}

const SearchOptions = z.strictObject({ limit: z.number().optional() });
const AcceptOptions = z.strictObject({ paths: z.array(z.string()).optional() });

export function createApi(host: Host): OffshootApi {
  const { ready, platform, supervisor, ledger, proposals, accepts } = host;
  return {
    ...createTeamApi(host),
    async chat(text) {
      await ready;
      const turn = await submit(host, { text });
      if (!turn || turn.ending.status === 'failed') throw new Refusal(turn?.ending.reason ?? 'The window is closing.');
      return turn.reply;
    },
    async spawnSubagent(task) {
      // If loading failed, starting the run fails for the same reason, and that becomes its result.
      await ready.catch(() => {});
      const result = await supervisor.spawn(task, rootCaller(platform.settings()));
      await handOver(host, [result]);
      return result;
    },
    async listRuns() {
      await ready;
      ledger.catchUp();
      const ended = ledger.all().filter((run) => !isActive(run));
      await handOver(host, ended);
      return ended.map(resultOf);
    },
    async accept(runId, options = {}) {
      await ready;
      return accepts.accept(runId, checked(AcceptOptions, options, 'options').paths);
    },
    async undoAccept(runId) {
      await ready;
      return accepts.undo(runId);
    },
    async discard(runId) {
      await ready;
      await proposals.discard(runId);
    },
    async runChecks(runIds) {
      await ready;
      const { fault, log } = await host.checks.run(checked(z.array(z.string()), runIds, 'runIds'), { asked: true });
      return { passed: !fault, logPath: log };
    },
    async searchMemory(agentId, query, options = {}) {
      await ready;
      const { directory, own, granted } = host.memories.shelfNamed(checked(z.string(), agentId, 'agentId'));
      return host.memories.search(
        directory,
        [own, ...granted],
        checked(z.string(), query, 'query'),
        checked(SearchOptions, options, 'options'),
      );
    },
    async listAgents() {
      await ready;
      return host.agents.all().map(({ name, description, tools }) => ({ name, description, tools: [...tools] }));
    },
  };
}
