import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { t } from '../agent/l10n.ts';
import { announce } from './access.ts';
import { isComposing, isSubmit, post, useMessages } from './bridge.ts';
import { Chips } from './chips.tsx';
import { useCompletion } from './completion.tsx';
import { useDrafting } from './draft.ts';
import { Gauges } from './gauges.tsx';
import { Icon, IconButton } from './parts.tsx';
import { MAX_PICTURES, pictureOf } from './pictures.ts';
import type { Draft, PageState } from './protocol.ts';

const STEER_KEY = navigator.userAgent.includes('Macintosh') ? '⌘Enter' : 'Ctrl+Enter';

interface Props {
  id: string;
  saved: Draft;
  state: PageState;
  /** Told which earlier message is being edited. */
  onRewindTo(index: number | undefined): void;
}

export function Composer({ id, saved, state, onRewindTo }: Props): VNode {
  const drafting = useDrafting(id, saved);
  const { draft, editing } = drafting;
  const [fault, setFault] = useState<string>();
  const [notices, setNotices] = useState<string[]>([]);
  const [caret, setCaret] = useState<number>();
  const [pasting, setPasting] = useState(0);
  const ref = useRef<HTMLTextAreaElement>(null);
  const box = (): HTMLTextAreaElement => ref.current as HTMLTextAreaElement;
  const isChat = state.mode === 'chat';

  const noteCaret = (): void => setCaret(box().selectionStart === box().selectionEnd ? box().selectionEnd : undefined);
  const onInput = (): void => {
    drafting.change({ text: box().value });
    setFault(undefined);
    noteCaret();
  };
  const replace = (start: number, end: number, text: string): void => {
    box().focus();
    box().setRangeText(text, start, end, 'end');
    onInput();
  };
  const completion = useCompletion(draft.text, isChat ? caret : undefined, replace);
  useLayoutEffect(() => void queueMicrotask(() => onRewindTo(editing?.index)), [editing?.index]);
  useMessages((message) => {
    if (message.type === 'failed') setFault(message.reason);
    if (message.type === 'rewound') {
      setNotices(message.notices);
      announce([t('The chat is rewound.'), ...message.notices].join(' '));
    }
    if (message.type === 'returned') {
      drafting.restore(message.draft, message.rewindTo);
      setCaret(undefined);
      box().focus();
    }
    if (message.type === 'add') {
      const { text, attachment } = message;
      const { value, selectionEnd: at } = box();
      replace(at, at, text && /\S/.test(value.charAt(at - 1)) ? ` ${text}` : text);
      setCaret(undefined);
      const others = drafting.draft.attachments.filter(({ label }) => label !== attachment?.label);
      if (attachment) drafting.change({ attachments: [...others, attachment] });
    }
  });

  const canSend = pasting === 0 && (draft.text.trim() !== '' || draft.images.length > 0);
  /** Empties the box, for a button that is about to go away or be disabled. */
  const take = (): Draft => {
    setFault(undefined);
    setNotices([]);
    box().focus();
    return drafting.take();
  };
  const send = (steer: boolean): void => {
    if (canSend) post({ type: 'send', rewindTo: editing?.index, steer, draft: take() });
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (isComposing(event)) return;
    if (!completion.onKeyDown(event)) {
      if (isSubmit(event)) send(event.ctrlKey || event.metaKey);
      else if (event.key === 'Escape' && editing) take();
      else return;
    }
    event.preventDefault();
    // The workbench would take it for one of its own shortcuts as well.
    event.stopPropagation();
  };
  const onPaste = async ({ clipboardData }: ClipboardEvent): Promise<void> => {
    // An office program puts a picture of the text beside the text itself.
    if (!isChat || !clipboardData || clipboardData.types.includes('text/rtf')) return;
    const files = [...clipboardData.files].filter(({ type }) => type.startsWith('image/'));
    setPasting((count) => count + files.length);
    for (const file of files) {
      const image = await pictureOf(file).catch(() => undefined);
      const { images } = drafting.draft;
      if (!image) setFault(t('That picture could not be read. Use PNG, JPEG, GIF or WebP.'));
      else if (images.length >= MAX_PICTURES) setFault(t('A message can have at most {0} pictures.', MAX_PICTURES));
      else drafting.change({ images: [...images, image] });
      setPasting((count) => count - 1);
    }
  };

  return (
    <div class="composer">
      {fault && (
        <p class="fault" role="alert">
          {fault}
        </p>
      )}
      {notices.length > 0 && (
        <div class="banner notices">
          <div>
            {notices.map((notice) => (
              <p key={notice}>{notice}</p>
            ))}
          </div>
          <IconButton icon="close" label={t('Dismiss')} onClick={() => setNotices([])} />
        </div>
      )}
      {editing && (
        <div class="banner">
          <p id="rewinding">
            {t("Sending this rewinds the chat to here and undoes the agent's edits since. Yours are kept.")}
          </p>
          <div class="actions">
            <button
              type="button"
              class="secondary"
              onClick={() => post({ type: 'rewind', index: editing.index, draft: take() })}
            >
              {t('Rewind only')}
            </button>
            <button type="button" class="secondary" onClick={take}>
              {t('Cancel')}
            </button>
          </div>
        </div>
      )}
      {completion.popup}
      <div class="box">
        <Chips attachments={draft.attachments} images={draft.images} onChange={(change) => drafting.change(change)} />
        <textarea
          {...(isChat && completion.aria)}
          ref={ref}
          rows={2}
          aria-label={t('Message')}
          aria-describedby={editing && 'rewinding'}
          placeholder={placeholderOf(state)}
          value={draft.text}
          onInput={onInput}
          onKeyDown={onKeyDown}
          onKeyUp={({ key }) => /^(Arrow|Home|End|Page)/.test(key) && noteCaret()}
          onClick={noteCaret}
          onBlur={() => setCaret(undefined)}
          onPaste={onPaste}
        />
        <Footer state={state} canSend={canSend} send={send} />
      </div>
      <Gauges state={state} />
    </div>
  );
}

