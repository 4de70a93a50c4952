import type { VNode } from 'preact';
import type { Ending } from '../agent/events.ts';
import { t } from '../agent/l10n.ts';
import { local, subjectOf } from '../session/labels.ts';
import type { CallItem, Item, UserItem } from '../session/view.ts';
import { post } from './bridge.ts';
import { Chips } from './chips.tsx';
import { Markdown } from './markdown.tsx';
import { Diff, Fold, Icon, IconButton, Pre, visible } from './parts.tsx';

const CALL_ICONS: Record<CallItem['state'], string> = {
  waiting: 'circle-large',
  running: 'loading',
  done: 'check',
  failed: 'error',
};
const callStates = (): Record<CallItem['state'], string> => ({
  waiting: t('Waiting'),
  running: t('Running'),
  done: t('Done'),
  failed: t('Failed'),
});
const fixLabels = (): Record<NonNullable<Ending['fix']>, string> => ({
  key: t('Set API key'),
  model: t('Pick model'),
  settings: t('Open settings'),
  'new-chat': t('New chat'),
});

export interface ItemProps {
  item: Item;
  /** Its buttons mean something now: the chat is idle and, for an ending, nothing has come after it. */
  canAct: boolean;
  isStreaming: boolean;
}

export function ItemView({ item, canAct, isStreaming }: ItemProps): VNode {
  switch (item.kind) {
    case 'user':
      return <UserMessage item={item} canEdit={canAct} />;
    case 'text':
      return <Markdown text={item.text} isStreaming={isStreaming} />;
    case 'thinking':
      return <Thinking text={item.text} isStreaming={isStreaming} />;
    case 'note':
      return <Note icon="mail" title={item.title} text={item.text} />;
    case 'compacted':
      return <Note icon="fold" title={t('Compacted into a summary')} text={item.text} />;
    case 'call':
      return <Call item={item} />;
    case 'ending':
      return <EndingView ending={item.ending} canAct={canAct} />;
  }
}

function UserMessage({
  item: { index, text, attachments = [], images = [] },
  canEdit,
}: {
  item: UserItem;
  canEdit: boolean;
}): VNode {
  return (
    <div class="user">
      <h2 class="unseen">{t('You said:')}</h2>
      <div class="words" tabIndex={text.length > 300 || text.split('\n').length > 12 ? 0 : undefined}>
        {text}
      </div>
      <Chips attachments={attachments} images={images} />
      {canEdit && <IconButton icon="edit" label={t('Edit and rewind')} onClick={() => post({ type: 'edit', index })} />}
    </div>
  );
}

/** Current models narrate their work in their thinking, so its first line is always in view. */
function Thinking({ text, isStreaming }: { text: string; isStreaming: boolean }): VNode {
  const gist = text.trim().slice(0, 200).split('\n')[0]?.replaceAll('**', '');
  const body = (): VNode => <Markdown text={text} isStreaming={isStreaming} />;
  return <Fold class="thinking" summary={<span class="subject">{gist}</span>} body={body} />;
}

function Note({ icon, title, text }: { icon: string; title: string; text: string }): VNode {
  const summary = (
    <>
      <Icon name={icon} />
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
      <span class="subject" title={subject}>
        {subject}
      </span>
      <span class="unseen">{callStates()[item.state]}</span>
    </>
  );
  const body = (): VNode =>
    item.diff ? (
      <Diff text={item.diff} />
    ) : (
      <>
        <Pre>{typeof command === 'string' ? `$ ${visible(command)}` : JSON.stringify(item.input, null, 2)}</Pre>
        {item.result && <Pre class="result">{item.result}</Pre>}
      </>
    );
  return (
    <div class="step">
      <Fold class={`call ${item.state}`} summary={summary} body={body} />
      {typeof path === 'string' && (
        <IconButton
          icon="go-to-file"
          label={t('Open {0}', path)}
          onClick={() => post({ type: 'open', target: path })}
        />
      )}
    </div>
  );
}

function EndingView({ ending: { status, reason, fix }, canAct }: { ending: Ending; canAct: boolean }): VNode {
  return (
    <div class={`ending ${status}`} role={status === 'failed' ? 'alert' : undefined}>
      <p>
        <Icon name={status === 'failed' ? 'error' : 'stop-circle'} />
        <span>{reason ?? t('{0}.', local.statusLabels()[status])}</span>
      </p>
      {canAct && (
        <div class="actions">
          {fix && (
            <button type="button" class="primary" onClick={() => post({ type: 'fix', fix })}>
              {fixLabels()[fix]}
            </button>
          )}
          <button type="button" class="secondary" onClick={() => post({ type: 'retry' })}>
            {status === 'failed' ? t('Try again') : t('Continue')}
          </button>
        </div>
      )}
    </div>
  );
}
