import { render } from 'preact';
import { applyToView, emptyView } from '../session/view.ts';
import { ApprovalView } from './approval.tsx';
import { post } from './bridge.ts';
import { Composer } from './composer.tsx';
import { Log } from './log.tsx';
import { followLinks } from './markdown.tsx';
import type { Card, PageState, ToPage } from './protocol.ts';

const root = document.getElementById('root') as HTMLElement;
const cards = new Map<string, Card>();
let view = emptyView();
let state: PageState | undefined;
let unsent: { text: string; reason: string } | undefined;
/** Changes with the conversation, so that what was unfolded in one is not unfolded in the next. */
let generation = 0;

function receive(message: ToPage): void {
  switch (message.type) {
    case 'events':
      if (message.reset) [view, generation] = [emptyView(), generation + 1];
      for (const event of message.events) applyToView(view, event);
      break;
    case 'cards':
      if (message.reset) cards.clear();
      for (const card of message.cards) cards.set(card.id, card);
      break;
    case 'state':
      state = message.state;
      break;
    case 'unsent':
      unsent = message;
      break;
  }
}

function draw(): void {
  if (!state) return;
  const [approval, ...waiting] = state.approvals;
  const page = state.fault ? (
    <p class="fault" role="alert">
      {state.fault}
    </p>
  ) : (
    <main data-mode={state.mode}>
      <Log key={generation} view={view} cards={[...cards.values()]} state={state} />
      {approval && <ApprovalView key={approval.id} approval={approval} waiting={waiting.length} />}
      {state.mode !== 'bridge' && <Composer state={state} view={view} unsent={unsent} />}
    </main>
  );
  render(page, root);
}

window.addEventListener('message', ({ data }: MessageEvent<ToPage[]>) => {
  for (const message of data) receive(message);
  draw();
});
root.addEventListener('click', followLinks);
post({ type: 'ready' });
