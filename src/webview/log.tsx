import type { VNode } from 'preact';
import { useLayoutEffect, useMemo } from 'preact/hooks';
import { t } from '../agent/l10n.ts';
import type { Item, View } from '../session/view.ts';
import { post } from './bridge.ts';
import { RunCard } from './card.tsx';
import type { Cards } from './cards.ts';
import { type ItemProps, ItemView } from './items.tsx';
import { Icon, IconButton } from './parts.tsx';
import type { PageState } from './protocol.ts';
import { useWindow } from './window.ts';

const ONE_LINE: Item['kind'][] = ['call', 'thinking', 'note', 'compacted'];

/** What the page has of the conversation. There are no items before `first`. */
export interface Held {
  items: Item[];
  first: number;
  streamed: View['draft'];
}

interface Props {
  held: Held;
  cards: Cards;
  state: PageState;
  rewindTo?: number;
}

export function Log({ held: { items, first, streamed }, cards, state, rewindTo }: Props): VNode {
  // The streaming reply is drawn where it will land, so that its finished blocks stay as they are.
  const live = (['thinking', 'text'] as const).flatMap((kind): Item[] =>
    streamed[kind].trim() ? [{ kind, text: streamed[kind] }] : [],
  );
  const count = items.length + live.length;
  const { element, from, to, isFollowing, onScroll, slide, follow } = useWindow(first, count);
  const rows = [...items.slice(from, to), ...live.slice(0, Math.max(to - items.length, 0))];
  const { running, retrying, mode } = state;
  const edited =
    rewindTo === undefined ? count : items.findLastIndex((item) => item?.kind === 'user' && item.index === rewindTo);
  const last = items.at(-1);
  // What the user has just sent is brought into view.
  useLayoutEffect(() => void (last?.kind === 'user' && follow()), [last?.kind === 'user' && last.index]);

  return (
    <div class="scroller">
      <div
        class="log"
        role="log"
        aria-live="off"
        aria-label={t('Conversation')}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
        tabIndex={0}
        ref={element}
        onScroll={onScroll}
      >
        {count === 0 && mode === 'chat' && state.hasKey && <Welcome />}
        {from > 0 && (
          <button type="button" class="link" onClick={() => slide(-1)}>
            {t('Show earlier messages')}
          </button>
        )}
        {rows.map((item, offset) => {
          const at = from + offset;
          const own = 'id' in item && item.id ? cards.at(item.id) : [];
          const isLine = own.length === 0 && ONE_LINE.includes(item.kind);
          return (
            <div key={at} class={`row${isLine ? ' line' : ''}${at >= edited ? ' undone' : ''}`} data-at={at}>
              {own.length === 0 && (
                <StillItem
                  item={item}
                  isStreaming={at >= items.length}
                  canAct={item.kind === 'user' ? !running && mode === 'chat' : !running && at === count - 1}
                />
              )}
              {own.map((card) => (
                <RunCard key={card.id} card={card} members={cards.membersOf(card)} />
              ))}
            </div>
          );
        })}
        {to < count && (
          <button type="button" class="link" onClick={() => slide(1)}>
            {t('Show later messages')}
          </button>
        )}
        {to === count && running && !streamed.text && !state.hasOpenCalls && (
          <p class="working">
            <Icon name="loading" />
            <span>
              {retrying
                ? t('{0} Trying again ({1})…', retrying.reason, retrying.attempt + 1)
                : state.isCompacting
                  ? t('Compacting the conversation…')
                  : t('Working…')}
            </span>
          </p>
        )}
        {to === count && !running && state.hasPlan && mode === 'chat' && (
          <div class="actions">
            <button type="button" class="primary" onClick={() => post({ type: 'carryOut' })}>
              {t('Carry out the plan')}
            </button>
          </div>
        )}
        {!state.hasKey && <NoKey />}
      </div>
      {!isFollowing && <IconButton icon="arrow-down" label={t('Jump to the latest')} onClick={follow} />}
    </div>
  );
}

/** Drawn again only when the item itself is replaced. */
function StillItem({ item, canAct, isStreaming }: ItemProps): VNode {
  return useMemo(() => <ItemView item={item} canAct={canAct} isStreaming={isStreaming} />, [item, canAct, isStreaming]);
}

function Welcome(): VNode {
  return (
    <div class="welcome">
      <Icon name="git-branch" />
      <p>{t('Ask for a change, and keep typing.')}</p>
      <p class="meta">{t('Subagents work on a copy of what you see now. Their changes wait until you accept them.')}</p>
    </div>
  );
}

function NoKey(): VNode {
  return (
    <div class="welcome">
      <Icon name="key" />
      <p>{t('Offshoot needs an API key.')}</p>
      <button type="button" class="primary" onClick={() => post({ type: 'fix', fix: 'key' })}>
        {t('Set API key')}
      </button>
      <button type="button" class="link" onClick={() => post({ type: 'pickModel' })}>
        {t("Or use one of the editor's own models")}
      </button>
      <p class="meta">
        {t(
          "The key is kept in the editor's secret storage. Or start the editor with ANTHROPIC_API_KEY set. For a gateway, also set offshoot.baseUrl.",
        )}
      </p>
    </div>
  );
}
