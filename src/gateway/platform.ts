import type { ResetPolicy } from './reset.ts';

export interface BridgeSettings {
  enabled: boolean;
  /** Identities, such as `telegram:12345`. */
  allowFrom: string[];
  owners: string[];
  /** Each list is one person's identities. */
  links: string[][];
  isolationScope: 'channel' | 'user';
  reset: ResetPolicy;
  dailySpendUsd: number;
  /** By service, in place of its own address. */
  apiUrls: Record<string, string>;
}

/** All that the bridge needs from the editor. */
export interface BridgePlatform {
  settings(): BridgeSettings;
  credentials(service: string): Promise<Record<string, string> | undefined>;
  now(): number;
}
