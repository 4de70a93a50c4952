import type { Repository } from '../git/repository.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import type { Approvals } from '../session/approvals.ts';
import type { Audience } from '../session/audience.ts';
import type { Platform } from '../session/platform.ts';
import type { Site } from '../tools/place.ts';
import type { Rulebook } from './rulebook.ts';

export interface GuardParts {
  platform: Platform;
  approvals: Approvals;
  rulebook: Rulebook;
  sandbox: Sandbox;
}

/** Where an agent, or a check, stands for one stretch of work. The host sets it; nothing of it is the agent's word. */
export interface Post {
  /** Absent for the main agent. */
  run?: { id: string; title: string };
  audience?: Audience;
  site: Site;
  /** Absent when it works on the user's own files. */
  copy?: { origin: Repository; worktree: Repository };
  /** Its commands write nothing but temporary files. */
  readOnly?: boolean;
  /** For its commands' temporary files and caches. */
  scratchDir: string;
  /** Aborted when the work ends. */
  signal: AbortSignal;
}
