import * as z from 'zod';
import type { Approvals } from '../session/approvals.ts';
import { defineTool } from '../tools/define.ts';

const Question = z.object({
  question: z.string().min(1).max(2000),
  options: z
    .array(z.object({ label: z.string().min(1).max(200), description: z.string().max(1000).optional() }))
    .max(8)
    .optional(),
  multiSelect: z.boolean().optional(),
});

export const askUser = defineTool({
  name: 'AskUserQuestion',
  effect: 'write',
  description: 'Ask the user to decide what only they can, and wait for the answer.',
  input: z.object({ questions: z.array(Question).min(1).max(4) }),
  async run({ questions }, approvals: Approvals, { signal }) {
    const answers: string[] = [];
    for (const { question: text, options = [], multiSelect: multiple } of questions) {
      const verdict = await approvals.ask({ action: { kind: 'question', text, options, multiple } }, signal);
      signal.throwIfAborted();
      answers.push(
        `${text}\n${verdict.allowed && verdict.said ? `Answer: ${verdict.said}` : 'The user gave no answer.'}`,
      );
    }
    return { text: answers.join('\n\n') };
  },
});
