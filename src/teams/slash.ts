import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import type { Agents } from '../context-engine/agents.ts';
import type { SubagentTask } from '../context-engine/task.ts';
import { checked } from '../tools/define.ts';
import { BestOfOptions, bestOf } from './best-of.ts';
import { parallel } from './parallel.ts';
import { pipeline } from './pipeline.ts';
import type { Job } from './teams.ts';
import { generateAndVerify } from './verify.ts';

interface TeamCommand {
  name: 'parallel' | 'pipeline' | 'verify' | 'best-of';
  usage: string;
  summary: string;
}

export const teamCommands = (): TeamCommand[] => [
  { name: 'parallel', usage: t('/parallel task ;; task'), summary: t('Run at once, and merge the reports') },
  { name: 'pipeline', usage: t('/pipeline task ;; task'), summary: t('Run in order, each on the files of the last') },
  { name: 'verify', usage: t('/verify task'), summary: t('Do it, and have a second agent check it') },
  { name: 'best-of', usage: t('/best-of 3 task'), summary: t('Try several times, and have the results judged') },
];

/** The name is empty for a message that starts with no slash. */
export function splitSlash(text: string): { name: string; rest: string } {
  const [, name = '', rest = ''] = /^\s*\/(\S+)\s*(.*)$/s.exec(text) ?? [];
  return { name, rest };
}

/** The team that a chat message asks for; nothing if it is an ordinary message. */
export function parseSlash(text: string, agents: Agents): Job | undefined {
  const { name, rest } = splitSlash(text);
  const command = teamCommands().find((known) => known.name === name.toLowerCase());
  if (!command) return undefined;
  const taskOf = (part: string): SubagentTask => {
    const [, mention = '', after = ''] = /^@(\S+)\s+(.+)$/s.exec(part.trim()) ?? [];
    // Anything else after an @ is part of the task, such as the name of a package.
    const agent = agents.find(mention)?.name;
    if (part.trim() === '') throw new Refusal(t('Say what to do: {0}', command.usage));
    return agent ? { agent, task: after } : { task: part.trim() };
  };
  const tasks = (): SubagentTask[] => {
    const parts = rest.split(rest.includes(';;') ? ';;' : '\n').filter((part) => part.trim() !== '');
    if (parts.length < 2)
      throw new Refusal(t('Give at least two tasks, one on each line or like this: {0}', command.usage));
    return parts.map((part) => taskOf(part.replace(/^\s*(?:[-*]|\d+[.)])\s+/, '')));
  };
  switch (command.name) {
    case 'parallel':
      return parallel(tasks());
    case 'pipeline':
      return pipeline(tasks());
    case 'verify':
      return generateAndVerify(taskOf(rest), {});
    case 'best-of': {
      const [, count, task = rest] = /^\s*(\d+)(?:\s|$)(.*)$/s.exec(rest) ?? [];
      return bestOf(taskOf(task), checked(BestOfOptions, { attempts: count ? Number(count) : undefined }, 'command'));
    }
  }
}
