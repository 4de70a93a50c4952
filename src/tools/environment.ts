import { existsSync } from 'node:fs';
import { join } from 'node:path';

/** The model's credentials, the editor's private channels, and what would point git at the user's checkout. */
const WITHHELD = /^(ANTHROPIC_|VSCODE_|ELECTRON_|CODE_SERVER_|NODE_CHANNEL_|GIT_(DIR|WORK_TREE|INDEX_FILE|ASKPASS)$)/i;

/** A short key is a placeholder for a local gateway, such as its name, and is also part of innocent values. */
export const MIN_SECRET_CHARS = 16;
/** What a model and the user see in place of a key. */
export const REDACTED = '[secret withheld by Offshoot]';

/** The environment of workers and commands: the user's, without the key under any name. */
export function agentEnvironment(env: NodeJS.ProcessEnv, key?: string): NodeJS.ProcessEnv {
  const keys = [key, env.ANTHROPIC_API_KEY].filter((value): value is string => !!value);
  const holdsKey = (value = ''): boolean =>
    keys.some((each) => (each.length < MIN_SECRET_CHARS ? value === each : value.includes(each)));
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => !WITHHELD.test(name) && !holdsKey(value)));
}

const SECRET_NAMES = [
  /PASSW(OR)?D|PASSPHRASE|SECRET|CREDENTIAL|WEBHOOK|CONNECTION_?STRING/i,
  /(TOKENS?|(API|ACCESS|PRIVATE)KEY)(_|$)/i,
  /(^|_)(KEYS?|PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN|JWT)(_|$)|_PWD$/i,
  // Clouds' logins, agents that sign for the user, and settings of git that are passed as variables.
  /^(AWS_|AZURE_|SSH_|GPG_|OP_SESSION|BW_SESSION|GIT_CONFIG_(COUNT|VALUE_|PARAMETERS))/i,
];

const BARE = /^(PATH|HOME|LANG|LC_\w+|TZ)$/;

const SECRET_VALUES = [
  /:\/\/[^\s/@]*:[^\s/@]+@|https?:\/\/[^\s/@]+@/i,
  /\b(password|token|secret|api_?key)=|\bBearer \S|PRIVATE KEY-----/i,
  /(^|[\s"'=:,])(gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk-|sk_live_|npm_|hf_|AKIA|eyJ)[\w-]{16}/,
];

/** The environment of sandboxed commands: without what looks like a secret, by its name or by its value. */
export function sandboxEnvironment(env: NodeJS.ProcessEnv, isBare = false): NodeJS.ProcessEnv {
  const isSecret = (name: string, value = ''): boolean =>
    (isBare && !BARE.test(name)) ||
    SECRET_NAMES.some((pattern) => pattern.test(name)) ||
    SECRET_VALUES.some((pattern) => pattern.test(value));
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => !isSecret(name, value)));
}

/** The editor's own ripgrep, which has moved between releases; else whichever is on PATH. */
export function findRipgrep(appRoot: string): string {
  const name = process.platform === 'win32' ? 'rg.exe' : 'rg';
  const folders = ['ripgrep/bin', `ripgrep-universal/bin/${process.platform}-${process.arch}`];
  const candidates = ['node_modules.asar.unpacked', 'node_modules'].flatMap((modules) =>
    folders.map((folder) => join(appRoot, modules, '@vscode', folder, name)),
  );
  return candidates.find(existsSync) ?? name;
}
