import { join } from 'node:path';
import { statIfPresent } from '../files/store.ts';
import { decodeFile } from '../files/text.ts';
import type { Choices } from '../session/choices.ts';
import { type Platform, workspaceFolderOf } from '../session/platform.ts';

const MAX_FILE_BYTES = 2 ** 20;

const NODE_TEST = /"test"\s*:\s*"(?!echo \\"Error: no test)/;
const PYTEST = 'python -m pytest';

/** The first row that fits gives the command: its file must exist and match, and its other file must exist. */
const SIGNS: { file: string; holds?: RegExp; beside?: string; command: string }[] = [
  { file: 'package.json', holds: NODE_TEST, beside: 'pnpm-lock.yaml', command: 'pnpm test' },
  { file: 'package.json', holds: NODE_TEST, beside: 'yarn.lock', command: 'yarn test' },
  { file: 'package.json', holds: NODE_TEST, beside: 'bun.lock', command: 'bun run test' },
  { file: 'package.json', holds: NODE_TEST, command: 'npm test' },
  { file: 'package.json', holds: /"workspaces"/, command: 'npm test --workspaces --if-present' },
  { file: 'Cargo.toml', command: 'cargo test' },
  { file: 'go.mod', command: 'go test ./...' },
  { file: 'manage.py', command: 'python manage.py test' },
  ...['pytest.ini', 'conftest.py', 'pyproject.toml', 'setup.py'].map((file) => ({ file, command: PYTEST })),
  { file: 'gradlew', command: './gradlew test' },
  { file: 'pom.xml', command: 'mvn test' },
  { file: 'Makefile', holds: /^test:/m, command: 'make test' },
  { file: 'Makefile', holds: /^check:/m, command: 'make check' },
];

/** Which command checks the workspace folder that holds a folder. One that comes from the repository counts only once the user has confirmed it. */
export class CheckCommands {
  constructor(
    private readonly platform: Platform,
    private readonly choices: Choices,
  ) {}

  confirmed(within: string): string | undefined {
    const folder = workspaceFolderOf(this.platform, within);
    const set = this.platform.guardedSetting('checks.command', folder);
    return this.choices.get(this.#about(folder)) ?? (set?.byRepository ? undefined : set?.value);
  }

  confirm(folder: string, command: string): void {
    this.choices.set(this.#about(workspaceFolderOf(this.platform, folder)), command);
  }

  async suggest(within: string): Promise<string | undefined> {
    const folder = workspaceFolderOf(this.platform, within);
    const known = this.confirmed(folder) ?? this.platform.guardedSetting('checks.command', folder)?.value;
    if (known) return known;
    for (const { file, holds, beside, command } of SIGNS) {
      const state = await this.platform.store.read(join(folder, file), MAX_FILE_BYTES).catch(() => undefined);
      if (!state || (beside && !statIfPresent(join(folder, beside)))) continue;
      if (!holds || holds.test(await decodeFile(state.bytes, 'utf8'))) return command;
    }
    return undefined;
  }

  #about(folder: string): string[] {
    return ['checks', folder, this.platform.guardedSetting('checks.command', folder)?.value ?? ''];
  }
}
