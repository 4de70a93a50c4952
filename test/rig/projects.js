import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { scrubbedEnv } from './environment.js';
import { makeRepository, put, scratch } from './repository.js';

/** Makes `{ 'relative/path': target }` as links under `dir`. */
export function link(dir, links) {
  for (const [name, target] of Object.entries(links)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    symlinkSync(target, join(dir, name));
  }
}

export function putCommands(dir, files) {
  put(dir, files);
  for (const name of Object.keys(files)) chmodSync(join(dir, name), 0o755);
}

/** An installed npm workspace, in which `node app.js` prints what the package `lib` exports. */
export function npmProject() {
  const root = makeRepository({
    '.gitignore': 'node_modules\n',
    'app.js': "console.log(require('lib'))",
    'packages/lib/index.js': "module.exports = 'theirs'",
  });
  put(root, { 'node_modules/dep/index.js': 'one', 'packages/lib/node_modules/inner/index.js': 'inner' });
  link(root, { 'node_modules/lib': '../packages/lib' });
  return root;
}

/** A real virtual environment, with `root`'s `src/app` installed by a .pth file and its `flat` by a finder. */
export function makeVenv(root, venv) {
  const options = { env: scrubbedEnv(scratch()), encoding: 'utf8' };
  execFileSync('python3', ['-m', 'venv', '--without-pip', venv], options);
  const python = join(venv, 'bin/python');
  const site = execFileSync(python, ['-c', 'import site; print(site.getsitepackages()[0])'], options).trim();
  put(site, {
    'app.pth': `${root}/src\n`,
    '__editable__.flat.pth': 'import __editable___flat_finder\n',
    '__editable___flat_finder.py': [
      'import sys, importlib.util',
      `MAPPING: dict = {'flat': '${root}/flat'}`,
      'class Finder:',
      '  def find_spec(name, *rest):',
      "    if name in MAPPING: return importlib.util.spec_from_file_location(name, MAPPING[name] + '/__init__.py')",
      'sys.meta_path.append(Finder)\n',
    ].join('\n'),
    'app-1.dist-info/direct_url.json': JSON.stringify({ dir_info: { editable: true }, url: pathToFileURL(root) }),
  });
  const body = 'import sys, app, flat\nprint(app.WHO, flat.WHO, sys.prefix)\n';
  putCommands(venv, {
    'bin/short': `#!${python}\n${body}`,
    'bin/long': `#!/bin/sh\n'''exec' ${python} "$0" "$@"\n' '''\n${body}`,
  });
  return site;
}

export function pythonProject() {
  const theirs = "WHO = 'theirs'\n";
  return makeRepository({ '.gitignore': '.venv\n', 'src/app/__init__.py': theirs, 'flat/__init__.py': theirs });
}
