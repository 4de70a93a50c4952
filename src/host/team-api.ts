import * as z from 'zod';
import { Status } from '../agent/events.ts';
import { type SubagentResult, SubagentTask } from '../context-engine/task.ts';
import { rootCaller } from '../runs/caller.ts';
import { handOver } from '../subagents/hand-over.ts';
import { BestOfOptions, bestOf } from '../teams/best-of.ts';
import { parallel } from '../teams/parallel.ts';
import { pipeline, retryPipeline } from '../teams/pipeline.ts';
import { synthesize } from '../teams/synthesize.ts';
import type { Job, TeamOptions, TeamResult } from '../teams/teams.ts';
import { generateAndVerify, VerifyOptions } from '../teams/verify.ts';
import { checked } from '../tools/define.ts';
import type { Host } from './host.ts';

/** These reject only if their input is not valid. Once a team has started, how it went is in its result. */
export interface TeamApi {
  /** One report that names its sources, and any that did not complete. */
  synthesize(results: SubagentResult[]): Promise<string>;
  parallel(tasks: SubagentTask[], options?: TeamOptions): Promise<TeamResult>;
  pipeline(stages: SubagentTask[], options?: TeamOptions): Promise<TeamResult>;
  retryPipeline(teamId: string, options?: TeamOptions): Promise<TeamResult>;
  generateAndVerify(task: SubagentTask, options?: TeamOptions & VerifyOptions): Promise<TeamResult>;
  bestOf(task: SubagentTask, options?: TeamOptions & BestOfOptions): Promise<TeamResult>;
}

const Tasks = z.array(SubagentTask).min(1);
const Options = SubagentTask.pick({ budget: true, signal: true });
const Sources = z.array(
  z.object({
    id: z.string(),
    status: Status,
    output: z.string(),
    title: z.string().optional(),
    files: z.array(z.string()).optional(),
  }),
);

export function createTeamApi(host: Host): TeamApi {
  const { ready, platform, supervisor, teams, ledger } = host;
  const run = async (job: () => Job, options: TeamOptions = {}): Promise<TeamResult> => {
    await ready;
    const result = await teams.start(job(), rootCaller(platform.settings()), checked(Options, options, 'options')).done;
    await handOver(host, result.members);
    return result;
  };
  const one = (task: SubagentTask): SubagentTask => checked(SubagentTask, task, 'task');
  return {
    async synthesize(results) {
      await ready;
      return synthesize(
        (task) => supervisor.spawn(task, rootCaller(platform.settings())),
        checked(Sources, results, 'results'),
      );
    },
    parallel: (tasks, options) => run(() => parallel(checked(Tasks, tasks, 'tasks')), options),
    pipeline: (stages, options) => run(() => pipeline(checked(Tasks, stages, 'stages')), options),
    retryPipeline: (teamId, options) => run(() => retryPipeline(ledger, teamId), options),
    generateAndVerify: (task, options = {}) =>
      run(() => generateAndVerify(one(task), checked(VerifyOptions, options, 'options')), options),
    bestOf: (task, options = {}) => run(() => bestOf(one(task), checked(BestOfOptions, options, 'options')), options),
  };
}
