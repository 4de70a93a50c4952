import type { VNode } from 'preact';
import type { Ending } from '../agent/events.ts';
import { STATUS_LABELS, subjectOf } from '../session/labels.ts';
import type { CallItem, Item } from '../session/view.ts';
import { post } from './bridge.ts';
import { Markdown } from './markdown.tsx';
import { Diff, Fold, Icon, visible } from './parts.tsx';

const CALL_ICONS: Record<CallItem['state'], string> = {
  waiting: 'circle-large',
  running: 'loading',
  done: 'check',
  failed: 'error',
};
const FIX_LABELS: Record<NonNullable<Ending['fix']>, string> = {
  model: 'Pick model',
  key: 'Set API key',
  settings: 'Open settings',
  'new-chat': 'New chat',
};

/** `canAct` is for the last item of an idle chat: only there do an ending's buttons mean anything. */
export function ItemView({ item, canAct }: { item: Item; canAct: boolean }): VNode {
  switch (item.kind) {
    case 'user':
      return <div class="user">{item.text}</div>;
    case 'text':
      return <Markdown text={item.text} />;
    case 'thinking':
      return <Thinking text={item.text} />;
    case 'note':
      return <Note title={item.title} text={item.text} />;
    case 'call':
      return <Call item={item} />;
    case 'ending':
      return <EndingView ending={item.ending} canAct={canAct} />;
  }
}

/** Current models narrate their work in their thinking, so its first line is always in view. */
export function Thinking({ text }: { text: string }): VNode {
  const gist = text.trim().slice(0, 200).split('\n')[0]?.replaceAll('**', '');
  return <Fold class="thinking" summary={<span class="subject">{gist}</span>} body={() => <Markdown text={text} />} />;
}

function Note({ title, text }: { title: string; text: string }): VNode {
  const summary = (
    <>
      <Icon name="mail" />
      <span class="subject">{title}</span>
    </>
  );
  return <Fold class="note" summary={summary} body={() => <Markdown text={text} />} />;
}

function Call({ item }: { item: CallItem }): VNode {
  const { file_path: path, command } = (item.input ?? {}) as Record<string, unknown>;
  const subject = subjectOf(item.input);
  const summary = (
    <>
      <Icon name={CALL_ICONS[item.state]} />
      <span class="name">{item.name}</span>
      {typeof path === 'string' ? (
        <a class="subject" href="#open" data-target={path} title={path}>
          {subject}
        </a>
      ) : (
        <span class="subject">{subject}</span>
      )}
    </>
  );
  const body = (): VNode =>
    item.diff ? (
      <Diff text={item.diff} />
    ) : (
      <>
        <pre>{typeof command === 'string' ? `$ ${visible(command)}` : JSON.stringify(item.input, null, 2)}</pre>
        {item.result && <pre class="result">{item.result}</pre>}
      </>
    );
  return <Fold class={`call ${item.state}`} summary={summary} body={body} />;
}

function EndingView({ ending: { status, reason, fix }, canAct }: { ending: Ending; canAct: boolean }): VNode {
  return (
    <div class={`ending ${status}`} role={status === 'failed' ? 'alert' : undefined}>
      <p>
        <Icon name={status === 'failed' ? 'error' : 'stop-circle'} />
        <span>{reason ?? `${STATUS_LABELS[status]}.`}</span>
      </p>
      {canAct && (
        <div class="actions">
          {fix && (
            <button type="button" class="primary" onClick={() => post({ type: 'fix', fix })}>
              {FIX_LABELS[fix]}
            </button>
          )}
          <button type="button" class="secondary" onClick={() => post({ type: 'retry' })}>
            {status === 'failed' ? 'Try again' : 'Continue'}
          </button>
        </div>
      )}
    </div>
  );
}
