// How often the first hit is right: node --import tsx test/bench/retrieval.js FOLDER
//
// Each FOLDER/<set>.json is a list of corpora, and a question is asked of its own corpus alone:
//   [{ "notes": { "a.md": "text" }, "questions": [{ "query": "...", "answers": ["a.md"] }] }]
// If OFFSHOOT_QMD names qmd's program, its keyword search is measured too, which needs this to run on Node 22.
import { readdirSync, readFileSync, realpathSync } from 'node:fs';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import MiniSearch from 'minisearch';
import { stem } from 'porter2';
import { Notes } from '../../src/memory/index.ts';
import { FILLERS } from '../../src/memory/words.ts';
import { put, scratch } from '../rig/repository.js';

function offshoot({ directory }) {
  const notes = new Notes(directory);
  return { first: async (query) => (await notes.search(['set'], query))[0]?.path, close: () => notes.dispose() };
}

function minisearch({ notes }) {
  const bigrams = (run) => (run.length < 2 ? run : run.slice(1).map((character, at) => run[at] + character));
  const index = new MiniSearch({
    fields: ['text'],
    tokenize: (text) =>
      [...text.matchAll(/(\p{sc=Han}+)|[[\p{L}\p{N}]--\p{sc=Han}]+/gv)].flatMap(([word, han]) =>
        han ? bigrams([...han]) : word.toLowerCase(),
      ),
    processTerm: (term) => !FILLERS.has(term) && stem(term),
  });
  index.addAll(Object.entries(notes).map(([id, text]) => ({ id, text })));
  return { first: (query) => index.search(query)[0]?.id };
}

/** Through its library, which runs the same search as `qmd search` without a process for each question. */
async function qmd({ directory }) {
  const { createStore } = await import(
    pathToFileURL(join(realpathSync(process.env.OFFSHOOT_QMD), '../../dist/index.js'))
  );
  const collections = { set: { path: join(directory, 'set'), pattern: '**/*.md' } };
  const store = await createStore({ dbPath: join(directory, 'qmd.sqlite'), config: { collections } });
  await store.update();
  return {
    first: async (query) => (await store.searchLex(query, { limit: 1 }))[0]?.displayPath.slice('set/'.length),
    close: () => store.close(),
  };
}

const [folder] = process.argv.slice(2);
if (!folder) throw new Error('Name a folder of sets. The top of this file gives their format.');
const engines = [offshoot, minisearch, ...(process.env.OFFSHOOT_QMD ? [qmd] : [])];
const table = {};
for (const file of readdirSync(folder).filter((name) => name.endsWith('.json'))) {
  const corpora = JSON.parse(readFileSync(join(folder, file), 'utf8'));
  const right = new Map(engines.map((engine) => [engine, 0]));
  for (const { notes, questions } of corpora) {
    const directory = scratch();
    put(join(directory, 'set'), notes);
    for (const engine of engines) {
      const { first, close } = await engine({ directory, notes });
      for (const { query, answers } of questions) {
        if (answers.includes(await first(query))) right.set(engine, right.get(engine) + 1);
      }
      await close?.();
    }
  }
  const questions = corpora.flatMap((corpus) => corpus.questions).length;
  const percents = [...right].map(([{ name }, count]) => [name, Math.round((1000 * count) / questions) / 10]);
  table[basename(file, '.json')] = { questions, ...Object.fromEntries(percents) };
}
console.table(table);
