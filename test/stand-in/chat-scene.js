// A channel from its built bundle, pointed at a fresh stand-in.
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { until } from '../rig/script.js';
import { startDiscord } from './discord.js';
import { startFeishu } from './feishu.js';
import { startSlack } from './slack.js';
import { startTelegram } from './telegram.js';

/** Each service's stand-in, with ids of the shape that it uses for two people and a group. */
export const SCENES = {
  telegram: { start: startTelegram, ann: '1001', bob: '1002', group: '-100500' },
  slack: { start: startSlack, ann: 'U1001', bob: 'U1002', group: 'C500' },
  discord: { start: startDiscord, ann: '100000000000001001', bob: '100000000000001002', group: '500000000000000500' },
  feishu: { start: startFeishu, ann: 'ou_ann', bob: 'ou_bob', group: 'oc_team' },
};

export const bundleOf = (name) => join(import.meta.dirname, '../../dist', `${name}.cjs`);
export const load = (name) => createRequire(import.meta.url)(bundleOf(name));

/** Runs `test`, and then fails if the stand-in refused anything or the channel left a connection open. */
export async function withScene(name, test, standInOptions) {
  const { start, ...ids } = SCENES[name];
  const module = load(name);
  const service = await start(standInOptions);
  const options = { credentials: service.credentials, apiUrl: service.url };
  const channel = module.createChannel(options);
  const [got, states] = [[], []];
  channel.onMessage(async (message) => void got.push(message));
  channel.onState((state) => states.push(state));
  try {
    await test({ name, service, module, options, channel, got, states, ...ids });
  } finally {
    await channel.disconnect();
    await until(() => service.listeners() === 0).finally(service.close);
    assert.deepEqual(service.rejections, []);
  }
}
