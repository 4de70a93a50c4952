import * as z from 'zod';

/** A chat in some app. */
export const Address = z.object({ channel: z.string(), to: z.string(), isGroup: z.boolean() });
export type Address = z.infer<typeof Address>;

/** The bridge conversation that work is done for. Without one, it is done for the user at the editor. */
export const Audience = z.object({
  /** Only those with the same key share history, memory, runs and proposals. It is fit for a file name. */
  key: z.string(),
  /** An owner sees the working state. Any other sender, and any group, sees only what is committed. */
  role: z.enum(['owner', 'sender']),
  /** Where the message came from, and so where its results go. */
  via: Address,
  /** Who sent it, as `channel:userId`, and so who pays for it. */
  identity: z.string(),
});
export type Audience = z.infer<typeof Audience>;
