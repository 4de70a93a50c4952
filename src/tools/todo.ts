import * as z from 'zod';
import { defineTool } from './define.ts';

const Todo = z.object({ content: z.string().min(1).max(500), status: z.enum(['pending', 'in_progress', 'completed']) });
export type Todo = z.infer<typeof Todo>;

/** The list is the input of its last call, so it needs no store of its own. */
export const todoWrite = defineTool({
  name: 'TodoWrite',
  effect: 'delegate',
  description:
    'Show the user your to-do list, for work of three steps or more. Send the whole list whenever a step starts or ends.',
  input: z.object({ todos: z.array(Todo).max(100) }),
  run: async ({ todos }, _target: unknown) => ({
    text: `${todos.filter(({ status }) => status === 'completed').length} of ${todos.length} done.`,
  }),
});
