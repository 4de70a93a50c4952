import { render } from 'preact';
import { useTranslations as setTranslations, t } from '../agent/l10n.ts';
import type { Approval } from '../session/approvals.ts';
import { local } from '../session/labels.ts';
import { announce, keepFocus } from './access.ts';
import { ApprovalView, headlineOf } from './approval.tsx';
import { isComposing, listen, post } from './bridge.ts';
import { Cards } from './cards.ts';
import { Composer } from './composer.tsx';
import { type Held, Log } from './log.tsx';
import { followClicks } from './markdown.tsx';
import type { Draft, LogChange, PageState, ToPage } from './protocol.ts';
import { QuestionView } from './question.tsx';
import { Shelf } from './shelf.tsx';

const root = document.getElementById('root') as HTMLElement;
let cards = new Cards();
let held: Held = { items: [], first: 0, streamed: { thinking: '', text: '' } };
let state: PageState | undefined;
let approvals: Approval[] = [];
let opened: { id: string; draft: Draft } | undefined;
/** Changes when the box is to start over from the saved draft. */
let boxKey: string | undefined;
let broken: string | undefined;
/** The message that is being edited. */
let rewindTo: number | undefined;
/** Changes with the conversation, so that what was unfolded in one is not unfolded in the next. */
let generation = 0;

function applyChange({ reset, first, count, items: changed, streamed }: LogChange): void {
  const items = reset ? [] : held.items;
  if (reset) generation++;
  for (const [at, item] of changed) {
    const isNews = !reset && at >= held.first;
    if (isNews && item.kind === 'text') announce(item.text.replace(/^#+ |\*\*|`/gm, ''));
    if (isNews && item.kind === 'ending' && item.ending.status !== 'failed')
      announce(item.ending.reason ?? local.statusLabels()[item.ending.status]);
    items[at] = item;
  }
  items.length = count;
  const { thinking, text } = streamed.isNew ? { thinking: '', text: '' } : held.streamed;
  held = { items, first, streamed: { thinking: thinking + streamed.thinking, text: text + streamed.text } };
}

function receive(message: ToPage): void {
  switch (message.type) {
    case 'translations':
      setTranslations(message.bundle);
      break;
    case 'broken':
      broken = message.reason;
      break;
    case 'opened':
      [opened, rewindTo] = [message, undefined];
      break;
    case 'log':
      applyChange(message);
      break;
    case 'cards':
      if (message.reset) cards = new Cards();
      for (const id of message.gone) cards.delete(id);
      for (const card of message.cards) cards.set(card);
      break;
    case 'state':
      state = message.state;
      document.body.dataset.place = state.mode;
      break;
    case 'approvals': {
      const [next] = message.approvals;
      if (next && next.id !== approvals[0]?.id) announce(headlineOf(next).join(' '));
      approvals = message.approvals;
      break;
    }
  }
}

function showRewind(index: number | undefined): void {
  rewindTo = index;
  draw();
}

function draw(): void {
  if (broken)
    render(
      <p class="fault" role="alert">
        {broken}
      </p>,
      root,
    );
  if (broken || !state || !opened) return;
  const [approval] = approvals;
  const waiting = approvals.length - 1;
  render(
    <main data-mode={state.mode} aria-label={t('Chat')}>
      <Log key={generation} held={held} cards={cards} state={state} rewindTo={rewindTo} />
      <Shelf state={state} />
      {approval &&
        (approval.action.kind === 'question' ? (
          <QuestionView key={approval.id} approval={approval} question={approval.action} />
        ) : (
          <ApprovalView key={approval.id} approval={approval} waiting={waiting} />
        ))}
      {state.mode !== 'bridge' && (
        <Composer key={boxKey} id={opened.id} saved={opened.draft} state={state} onRewindTo={showRewind} />
      )}
    </main>,
    root,
  );
}

listen((messages) => {
  const wasEmpty = held.items.length === 0;
  for (const message of messages) receive(message);
  // An empty chat is not in the history, so what was typed in it goes along to the next new one.
  const isCarried = boxKey && wasEmpty && held.items.length === 0 && !opened?.draft.text;
  if (!isCarried && messages.some(({ type }) => type === 'opened')) boxKey = opened?.id;
  draw();
});
root.addEventListener('click', followClicks);
document.addEventListener('keydown', (event) => {
  if (event.key === 'Escape' && !event.defaultPrevented && !event.repeat && !isComposing(event) && state?.running)
    post({ type: 'stop' });
});
keepFocus(root);
post({ type: 'ready' });
