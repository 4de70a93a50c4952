import { fold } from '../../files/store.ts';
import { cappedListing, describedRow, MAX_LISTING_BYTES } from '../listing.ts';

/** A skill, a command file or a Copilot prompt file. */
export interface Skill {
  /** What follows the slash. It has no spaces. */
  name: string;
  description: string;
  argumentHint?: string;
  /** What the body calls its arguments, in order. */
  argumentNames: string[];
  /** As the user knows it: links are not resolved. */
  file: string;
  realFile: string;
  /** The real path of the folder that holds it and its supporting files. */
  folder: string;
  /** It is the project's, but a link leads out of the project to it. */
  isOutside: boolean;
  body: string;
  hiddenFromModel: boolean;
  hiddenFromUser: boolean;
  /** It is to run in a subagent, whose limits it relies on, and not in the conversation. */
  fork?: { agent?: string };
}

/** Descriptions are cut to the first of these lengths at which all fit. */
const DESCRIPTION_CHARS = [1024, 400, 200, 100];

export function findSkill(skills: Skill[], name: string): Skill | undefined {
  const key = fold(name.trim().replace(/^\//, ''));
  return skills.find((skill) => fold(skill.name) === key);
}

/** What a model is told up front, within the cap. Empty if it may use none. */
export function skillListing(skills: Skill[]): string {
  const open = skills.filter(({ hiddenFromModel }) => !hiddenFromModel);
  for (const chars of DESCRIPTION_CHARS) {
    const listing = open.map(({ name, description }) => describedRow(name, description, chars)).join('\n');
    if (Buffer.byteLength(listing) <= MAX_LISTING_BYTES) return listing;
  }
  const names = open.map(({ name }) => `- ${name}`);
  return cappedListing(names, (count) => `${count} more skills are not listed.`);
}
