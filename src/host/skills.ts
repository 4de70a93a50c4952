import type { InputEvent } from '../agent/events.ts';
import { Refusal } from '../agent/refusal.ts';
import type { CallContext } from '../agent/tool.ts';
import { expandSkill, findSkill, type Skill, type SkillTarget } from '../context-engine/skills/index.ts';
import type { Guidance } from '../guidance/guidance.ts';
import { agentTool, type Delegation } from '../subagents/agent-tool.ts';
import { splitSlash } from '../teams/slash.ts';
import { runGuarded } from '../tools/bash.ts';
import type { ShellPlace } from '../tools/place.ts';

const INLINE_TIMEOUT_MS = 120_000;

/** A skill's prompt. Its inline commands are approved and sandboxed like any of the main agent's. */
function promptOf(
  guidance: Guidance,
  place: ShellPlace,
  skill: Skill,
  args: string,
  signal: AbortSignal,
): Promise<string> {
  return expandSkill(skill, args, {
    mayRead: guidance.mayRead(signal),
    async runShell(command) {
      const { output, fault } = await runGuarded(place, { command, timeoutMs: INLINE_TIMEOUT_MS }, { signal });
      if (fault) throw new Refusal(`A command of /${skill.name} failed. ${fault}\n${output.slice(-500)}`.trim());
      return output.trimEnd();
    },
  });
}

/** A message, with what the skill that it starts with comes to. Any other is left as it is. */
export async function withSkill(input: InputEvent, target: SkillTarget, context: CallContext): Promise<InputEvent> {
  const { name, rest: args } = splitSlash(input.text);
  const skill = findSkill(await target.skills(), name);
  if (!skill || skill.hiddenFromUser) return input;
  const lead = skill.fork
    ? 'A subagent has carried this skill out. Tell the user what came of it.'
    : 'The user has loaded this skill. Follow it.';
  const text = `${lead}\n\n${await target.expand(skill, args, context)}`;
  context.signal.throwIfAborted();
  return { ...input, attachments: [{ label: `/${skill.name}`, text }, ...(input.attachments ?? [])] };
}

export function skillTarget(delegation: Delegation, place: ShellPlace, signal: AbortSignal): SkillTarget {
  const { guidance, platform } = delegation.supervisor.parts;
  return {
    skills: () => guidance.skills(),
    mayRead: guidance.mayRead(signal),
    encodingOf: platform.store.encodingOf,
    async expand(skill, args, context) {
      const prompt = await promptOf(guidance, place, skill, args, signal);
      if (!skill.fork) return prompt;
      const brief = { description: skill.name, prompt, subagent_type: skill.fork.agent };
      return (await agentTool.bind(delegation).run(brief, context)).text;
    },
  };
}
