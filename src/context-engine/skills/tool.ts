import { resolve } from 'node:path';
import * as z from 'zod';
import { codeOf, messageOf, Refusal } from '../../agent/refusal.ts';
import type { CallContext } from '../../agent/tool.ts';
import { isInside } from '../../files/paths.ts';
import { destinationOf } from '../../permissions/path-patterns.ts';
import { defineTool } from '../../tools/define.ts';
import { MAX_OUTPUT_CHARS } from '../../tools/output.ts';
import type { MayRead } from '../instructions/reading.ts';
import { type EncodingOf, readPlainText } from '../plain-text.ts';
import { checkAccess } from './expand.ts';
import { findSkill, type Skill } from './skill.ts';

export interface SkillTarget {
  skills(): Promise<Skill[]>;
  /** Gives the skill's prompt or, for one that forks, its subagent's answer. */
  expand(skill: Skill, args: string, context: CallContext): Promise<string>;
  mayRead: MayRead;
  encodingOf: EncodingOf;
}

export const skillTool = defineTool({
  name: 'Skill',
  // A skill's inline commands may change files.
  effect: 'write',
  description:
    "Load a listed skill before a task that fits it. With `file`, read a text file in the skill's folder instead.",
  input: z.object({
    skill: z.string().min(1),
    args: z.string().optional(),
    file: z.string().optional(),
    offset: z.int().min(0).optional().describe('Characters of the file to skip'),
  }),
  async run({ skill: name, args = '', file, offset = 0 }, target: SkillTarget, context) {
    const skill = findSkill(await target.skills(), name);
    if (!skill) throw new Refusal(`There is no skill called "${name}".`);
    // A skill that the user has started may send the model to its other files.
    const path = file ? supportingFile(skill, file) : skill.realFile;
    if (skill.hiddenFromModel && path === skill.realFile)
      throw new Refusal(`Only the user can start this skill, by typing /${skill.name}.`);
    if (!file) return { text: await target.expand(skill, args, context) };

    await checkAccess(skill, path, target.mayRead);
    const { text } = await readPlainText(supportingFile(skill, path), await target.encodingOf(path)).catch((error) => {
      throw new Refusal(
        `${file} cannot be read. ${codeOf(error) === 'ENOENT' ? 'It does not exist.' : messageOf(error)}`,
      );
    });
    const end = offset + MAX_OUTPUT_CHARS;
    const more = end < text.length ? `\n[The file has ${text.length} characters. Pass offset=${end} for more.]` : '';
    return { text: text.slice(offset, end) + more || 'There is no text there.' };
  },
});

function supportingFile({ folder, name }: Skill, file: string): string {
  const written = resolve(folder, file);
  const path = isInside(folder, written) ? destinationOf(written) : undefined;
  if (!path || !isInside(folder, path)) throw new Refusal(`${file} is not inside the folder of the skill ${name}.`);
  return path;
}
