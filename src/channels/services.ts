import { t } from '../agent/l10n.ts';
import type { ServiceOptions } from './adapter.ts';
import type { Channel } from './index.ts';

interface CredentialField {
  name: string;
  prompt: string;
  /** What a value looks like once trimmed. */
  shape: RegExp;
  isSecret: boolean;
}

interface ServiceModule {
  createChannel(options: ServiceOptions): Channel;
  /** Resolves to the bot's name. It takes no message from the service. */
  testCredentials(options: ServiceOptions): Promise<string>;
}

export interface Service {
  name: string;
  label: string;
  fields: CredentialField[];
  /** How to get the credentials, and what to turn on. */
  setUp: string;
  /** What people type before a command. It always arrives as `/`. */
  commandPrefix: string;
  load(): Promise<ServiceModule>;
}

export const services = (): Service[] => [
  {
    name: 'telegram',
    label: 'Telegram',
    fields: [{ name: 'token', prompt: t('Bot token, such as 123456:ABC…'), shape: /^\d+:[\w-]{20,}$/, isSecret: true }],
    setUp: t('Send /newbot to @BotFather and copy the token; the bot must have no webhook.'),
    commandPrefix: '/',
    load: () => import('./telegram.ts'),
  },
  {
    name: 'slack',
    label: 'Slack',
    fields: [
      { name: 'botToken', prompt: t('Bot token, which starts with xoxb-'), shape: /^xoxb-[\w-]+$/, isSecret: true },
      {
        name: 'appToken',
        prompt: t('App-level token, which starts with xapp-'),
        shape: /^xapp-[\w-]+$/,
        isSecret: true,
      },
    ],
    setUp: t(
      'At api.slack.com/apps, create and install an app with Socket Mode, Interactivity and messages from the App Home turned on, an app-level token with connections:write, the bot scopes chat:write, im:write, im:history and app_mentions:read, and the events message.im and app_mention.',
    ),
    commandPrefix: '!',
    load: () => import('./slack.ts'),
  },
  {
    name: 'discord',
    label: 'Discord',
    fields: [
      {
        name: 'token',
        prompt: t('Bot token: three parts, with dots'),
        shape: /^[\w-]+\.[\w-]+\.[\w-]+$/,
        isSecret: true,
      },
    ],
    setUp: t(
      'At discord.com/developers, create an application, copy the token from its Bot page, and invite it to a server with the bot scope and the View Channels and Send Messages permissions; it needs no privileged intent.',
    ),
    commandPrefix: '/',
    load: () => import('./discord.ts'),
  },
  {
    name: 'feishu',
    label: t('Feishu or Lark'),
    fields: [
      { name: 'appId', prompt: t('App ID, which starts with cli_'), shape: /^cli_[\da-fA-F]{16}$/, isSecret: false },
      { name: 'appSecret', prompt: t('App Secret'), shape: /^[\w-]{16,}$/, isSecret: true },
      {
        name: 'domain',
        prompt: t('Type lark for Lark, or leave empty for Feishu'),
        shape: /^(feishu|lark)?$/i,
        isSecret: false,
      },
    ],
    setUp: t(
      'At open.feishu.cn or open.larksuite.com, create and publish a custom app with a bot, the scopes im:message:send_as_bot, im:message.p2p_msg:readonly and im:message.group_at_msg:readonly, and, by persistent connection, the event im.message.receive_v1 and the callback card.action.trigger.',
    ),
    commandPrefix: '/',
    load: () => import('./feishu.ts'),
  },
];
