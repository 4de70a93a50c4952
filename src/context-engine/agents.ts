import { Refusal } from '../agent/refusal.ts';
import { fold } from '../files/store.ts';
import { BUILT_IN_AGENTS } from './built-ins.ts';
import type { AgentDefinition } from './definition.ts';
import { cappedListing, describedRow } from './listing.ts';

const MAX_DESCRIPTION_CHARS = 300;

/** The built-ins and the agents from files. A file may take a built-in's name to replace it. */
export class Agents {
  #byName = new Map<string, AgentDefinition>();

  constructor() {
    this.replaceFiles([]);
  }

  replaceFiles(fromFiles: AgentDefinition[]): void {
    this.#byName = new Map([...BUILT_IN_AGENTS, ...fromFiles].map((agent) => [fold(agent.name), agent]));
  }

  all(): AgentDefinition[] {
    return [...this.#byName.values()];
  }

  find(name: string): AgentDefinition | undefined {
    return this.#byName.get(fold(name.trim()));
  }

  get(name: string): AgentDefinition {
    const agent = this.find(name);
    if (agent) return agent;
    const names = [...new Set([...this.search(name).slice(0, 5), ...BUILT_IN_AGENTS].map((other) => other.name))];
    throw new Refusal(`There is no agent called "${name}". There are, among others: ${names.join(', ')}.`);
  }

  /** Agents that a model may start, best match first. A word in the name counts for more. */
  search(query: string): AgentDefinition[] {
    const open = this.all().filter(({ hiddenFromModel }) => !hiddenFromModel);
    const words = fold(query).match(/[\p{L}\p{N}]+/gu);
    if (!words) return open;
    const hits = (text: string): number => words.filter((word) => fold(text).includes(word)).length;
    return open
      .map((agent) => ({ agent, score: 3 * hits(agent.name) + hits(agent.description) }))
      .filter(({ score }) => score > 0)
      .sort((a, b) => b.score - a.score)
      .map(({ agent }) => agent);
  }

  /** What the main agent is told, within the cap. */
  listing(): string {
    const rows = this.search('').map(listingRow);
    const rest = (count: number): string => `${count} more agents are not listed. Find them with FindAgents.`;
    return cappedListing(rows, rest);
  }
}

export function listingRow({ name, description }: AgentDefinition): string {
  return describedRow(name, description, MAX_DESCRIPTION_CHARS);
}
