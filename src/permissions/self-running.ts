import picomatch from 'picomatch';

const KINDS = {
  editor: [
    '.vscode/{tasks,settings,launch,mcp}.json',
    '*.code-workspace',
    '.devcontainer/**',
    '.devcontainer.json',
    '.idea/**',
  ],
  ci: [
    '.github/{workflows,actions}/**',
    '.gitlab-ci.yml',
    '.{circleci,buildkite}/**',
    'Jenkinsfile',
    '{azure,bitbucket}-pipelines.yml',
    '.travis.yml',
  ],
  hooks: [
    '.{husky,githooks}/**',
    '.pre-commit-config.yaml',
    '{.,}lefthook.yml',
    '.gitattributes',
    '.gitmodules',
    '.lfsconfig',
  ],
  shell: ['.envrc', '{.,}mise.toml', '.npmrc', '.yarnrc{,.yml}', '.pnpmfile.cjs', '.cargo/config{,.toml}'],
  agents: ['.{offshoot,claude,cursor,kilo,copilot}/**', '.github/{agents,hooks}/**', '.mcp.json', '.worktreeinclude'],
  /** A link in place of one of their folders brings the same about. */
  folders: ['.{vscode,github,cargo}'],
};

let matches: ((path: string) => boolean) | undefined;

/** Whether an editor, CI, git, a shell or an agent acts on a file without anyone asking it to. */
export function runsByItself(path: string): boolean {
  matches ??= picomatch(
    Object.values(KINDS).flatMap((globs) => globs.map((glob) => `**/${glob}`)),
    { dot: true, nocase: true },
  );
  return matches(path);
}
