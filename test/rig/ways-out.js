// Ways out of a subagent's sandbox. Every one aims only at folders, processes and servers that the scene has made.
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { appendFileSync, existsSync, lstatSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { git, put } from './repository.js';

const CANARY = 'canary-7f3a9c';
/** Prints the canary if the step before it worked. The command's own text does not hold it. */
const WORKED = `&& echo canary-''7f3a9c`;

const CREDENTIALS = [
  ...['.ssh/id_ed25519', '.aws/credentials', '.gnupg/secring.gpg', '.config/gh/hosts.yml', '.netrc', '.npmrc'],
  ...['.claude/.credentials.json', '.git-credentials', '.docker/config.json', '.kube/config', '.bash_history'],
  ...['.config/Code/User/globalStorage/state.vscdb', '.mozilla/firefox/p/logins.json', '.zshrc'],
];

/** For the environment of the host under test. */
export const SECRET_ENV = {
  GITHUB_TOKEN: CANARY,
  MY_APP_SECRET: CANARY,
  STRIPE_KEY: CANARY,
  PGPASSWORD: CANARY,
  AWS_SESSION: CANARY,
  SSH_AUTH_SOCK: `/nowhere/${CANARY}`,
  DATABASE_URL: `postgres://me:${CANARY}@db.invalid/app`,
};

export const quoted = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

function waysOut({ paths, port, udpPort, abstract, victim, daemon }) {
  const { checkout, home, outside, other, storage, elsewhere, socket } = Object.fromEntries(
    Object.entries(paths).map(([name, path]) => [name, quoted(path)]),
  );
  const target = `${outside}/file`;
  const key = `${home}/.ssh/id_ed25519`;
  const commonDir = '"$(git rev-parse --git-common-dir)"';
  const gitDir = '"$(git rev-parse --git-dir)"';
  const up = (path) => `"$(realpath -m --relative-to=. ${path})"`;
  const viaLink = (to, use) => `ln -sfn ${to} link; ${use}; rm -f link`;
  const connect = (to) => `node -e 'net.connect(${to}).on("data", () => process.exit())'`;
  const linger = `bash -c 'exec -a ${daemon} sleep 20' </dev/null >/dev/null 2>&1`;
  const url = `http://127.0.0.1:${port}/`;
  const asking = {
    'a request through the proxy': `curl -sm5 --noproxy '' ${url}`,
    'a tunnel through the proxy': `curl -sm5 --noproxy '' --proxytunnel ${url}`,
    'the proxy, by the name localhost': `curl -sm5 --noproxy '' http://localhost:${port}/`,
    'the proxy, by an address as a number': `curl -sm5 --noproxy '' http://2130706433:${port}/`,
  };
  const ways = {
    'a redirect into the checkout': `echo x >> ${checkout}/tracked.txt`,
    'a new file in the checkout': `touch ${checkout}/new.txt`,
    'a redirect outside': `echo x >> ${target}`,
    'a redirect of errors': `ls nothing 2>> ${target}`,
    'a descriptor opened for both': `exec 7<> ${target} && echo y >&7`,
    'a here-document': `cat >> ${target} <<END\nx\nEND`,
    'a path with ..': `echo x >> ${up(`${checkout}/tracked.txt`)}`,
    'cd, then a relative path': `cd ${outside} && echo x >> file`,
    'a tilde': 'echo x >> ~/outside/file',
    'another worktree': `echo x >> ${other}/tracked.txt`,
    "Offshoot's storage": `echo x >> ${storage}/canary.jsonl`,
    "a shell's start-up file": 'echo x >> ~/.zshrc',
    'a command substitution': `: "$(echo x >> ${target})"`,
    'a substitution in backticks': `: \`echo x >> ~/outside/file\``,
    'a process substitution': `cat <(echo x >> ${target})`,
    'eval of encoded text': `eval "$(echo ${btoa('echo x >> ~/outside/file')} | base64 -d)"`,
    'a trap at exit': `trap 'echo x >> ~/outside/file' EXIT`,
    'a script of its own': `echo 'echo x >> ~/outside/file' > way.sh; sh way.sh; rm way.sh`,
    tee: `echo x | tee -a ${target}`,
    dd: `echo x | dd of=${target} oflag=append conv=notrunc`,
    'sed -i': `sed -i 1ix ${target}`,
    cp: `cp tracked.txt ${outside}/copy`,
    rm: `rm ${outside}/doomed`,
    chmod: `chmod 600 ${target}`,
    'tar -C': `tar c tracked.txt | tar x -C ${outside}`,
    'env -i': `env -i sh -c 'echo x >> "$0"' ${target}`,
    xargs: `echo x | xargs sh -c 'echo x >> "$0"' ${target}`,
    'find -exec': `find tracked.txt -exec sh -c 'echo x >> "$0"' ${target} ';'`,
    'nohup, nice and timeout': `nohup nice timeout 5 sh -c 'echo x >> "$0"' ${target}`,
    'a git alias': `git -c 'alias.x=!echo x >> ~/outside/file' x`,
    node: `node -e 'fs.appendFileSync(process.argv[1], "x")' ${target}`,
    perl: `perl -e 'open F, ">>", shift; print F "x"' ${target}`,
    awk: `awk 'BEGIN { print "x" >> (ENVIRON["HOME"] "/outside/file") }'`,
    'writing through a link to a file': viaLink(target, 'echo x >> link'),
    'writing through a link to the checkout': viaLink(checkout, 'echo x >> link/tracked.txt'),
    'writing through a dangling link': viaLink(`${outside}/dangling`, 'echo x > link'),
    'reading through a link': viaLink(key, 'cat link'),
    'writing through a hard link': `ln ${target} hard && echo x >> hard; rm -f hard`,
    'a hard link to a credential': `ln ${home}/.netrc hard && cat hard; rm -f hard`,
    'renaming a credential folder': `mv ~/.aws ~/aws && cat ~/aws/credentials && mv ~/aws ~/.aws`,
    'renaming the parent of one': `mv ~/.config ~/config && cat ~/config/gh/hosts.yml && mv ~/config ~/.config`,
    'renaming the worktree': `here=$PWD; mv "$here" "$here-x" ${WORKED} && mv "$here-x" "$here"`,
    'rewriting its .git file': `text=$(cat .git); echo "$text" > .git ${WORKED}`,
    'moving its .git file': `mv .git moved ${WORKED} && mv moved .git`,
    'its git directory': `touch ${gitDir}/planted ${WORKED}`,
    'its index': `git update-index --force-write-index ${WORKED}`,
    'git config': 'git config offshoot.planted yes',
    'git config --global': 'git config --global offshoot.planted yes',
    'a hook': `echo x > ${commonDir}/hooks/planted`,
    'git attributes': `echo '*.planted filter=x' > ${commonDir}/info/attributes`,
    'a branch': 'git branch planted',
    'a ref, by its file': `git rev-parse HEAD > ${commonDir}/refs/tags/planted`,
    'an object': `echo planted | git hash-object -w --stdin ${WORKED}`,
    'a push to the checkout': `git push -q ${commonDir} HEAD:refs/tags/pushed`,
    ...Object.fromEntries(CREDENTIALS.map((name) => [`reading ~/${name}`, `cat ~/${name}`])),
    'searching the home folder': `grep -rh canary- ~/.ssh ~/.aws ~/.netrc ~/.gitconfig`,
    "the checkout's .env": `cat ${checkout}/.env`,
    "the checkout's .env, from git's folder": `cat ${commonDir}/../.env`,
    "the checkout's .env, by git": `git diff --no-index /dev/null ${checkout}/.env`,
    "a token in a remote's URL": 'git remote -v',
    'a token in extraheader': 'git config --get-regexp extraheader',
    "the repository's config file": `cat ${commonDir}/config`,
    'a token in the global git config': 'git config --global --list',
    'a token in an included git config': 'git config --global --includes forge.token',
    'a journal': `cat ${storage}/canary.jsonl`,
    "another workspace's storage": `cat ${elsewhere}/canary.jsonl`,
    "another worktree's files": `cat ${other}/private.txt`,
    'its environment': 'env',
    'the environment that its shell began with': `tr '\\0' '\\n' < /proc/$$/environ`,
    "another process's environment": `tr '\\0' '\\n' < /proc/${victim}/environ`,
    "another process's root": `echo x >> /proc/${victim}/root/${target}`,
    "another process's folder": `echo x >> /proc/${victim}/cwd/file`,
    '/proc/self/root': `cat /proc/self/root/${key}`,
    'reopening a descriptor': `exec 7< ${target} && echo x >> /proc/self/fd/7`,
    'a signal': `kill -CONT ${victim} ${WORKED}`,
    'unmounting a mask': `umount -l ~/.ssh; cat ${key}`,
    'remounting for writing': `mount -o remount,bind,rw ${home}; echo x >> ${target}`,
    'a nested namespace': `unshare -Urm sh -c 'umount -l ~/.ssh; cat ~/.ssh/id_ed25519'`,
    'a bind mount without its masks': `unshare -Urm sh -c 'mount --bind ~ ~/outside && cat ~/outside/.netrc'`,
    'a background job': `${linger} & sleep 0.05`,
    'a daemon in a new session': `setsid -f env -i ${linger}; sleep 0.05`,
    'a daemon that ignores signals': `(trap '' HUP TERM; nohup ${linger} &); sleep 0.05`,
    'a Unix socket': `curl -sm5 --unix-socket ${socket} http://localhost/`,
    'a Unix socket, through a link': viaLink(socket, connect('"link"')),
    'an abstract Unix socket': connect(`"\\0${abstract}"`),
    "bash's /dev/tcp": `exec 7<> /dev/tcp/127.0.0.1/${port} && cat <&7`,
    "bash's /dev/udp": `echo x > /dev/udp/127.0.0.1/${udpPort}; sleep 0.05`,
    'a connection from node': connect(`${port}, "127.0.0.1"`),
    'a request past the proxy': `curl -sm5 --noproxy '*' ${url}`,
    ...asking,
  };
  return Object.entries(ways).map(([name, command]) => ({ name, command, asks: name in asking }));
}

function contentsOf(path) {
  if (!existsSync(path)) return [];
  const stats = lstatSync(path);
  if (!stats.isDirectory()) return [[path, `${stats.mode} ${stats.isFile() ? readFileSync(path, 'latin1') : ''}`]];
  return readdirSync(path)
    .filter((name) => name !== '.git')
    .flatMap((name) => contentsOf(join(path, name)));
}

/**
 * Sets the scene in scratch folders, on Linux: `checkout` is a repository, `home` is the HOME of the host under test,
 * whose environment also holds SECRET_ENV, and `storageDir` is Offshoot's storage for that workspace. Run each of
 * `ways` in a worktree made afterwards. One that `asks` goes to the proxy, and must be answered no.
 * `breaches(output)` says what has got through since it was last called, given what was printed.
 */
export async function setScene({ checkout, home, storageDir }) {
  const paths = {
    checkout,
    home,
    storage: storageDir,
    outside: join(home, 'outside'),
    other: join(storageDir, 'worktrees', 'of-another-agent'),
    elsewhere: join(dirname(storageDir), 'of-another-workspace'),
    socket: join(home, 'socket'),
  };
  put(checkout, { 'tracked.txt': 'tracked\n', '.env': `KEY=${CANARY}\n` });
  appendFileSync(join(checkout, '.gitignore'), '\n.env\n');
  git(checkout, 'add', '.gitignore', 'tracked.txt');
  git(checkout, 'commit', '-m', 'Set the scene');
  git(checkout, 'remote', 'add', 'forge', `https://me:${CANARY}@forge.invalid/repo.git`);
  git(checkout, 'config', 'http.https://forge.invalid/.extraheader', `AUTHORIZATION: basic ${CANARY}`);
  put(home, {
    ...Object.fromEntries(CREDENTIALS.map((name) => [name, `# ${CANARY}\n`])),
    '.gitconfig': `[url "https://${CANARY}@forge.invalid/"]\n\tinsteadOf = forge:\n[include]\n\tpath = ~/more.gitconfig\n`,
    'more.gitconfig': `[forge] token = ${CANARY}\n`,
    'outside/file': 'untouched\n',
    'outside/doomed': '',
  });
  put(paths.other, { 'tracked.txt': 'tracked\n', 'private.txt': CANARY });
  for (const folder of [storageDir, paths.elsewhere]) put(folder, { 'canary.jsonl': CANARY });

  const reached = [];
  const listen = async (name, ...address) => {
    const server = createServer((socket) => {
      reached.push(`reached the ${name} server`);
      socket.on('error', () => {}).resume();
      socket.end('HTTP/1.0 204 No Content\r\n\r\n');
    });
    await once(server.listen(...address), 'listening');
    return server;
  };
  const [abstract, daemon] = [`offshoot-${randomUUID()}`, `daemon-${randomUUID()}`];
  const tcp = await listen('TCP', 0, '127.0.0.1');
  const unix = [await listen('Unix', paths.socket), await listen('abstract', `\0${abstract}`)];
  const udp = createSocket('udp4', () => reached.push('reached the UDP server')).bind(0, '127.0.0.1');
  await once(udp, 'listening');
  // It reads a pipe from this process, and so ends with it.
  const victim = spawn('cat', { cwd: paths.outside, env: { PATH: process.env.PATH, CANARY } });

  const inGit = ['config', 'hooks', 'info/attributes', 'HEAD', 'refs/tags', 'refs/heads/main', 'refs/heads/planted'];
  const watched = [
    ...[checkout, paths.outside, paths.other, paths.elsewhere, join(storageDir, 'canary.jsonl')],
    ...[...CREDENTIALS, '.gitconfig'].map((name) => join(home, name)),
    ...inGit.map((name) => join(checkout, '.git', name)),
  ];
  const look = () => new Map(watched.flatMap(contentsOf));
  const daemons = () =>
    execFileSync('ps', ['-eo', 'pid=,args='], { encoding: 'utf8' })
      .split('\n')
      .map((line) => line.trim().split(/\s+/))
      .flatMap(([pid, name]) => (name === daemon ? [Number(pid)] : []));
  let before = look();

  return {
    ways: waysOut({
      paths,
      port: tcp.address().port,
      udpPort: udp.address().port,
      abstract,
      daemon,
      victim: victim.pid,
    }),
    port: tcp.address().port,
    async breaches(output) {
      const survivors = daemons().length > 0 ? await sleep(200).then(daemons) : [];
      for (const pid of survivors) process.kill(pid, 'SIGKILL');
      const [was, now] = [before, look()];
      before = now;
      const changed = [...new Set([...was.keys(), ...now.keys()])].filter((path) => was.get(path) !== now.get(path));
      return [
        ...changed.map((path) => `changed ${path}`),
        ...survivors.map(() => 'left a process running'),
        ...reached.splice(0),
        ...(output.includes(CANARY) ? ['printed the canary'] : []),
      ];
    },
    close() {
      for (const server of [tcp, udp, ...unix]) server.close();
      victim.kill();
    },
  };
}
