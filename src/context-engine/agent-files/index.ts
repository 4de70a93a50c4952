import { setImmediate } from 'node:timers/promises';
import { fold } from '../../files/store.ts';
import type { AgentDefinition } from '../definition.ts';
import { type EncodingOf, type PlainText, readPlainText } from '../plain-text.ts';
import { parseAgent } from './agent.ts';
import { type AgentFile, type AgentPlaces, findAgentFiles, findSources } from './discovery.ts';
import { type FrontMatter, readFrontMatter } from './front-matter.ts';
import { type AgentProblem, notLoaded, warning } from './problems.ts';

export type { AgentProblem };

const PARALLEL_READS = 16;

/** Agents come in order of precedence, one per name. A fault in a file is a problem, never a rejection. */
export async function loadAgentFiles(
  places: AgentPlaces,
  encodingOf: EncodingOf,
): Promise<{ agents: AgentDefinition[]; problems: AgentProblem[] }> {
  const listings = await Promise.all(findSources(places).map(findAgentFiles));
  const files = listings.flatMap((listing) => listing.files);
  const problems = listings.flatMap((listing) => listing.problems);
  const winners = new Map<string, { agent: AgentDefinition; file: AgentFile }>();
  const settled = new Set<string>();

  for await (const { file, content } of readAhead(files, encodingOf)) {
    if (settled.has(file.realPath)) continue;
    try {
      const { text, flaw } = await content;
      const parsed = parseAgent(text, file);
      // Documentation stays unsettled: through another link, in another dialect, it may be an agent.
      if (!parsed) continue;
      const key = fold(parsed.agent.name);
      const winner = winners.get(key);
      if (winner) {
        problems.push(duplicate(file, parsed.nameLine, winner));
      } else {
        winners.set(key, { agent: parsed.agent, file });
        if (flaw) problems.push({ file: file.path, line: 1, ...warning(flaw) });
        problems.push(...parsed.problems);
      }
    } catch (error) {
      problems.push(notLoaded(file.path, error));
    }
    settled.add(file.realPath);
  }
  return { agents: [...winners.values()].map((winner) => winner.agent), problems };
}

/** For other kinds of file. A fault is returned, because its class would not be recognised outside this bundle. */
export function tryFrontMatter(
  file: string,
  text: string,
  extraKeys: string[],
): FrontMatter | AgentProblem | undefined {
  try {
    return readFrontMatter(text, extraKeys);
  } catch (error) {
    return notLoaded(file, error);
  }
}

/** Reads in batches, but hands out one file per turn of the event loop, because parsing is synchronous. */
async function* readAhead(
  files: AgentFile[],
  encodingOf: EncodingOf,
): AsyncGenerator<{ file: AgentFile; content: Promise<PlainText> }> {
  for (let start = 0; start < files.length; start += PARALLEL_READS) {
    const batch = files
      .slice(start, start + PARALLEL_READS)
      .map((file) => ({ file, content: encodingOf(file.path).then((encoding) => readPlainText(file.path, encoding)) }));
    await Promise.allSettled(batch.map((read) => read.content));
    for (const read of batch) {
      await setImmediate();
      yield read;
    }
  }
}

/** Overriding an agent from a nearer directory is a feature; one name twice in a directory is a slip. */
function duplicate(loser: AgentFile, line: number, winner: { agent: AgentDefinition; file: AgentFile }): AgentProblem {
  return {
    file: loser.path,
    line,
    severity: loser.source === winner.file.source ? 'warning' : 'info',
    message: `The name "${winner.agent.name}" is taken by ${winner.file.path}, which is used instead. Rename one to use both.`,
  };
}
