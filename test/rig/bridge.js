import { Bridge } from '../../src/gateway/bridge.ts';
import { until } from './script.js';

export const BRIDGE_SETTINGS = {
  enabled: true,
  allowFrom: [],
  owners: [],
  links: [],
  isolationScope: 'channel',
  reset: { policy: 'daily', hour: 4, timeZone: 'UTC', idleMinutes: 5 },
  dailySpendUsd: 5,
  apiUrls: {},
};

/** A channel with no more than the fixed interface. `say` resolves once the message is stored. */
export function plainChannel(name) {
  let count = 0;
  const channel = {
    name,
    sent: [],
    async connect() {
      channel.isConnected = true;
    },
    onMessage(handler) {
      channel.say = (userId, text, rest) => handler({ channel: name, userId, text, id: String(++count), ...rest });
    },
    async sendMessage(to, text, { buttons } = {}) {
      channel.sent.push({ to, text, buttons });
    },
    /** The next thing that is sent to the chat that `text` is said in. */
    async ask(userId, text, rest) {
      const from = channel.sent.length;
      await channel.say(userId, text, rest);
      return (await until(() => channel.sent.slice(from).find(({ to }) => to === (rest?.groupId ?? userId)))).text;
    },
  };
  return channel;
}

/** `world` holds `settings`, `credentials` by service and the time, any of which a test may change. */
export async function startBridge(host, world, channels) {
  const bridge = new Bridge(host, {
    settings: () => ({ ...BRIDGE_SETTINGS, ...world.settings }),
    credentials: async (service) => world.credentials?.[service],
    now: () => world.now ?? Date.now(),
  });
  for (const channel of channels) {
    channel.isConnected = false;
    bridge.registerChannel(channel);
  }
  await bridge.sync();
  return bridge;
}
