import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { t } from '../agent/l10n.ts';

const PAGE_LINES = 1000;

export function Icon({ name }: { name: string }): VNode {
  return <span class={`codicon codicon-${name}`} aria-hidden="true" />;
}

/** `hint` is its tooltip, where that says more than its name. */
export function IconButton(props: {
  icon: string;
  label: string;
  hint?: string;
  disabled?: boolean;
  onClick(): void;
}): VNode {
  const { icon, label, hint = label, disabled, onClick } = props;
  return (
    <button type="button" class="icon" aria-label={label} title={hint} disabled={disabled} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

/** Text as it is, which the keyboard can scroll. */
export function Pre({ children, ...rest }: { children: string; class?: string; title?: string }): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <pre tabIndex={0} {...rest}>
      {children}
    </pre>
  );
}

/** Its body is not drawn until it is opened. */
export function Fold(props: { class: string; summary: ComponentChildren; body: () => ComponentChildren }): VNode {
  const [open, setOpen] = useState(false);
  return (
    <details class={`fold ${props.class}`} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name={open ? 'chevron-down' : 'chevron-right'} />
        {props.summary}
      </summary>
      {open && <div class="fold-body">{props.body()}</div>}
    </details>
  );
}

/** Spells out control and direction characters, which could make a command or an edit look like another. */
export function visible(text: string): string {
  const spell = (char: string): string => `‹U+${char.codePointAt(0)?.toString(16).toUpperCase().padStart(4, '0')}›`;
  return text.replace(/[^\P{Cc}\n\t]|[\p{Bidi_Control}\u200b\u2028\u2029\ufeff]/gu, spell);
}

export function Diff({ text }: { text: string }): VNode {
  const [shown, setShown] = useState(PAGE_LINES);
  const lines = text.replace(/\r?\n$/, '').split(/\r?\n/);
  const kinds: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'place', d: 'place' };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div class="diff" tabIndex={0}>
      {lines.slice(0, shown).map((line, i) => (
        <div key={i} class={kinds[line[0] ?? '']}>
          {visible(line)}
        </div>
      ))}
      {lines.length > shown && (
        <button type="button" class="link" onClick={() => setShown(shown + PAGE_LINES)}>
          {t('{0} more lines', lines.length - shown)}
        </button>
      )}
    </div>
  );
}
