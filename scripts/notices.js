import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

/** The licence of each package that went into the bundles. `inputs` are paths from `root`, as esbuild lists them. */
export function noticesFor(root, inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = [...folders].map((folder) => noticeOf(resolve(root, folder)));
  return ['Offshoot includes the following software.', ...new Set(notices.sort())].join(`\n\n${'-'.repeat(80)}\n\n`);
}

function noticeOf(folder) {
  const { name, version, license, author } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const texts = readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isFile() && /^(licen[cs]e|notice|copying)/i.test(entry.name))
    .map((entry) => readFileSync(join(folder, entry.name), 'utf8').trim());
  if (!license && texts.length === 0) throw new Error(`${name} names no licence, so it cannot be shipped.`);
  const by = texts.length === 0 && author ? `, by ${author.name ?? author}` : '';
  return [`${name} ${version} (${license ?? 'see below'})${by}`, ...texts].join('\n\n');
}
