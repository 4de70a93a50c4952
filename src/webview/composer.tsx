import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Attachment } from '../agent/events.ts';
import { formatUsage } from '../session/labels.ts';
import type { View } from '../session/view.ts';
import { isSubmit, post, saveDraft, savedDraft } from './bridge.ts';
import { Icon } from './parts.tsx';
import type { PageState, ToPage } from './protocol.ts';

interface Props {
  state: PageState;
  view: View;
  unsent?: { text: string; reason: string };
}

export function Composer({ state, view, unsent }: Props): VNode {
  const [text, setText] = useState(savedDraft);
  const [fault, setFault] = useState<string>();
  const box = useRef<HTMLTextAreaElement>(null);
  const change = (value: string): void => {
    setText(value);
    setFault(undefined);
    saveDraft(value);
  };
  const [attachments, setAttachments] = useState<Attachment[]>([]);
  useLayoutEffect(() => {
    const listener = ({ data }: MessageEvent<ToPage[]>): void => {
      for (const message of data) {
        if (message.type !== 'add' || !box.current) continue;
        const { text, attachment } = message;
        box.current.setRangeText(text, box.current.selectionStart, box.current.selectionEnd, 'end');
        change(box.current.value);
        if (attachment) setAttachments((others) => [...others, attachment]);
        box.current.focus();
      }
    };
    window.addEventListener('message', listener);
    return () => window.removeEventListener('message', listener);
  }, []);
  useEffect(() => {
    if (!unsent) return;
    change([unsent.text, savedDraft()].filter(Boolean).join('\n'));
    setFault(unsent.reason);
  }, [unsent]);

  // A subagent reads messages between its steps. In the chat, only a command can go while a turn runs.
  const isCommand = state.slashCommands.some(({ name }) => text.startsWith(`/${name} `));
  const canSend = text.trim() !== '' && (!view.running || state.mode === 'run' || isCommand);
  const send = (): void => {
    if (!canSend) return;
    post({ type: 'send', text, attachments });
    setAttachments([]);
    change('');
  };
  const typed = /^\/(\S*)(\s?)/.exec(text);
  const hints = state.slashCommands.filter(
    ({ name }) => typed && (typed[2] ? name === typed[1] : name.startsWith(typed[1] ?? '')),
  );
  const placeholder =
    state.mode === 'chat'
      ? 'Ask for a change, or / for teams'
      : view.running
        ? 'Steer this subagent'
        : 'Follow up with this subagent';

  return (
    <div class="composer">
      {fault && (
        <p class="fault" role="alert">
          {fault}
        </p>
      )}
      {hints.map(({ name, usage, summary }) => (
        <button
          key={name}
          type="button"
          class="hint"
          onClick={() => {
            if (!typed?.[2]) change(`/${name} `);
            box.current?.focus();
          }}
        >
          <code>{usage}</code> <span class="meta">{summary}</span>
        </button>
      ))}
      {attachments.map((each) => (
        <button
          key={each.label}
          type="button"
          class="hint"
          onClick={() => setAttachments(attachments.filter((other) => other !== each))}
        >
          {each.label} <Icon name="close" />
        </button>
      ))}
      <div class="box">
        <textarea
          ref={box}
          rows={2}
          aria-label="Message"
          placeholder={placeholder}
          value={text}
          onInput={(event) => change(event.currentTarget.value)}
          onKeyDown={(event) => {
            if (!isSubmit(event)) return;
            event.preventDefault();
            send();
          }}
        />
        <footer>
          <span class="meta">
            {[state.model, view.usage.tokens > 0 && formatUsage(view.usage)].filter(Boolean).join(' · ')}
          </span>
          {view.running && (
            <button type="button" class="icon" aria-label="Stop" title="Stop" onClick={() => post({ type: 'stop' })}>
              <Icon name="stop-circle" />
            </button>
          )}
          <button type="button" class="icon" aria-label="Send" title="Send (Enter)" disabled={!canSend} onClick={send}>
            <Icon name="send" />
          </button>
        </footer>
      </div>
    </div>
  );
}
