/** One file or folder to bring from the user's checkout. */
export interface Copy {
  /** From the root, with forward slashes. */
  path: string;
  /**
   * With this the copy is made equal to the user's, even if they have none. The file remembers what was copied, so
   * that the next time only what differs is. Without it, only what is missing is added.
   */
  manifest?: string;
}

export interface Job {
  /** Both are real paths. */
  origin: string;
  worktree: string;
  copies: Copy[];
  /** The paths of all that is provided as a dependency, in this job or before it. */
  dependencies: string[];
}

export interface Outcome {
  /** The files that could not be copied, each with why. */
  skipped: string[];
  /** What ended the job early. */
  failure?: string;
}

/** A file that must never be seen half-written is made under this name, at the root, and then renamed. */
export const DRAFT = '.offshoot-draft';
