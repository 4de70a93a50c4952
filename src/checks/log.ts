import { open } from 'node:fs/promises';
import { stripVTControlCharacters } from 'node:util';

const TAIL_BYTES = 12_000;

/** The end of a check's log, which is where test runners sum up. */
export async function tailOf(log: string): Promise<string> {
  const file = await open(log);
  try {
    const { size } = await file.stat();
    const position = Math.max(size - TAIL_BYTES, 0);
    const { buffer, bytesRead } = await file.read({ buffer: Buffer.alloc(TAIL_BYTES), position });
    return stripVTControlCharacters(buffer.toString('utf8', 0, bytesRead)).trim();
  } finally {
    await file.close();
  }
}