function placeholderOf({ mode, running, isPlanning }: PageState): string {
  if (mode !== 'chat') return running ? t('Steer this subagent') : t('Follow up with this subagent');
  if (running) return t('Enter queues, {0} steers, Esc stops', STEER_KEY);
  return isPlanning
    ? t('Ask for a plan. Nothing will be changed.')
    : t('Ask for a change. Type @ for context or / for commands.');
}

function Footer({ state, canSend, send }: { state: PageState; canSend: boolean; send(steer: boolean): void }): VNode {
  const { mode, model, effort, running, isPlanning } = state;
  const isQueueing = running && mode === 'chat';
  return (
    <footer>
      {mode === 'chat' ? (
        <>
          <button
            type="button"
            class="pill"
            aria-pressed={isPlanning}
            title={t('In plan mode the agent reads and plans, and changes nothing')}
            onClick={() => post({ type: 'plan', on: !isPlanning })}
          >
            <Icon name="checklist" />
            {t('Plan')}
          </button>
          <button
            type="button"
            class="pill model"
            title={t('Change the model or its effort')}
            onClick={() => post({ type: 'pickModel' })}
          >
            <span>{effort ? `${model} · ${effort}` : model}</span>
            <Icon name="chevron-down" />
          </button>
        </>
      ) : (
        <span class="meta">{model}</span>
      )}
      <span class="gap" />
      {running && (
        <IconButton
          icon="stop-circle"
          label={t('Stop')}
          hint={t('Stop (Esc)')}
          onClick={() => post({ type: 'stop' })}
        />
      )}
      {isQueueing && (
        <IconButton
          icon="debug-step-into"
          label={t('Steer')}
          hint={t('Steer: have it read at the next step ({0})', STEER_KEY)}
          disabled={!canSend}
          onClick={() => send(true)}
        />
      )}
      <IconButton
        icon="send"
        label={t('Send')}
        hint={isQueueing ? t('Send when this turn ends (Enter)') : t('Send (Enter)')}
        disabled={!canSend}
        onClick={() => send(false)}
      />
    </footer>
  );
}
