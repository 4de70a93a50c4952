import { readFileSync, statSync } from 'node:fs';
import { sep } from 'node:path';
import { shortPath } from '../files/paths.ts';
import { fits, wildcard } from './wildcard.ts';

/** Other people's code, which holds none of the user's secrets. */
export const DEPENDENCY_FOLDERS = ['node_modules', 'bower_components', 'site-packages', '.venv', '__pycache__'];

const PRIVATE_KEY = /PRIVATE KEY( BLOCK)?-----/;
/** A token that is written out. One taken from the environment, as in `${NPM_TOKEN}`, is no secret. */
const NPM_TOKEN =
  /(_authToken|_auth|_password|npmAuthToken|npmAuthIdent)["']?[ \t]*[=:][ \t]*["']?[^\s"'$]|:\/\/[^\s/:@]+:[^\s/:@$]+@/i;
const JSON_SECRET = /"\w{0,40}(secret|token|password|key)\w{0,40}"\s*:\s*"[^"]/i;

/** `holds` is for names that builds also use for harmless files. `isKey` marks what tests commit as throwaway data. */
const KINDS: { names: string; holds?: RegExp; isKey?: true }[] = [
  { names: '.env .env.* *.env .dev.vars .netrc _netrc .pypirc .pgpass .git-credentials .vault-token' },
  { names: '.credentials.json credentials.toml master.key *.tfstate *.tfstate.backup' },
  { names: '.aws/credentials .gem/credentials .cargo/credentials .kube/config .docker/config.json' },
  { names: 'id_rsa id_dsa id_ecdsa id_ed25519 *.p12 *.pfx *.ppk', isKey: true },
  { names: '*.pem *.key *.p8 id_rsa_* id_ecdsa_* id_ed25519_*', holds: PRIVATE_KEY, isKey: true },
  {
    names: '.git/config .gitconfig',
    holds: /:\/\/[^\s/:@]+:[^\s/@]+@|https?:\/\/[\w-]{20,}@|^\s*(extraheader|\w*(token|password))\s*=/im,
  },
  { names: '.npmrc .yarnrc.yml', holds: NPM_TOKEN },
  { names: '*credentials.json secrets.json client_secret*.json', holds: JSON_SECRET, isKey: true },
  { names: '*service*account*.json *adminsdk*.json', holds: PRIVATE_KEY, isKey: true },
];

const PATTERNS = KINDS.flatMap((kind) =>
  kind.names.split(' ').map((name) => ({ ...kind, name, pieces: wildcard(name), hasFolder: name.includes('/') })),
);

/** Every likely secret has a name that fits one of these. */
export const SECRET_NAMES = PATTERNS.map(({ name }) => name.replace(/.*\//, ''));

const PLACEHOLDER =
  /(^|[._-])(example|sample|template|tmpl|tpl|dist|defaults|schema)([._-]|$)|^\.env\..*\b([cm]?[jt]s|md)$/;
const FIXTURE_FOLDER = /^(fixtures?|__fixtures__|testdata)$/;
const TEST_FOLDER = /^(tests?|__tests__|spec)$/;
const MAX_LOOKED_AT_BYTES = 2 ** 18;

/** Goes by the name of `path`. For the few names that prove nothing, it looks into `file`. */
export function isLikelySecret(path: string, project: string, file: string): boolean {
  const [parent, name = ''] = path.toLowerCase().split(sep).slice(-2);
  const nested = `${parent}/${name}`;
  const kind = PATTERNS.find(({ pieces, hasFolder }) => fits(pieces, hasFolder ? nested : name));
  if (!kind || PLACEHOLDER.test(name)) return false;
  const short = shortPath(project, path);
  const folders = short === path ? [] : short.split('/').slice(0, -1);
  const isHarmless = (folder: string): boolean =>
    DEPENDENCY_FOLDERS.includes(folder) || FIXTURE_FOLDER.test(folder) || (!!kind.isKey && TEST_FOLDER.test(folder));
  return !folders.some(isHarmless) && (!kind.holds || mayHold(file, kind.holds));
}

function mayHold(file: string, secret: RegExp): boolean {
  try {
    const stats = statSync(file, { throwIfNoEntry: false });
    if (!stats?.isFile()) return false;
    // Without its NULs, UTF-16 reads as ASCII. A key is small, so a large file is a bundle of certificates or the like.
    return stats.size <= MAX_LOOKED_AT_BYTES && secret.test(readFileSync(file, 'latin1').replaceAll('\0', ''));
  } catch {
    return true;
  }
}
