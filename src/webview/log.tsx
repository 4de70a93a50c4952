import { Fragment, type VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { t } from '../agent/l10n.ts';
import type { Item, View } from '../session/view.ts';
import { post } from './bridge.ts';
import { RunCard } from './card.tsx';
import { ItemView, Thinking } from './items.tsx';
import { Markdown } from './markdown.tsx';
import { Icon } from './parts.tsx';
import type { Card, PageState } from './protocol.ts';

/** A long chat draws only its end, until the user asks for more. */
const PAGE_ITEMS = 200;
const NEAR_END_PX = 40;

export function Log({ view, cards, state }: { view: View; cards: Card[]; state: PageState }): VNode {
  const [shown, setShown] = useState(PAGE_ITEMS);
  const element = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  useLayoutEffect(() => {
    if (following.current) element.current?.scrollTo({ top: element.current.scrollHeight });
  });
  const { items, draft, running, retrying } = view;
  const first = Math.max(items.length - shown, 0);
  const busy = running && !draft.text && view.openCalls.size === 0;

  return (
    <div
      class="log"
      role="log"
      aria-busy={running}
      ref={element}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        following.current = scrollHeight - scrollTop - clientHeight < NEAR_END_PX;
      }}
    >
      {items.length === 0 && state.mode === 'chat' && state.hasKey && <Welcome />}
      {first > 0 && (
        <button type="button" class="link" onClick={() => setShown(shown + PAGE_ITEMS)}>
          Show earlier messages
        </button>
      )}
      {items.slice(first).map((item, i) => {
        const own = cards.filter(({ anchor }) => anchor && 'id' in item && anchor === item.id);
        return (
          <Fragment key={first + i}>
            {own.length === 0 && <StillItem item={item} canAct={!running && first + i === items.length - 1} />}
            {own.map((card) => (
              <RunCard key={card.id} card={card} members={cards.filter(({ teamId }) => teamId === card.id)} />
            ))}
          </Fragment>
        );
      })}
      {draft.thinking && <Thinking text={draft.thinking} />}
      {draft.text && <Markdown text={draft.text} />}
      {busy && (
        <p class="working">
          <Icon name="loading" />
          <span>{retrying ? `${retrying.reason} Trying again (${retrying.attempt + 1})…` : 'Working…'}</span>
        </p>
      )}
      {!state.hasKey && <NoKey />}
    </div>
  );
}

/** Drawn again only when the item itself is replaced. */
function StillItem({ item, canAct }: { item: Item; canAct: boolean }): VNode {
  return useMemo(() => <ItemView item={item} canAct={canAct} />, [item, canAct]);
}

function Welcome(): VNode {
  return (
    <div class="welcome">
      <Icon name="git-branch" />
      <p>Ask for a change, and keep typing.</p>
      <p class="meta">Subagents work on a copy of what you see now. Their changes wait until you accept them.</p>
    </div>
  );
}

function NoKey(): VNode {
  return (
    <div class="welcome">
      <Icon name="key" />
      <p>Offshoot needs an API key.</p>
      <button type="button" class="primary" onClick={() => post({ type: 'fix', fix: 'key' })}>
        Set API key
      </button>
      <button type="button" onClick={() => post({ type: 'fix', fix: 'model' })}>
        {t("Use one of the editor's models")}
      </button>
      <p class="meta">
        It is kept in the editor's secret storage. Or start the editor with <code>ANTHROPIC_API_KEY</code> set. For a
        gateway, also set <code>offshoot.baseUrl</code>.
      </p>
    </div>
  );
}
