import { bash, type MainPlace, mainBash } from './bash.ts';
import type { ToolDefinition } from './define.ts';
import { edit } from './edit.ts';
import { glob } from './glob.ts';
import { grep } from './grep.ts';
import type { Place } from './place.ts';
import { read } from './read.ts';
import { write } from './write.ts';

/** The tools that run in the agent's own process. */
export const LOCAL_TOOLS: readonly ToolDefinition<Place>[] = [read, glob, grep, edit, write, bash];
export const MAIN_TOOLS: readonly ToolDefinition<MainPlace>[] = LOCAL_TOOLS.map((tool) =>
  tool === bash ? mainBash : tool,
);
