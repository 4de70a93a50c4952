import type { VNode } from 'preact';
import { t } from '../agent/l10n.ts';
import { formatCost, local } from '../session/labels.ts';
import type { PageState } from './protocol.ts';

const NEARLY_FULL_PERCENT = 90;

/** How full the context is, how much came from the cache, and what it has all cost. */
export function Gauges({ state: { contextTokens, compactAtTokens, cache, usage } }: { state: PageState }): VNode {
  const full = Math.min(Math.ceil((100 * contextTokens) / compactAtTokens), 100);
  const count = (tokens: number): string => tokens.toLocaleString(document.documentElement.lang);
  const { tokens, costUsd } = usage;
  // The row is there from the start, so that the box does not jump at the first reply.
  if (tokens === 0) return <p class="gauges meta" />;
  return (
    <p class="gauges meta">
      <span
        title={t('{0} tokens. The conversation is compacted at {1}.', count(contextTokens), count(compactAtTokens))}
      >
        <meter aria-hidden="true" max={100} high={NEARLY_FULL_PERCENT} value={full} />
        {t('Context {0}%', full)}
      </span>
      {(cache.read > 0 || (cache.prompt > 0 && costUsd !== undefined)) && (
        <span title={t('{0} of {1} input tokens were read from the cache.', count(cache.read), count(cache.prompt))}>
          {t('Cache {0}%', Math.floor((100 * cache.read) / cache.prompt))}
        </span>
      )}
      <span title={local.formatUsage(usage)}>
        {costUsd === undefined ? local.formatUsage(usage) : formatCost(costUsd)}
      </span>
    </p>
  );
}
