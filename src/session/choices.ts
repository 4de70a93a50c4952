import * as z from 'zod';
import { Journal } from './journal.ts';

const Choice = z.object({ about: z.array(z.string()), answer: z.string() });

/** What the user has answered once for this workspace. It is kept where no repository can write it. */
export class Choices {
  readonly #answers = new Map<string, string>();
  readonly #journal: Journal<z.infer<typeof Choice>>;

  constructor(file: string, warn: (message: string) => void) {
    const apply = ({ about, answer }: z.infer<typeof Choice>): void =>
      void this.#answers.set(JSON.stringify(about), answer);
    this.#journal = new Journal({ file, kind: 'choices', schema: Choice, apply, warn });
  }

  /** `about` holds all that the answer depends on, so that a change to any of it asks again. */
  get(about: string[]): string | undefined {
    this.#journal.catchUp();
    return this.#answers.get(JSON.stringify(about));
  }

  set(about: string[], answer: string): void {
    this.#journal.append({ about, answer });
  }
}
