import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { t } from '../agent/l10n.ts';
import type { SlashCommand } from '../host/chat.ts';
import { isSubmit, post, useMessages } from './bridge.ts';
import { Icon } from './parts.tsx';
import type { Suggestion } from './protocol.ts';

const LIST_ID = 'completions';
const MAX_TOKEN_CHARS = 300;
const MAX_COMMANDS = 50;
/** A mention that ends at the caret. As in `host/mentions.ts`, the `@` of an address starts none. */
const MENTION = /(?<![\w@./\\])@(?:"([^"\n]*)|([^\s"`#，。；：？！、）]*))$/;

interface Token {
  kind: 'mention' | 'command';
  start: number;
  query: string;
}

function tokenAt(text: string, caret: number): Token | undefined {
  const before = text.slice(Math.max(caret - MAX_TOKEN_CHARS, 0), caret);
  if (caret < MAX_TOKEN_CHARS && /^\/\S*$/.test(before)) return { kind: 'command', start: 0, query: before.slice(1) };
  const [whole, quoted, bare = ''] = MENTION.exec(before) ?? [];
  return whole ? { kind: 'mention', start: caret - whole.length, query: quoted ?? bare } : undefined;
}

interface Completion {
  popup: VNode | undefined;
  /** What makes the box a combobox. */
  aria: Record<string, string | boolean | undefined>;
  /** Whether it took the key. */
  onKeyDown(event: KeyboardEvent): boolean;
}

/** Offers what the `@` or `/` at the caret could become. There is no `caret` while nothing is to be offered. */
export function useCompletion(
  text: string,
  caret: number | undefined,
  replace: (start: number, end: number, text: string) => void,
): Completion {
  const [commands, setCommands] = useState<SlashCommand[]>([]);
  const [found, setFound] = useState<{ query: string; suggestions: Suggestion[] }>();
  const [chosen, setChosen] = useState(0);
  const [dismissedAt, setDismissedAt] = useState<number>();
  /** Enter came before the matches for what was typed, so it takes the first of them once they are here. */
  const isOwed = useRef(false);
  const typed = caret === undefined ? undefined : tokenAt(text, caret);
  const token = typed?.start === dismissedAt ? undefined : typed;
  const { kind, query = '' } = token ?? {};

  useMessages((message) => {
    if (message.type === 'commands') setCommands(message.commands);
    if (message.type === 'suggestions' && kind === 'mention' && message.query === query) setFound(message);
  });
  useLayoutEffect(() => void (kind === 'command' && post({ type: 'listCommands' })), [kind]);
  useLayoutEffect(() => void (typed || setDismissedAt(undefined)), [!typed]);
  useLayoutEffect(() => {
    setChosen(0);
    isOwed.current = false;
    if (kind === 'mention') post({ type: 'suggest', query });
    else setFound(undefined);
  }, [kind, query]);

  const rows = kind === 'command' ? matching(commands, query) : kind ? (found?.suggestions ?? []) : [];
  const active = Math.min(chosen, rows.length - 1);
  const pick = (row: Suggestion | undefined): void => {
    if (!token || !row || caret === undefined) return;
    // The rest of a word that the caret is in goes too.
    const [rest = ''] = /^[\w./-]* ?/.exec(text.slice(caret)) ?? [];
    replace(token.start, caret + rest.length, `${row.text} `);
  };
  useLayoutEffect(() => {
    if (isOwed.current) pick(rows[0]);
    isOwed.current = false;
  }, [found]);
  useLayoutEffect(
    () => document.getElementById(`${LIST_ID}-${active}`)?.scrollIntoView({ block: 'nearest' }),
    [active, found],
  );

  const onKeyDown = (event: KeyboardEvent): boolean => {
    const { key, shiftKey, ctrlKey, metaKey } = event;
    if (rows.length === 0 || shiftKey || ctrlKey || metaKey) return false;
    // A command that is typed out in full needs no completing before it is sent.
    if (isSubmit(event) && kind === 'command' && rows[active]?.text === text) return false;
    if (key === 'ArrowDown' || key === 'ArrowUp')
      setChosen((active + rows.length + (key === 'ArrowDown' ? 1 : -1)) % rows.length);
    else if (key === 'Escape') setDismissedAt(token?.start);
    else if (key !== 'Tab' && key !== 'Enter') return false;
    else if (kind === 'mention' && found?.query !== query) isOwed.current = true;
    else pick(rows[active]);
    return true;
  };

  const isOpen = rows.length > 0;
  const usage = commands.find(({ name }) => text.startsWith(`/${name} `))?.usage;
  const List = kind === 'command' ? Commands : Mentions;
  return {
    popup: isOpen ? (
      <List rows={rows} active={active} pick={pick} />
    ) : usage ? (
      <p class="meta usage">{usage}</p>
    ) : undefined,
    aria: {
      role: 'combobox',
      'aria-autocomplete': 'list',
      'aria-haspopup': kind === 'command' ? 'grid' : 'listbox',
      'aria-expanded': isOpen,
      'aria-controls': isOpen ? LIST_ID : undefined,
      'aria-activedescendant': isOpen ? `${LIST_ID}-${active}` : undefined,
    },
    onKeyDown,
  };
}

/** Those whose names start with `query` come before those that only hold it. */
function matching(commands: SlashCommand[], query: string): Suggestion[] {
  const placeIn = ({ name }: SlashCommand): number => name.toLowerCase().indexOf(query.toLowerCase());
  const rankOf = (command: SlashCommand): number => (command.name === query ? -1 : Math.sign(placeIn(command)));
  return commands
    .filter((command) => placeIn(command) >= 0)
    .sort((a, b) => rankOf(a) - rankOf(b))
    .slice(0, MAX_COMMANDS)
    .map(({ name, usage, summary }) => ({ text: `/${name}`, label: usage, detail: summary, icon: '' }));
}

interface ListProps {
  rows: Suggestion[];
  active: number;
  pick(row: Suggestion): void;
}

/** The focus stays in the box, whose keys work the list. */
const popupProps = { id: LIST_ID, class: 'completions', onMouseDown: (event: MouseEvent) => event.preventDefault() };

function Mentions({ rows, active, pick }: ListProps): VNode {
  return (
    <div {...popupProps} role="listbox" aria-label={t('Mentions')}>
      {rows.map((row, at) => (
        <button
          key={row.text}
          type="button"
          id={`${LIST_ID}-${at}`}
          role="option"
          tabIndex={-1}
          aria-selected={at === active}
          title={row.text}
          onClick={() => pick(row)}
        >
          <Icon name={row.icon} />
          <span class="name">{row.label}</span> <span class="meta">{row.detail}</span>
        </button>
      ))}
    </div>
  );
}

function Commands({ rows, active, pick }: ListProps): VNode {
  return (
    // biome-ignore lint/a11y/noNoninteractiveElementToInteractiveRole: a table is what a grid is made of
    <table {...popupProps} role="grid" aria-label={t('Commands')}>
      <tbody>
        {rows.map((row, at) => (
          <tr key={row.text} id={`${LIST_ID}-${at}`} aria-selected={at === active}>
            <td>
              <button type="button" tabIndex={-1} title={row.detail} onClick={() => pick(row)}>
                <span class="name">{row.label}</span> <span class="meta">{row.detail}</span>
              </button>
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
