import * as z from 'zod';
import { Refusal } from '../agent/refusal.ts';

/** That of every stored format. */
export const VERSION = 1;

const Versioned = z.object({ version: z.number() });

/** Refuses a file whose header says that this code may not understand it. */
export function checkVersion(file: string, header: unknown): void {
  if ((Versioned.safeParse(header).data?.version ?? VERSION) > VERSION)
    throw new Refusal(`${file} was written by a newer Offshoot and is left untouched. Update the extension.`);
}
