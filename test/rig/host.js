import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { useLauncher } from '../../src/git/launch.ts';
import { createApi } from '../../src/host/api.ts';
import { createHost } from '../../src/host/host.ts';
import { applyToView, emptyView } from '../../src/session/view.ts';
import { startStandIn } from '../stand-in/index.js';
import { diskPlatform } from './platform.js';
import { git, makeRepository, scratchStorage } from './repository.js';

export const LAUNCHER = join(import.meta.dirname, '../../dist/launcher.cjs');

const open = [];

/** For `afterEach`. It fails the test if the stand-in rejected any request, as the real service would have. */
export async function closeHosts() {
  const rigs = open.splice(0);
  for (const rig of rigs) {
    await rig.host.close();
    await rig.model.close();
  }
  assert.deepEqual(
    rigs.flatMap(({ model }) => model.rejections),
    [],
  );
}

/** Offshoot on a real repository, with real workers, against the stand-in. It allows everything unless `manual`. */
export async function openHost({
  script,
  files = { 'a.txt': 'one\n' },
  folder = makeRepository(files),
  gateway,
  manual,
  ...rest
}) {
  useLauncher(LAUNCHER);
  const model = await startStandIn({ script, gateway });
  const options = {
    storageDir: scratchStorage(),
    folders: [folder],
    baseUrl: model.url,
    settings: {},
    warnings: [],
    ...rest,
  };
  const rig = {
    model,
    folder,
    options,
    asked: [],
    read: (path) => readFileSync(join(folder, path), 'utf8'),
    git: (...args) => git(folder, ...args),
    /** What a chat would show. */
    view(transcript = rig.host.chats.current.transcript) {
      const view = emptyView();
      for (const event of transcript.replay()) applyToView(view, event);
      return view;
    },
    /** The requests of the agent whose first message holds `word`. */
    requestsOf: (word) => model.requests.filter(({ first }) => first.includes(word)),
    async reload() {
      await rig.host?.close();
      rig.host = createHost(diskPlatform(options));
      rig.api = createApi(rig.host);
      const { approvals } = rig.host;
      approvals.listeners.add((approval) => {
        if (!approvals.pending.includes(approval)) return;
        rig.asked.push(approval);
        if (!manual) approvals.answer(approval.id, { allowed: true });
      });
      await rig.host.ready;
    },
  };
  await rig.reload();
  open.push(rig);
  return rig;
}
