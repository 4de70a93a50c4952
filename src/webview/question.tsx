import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { t } from '../agent/l10n.ts';
import type { Action } from '../agent/tool.ts';
import type { Approval } from '../session/approvals.ts';
import { isSubmit, post } from './bridge.ts';
import { Icon } from './parts.tsx';

interface Props {
  approval: Approval;
  question: Extract<Action, { kind: 'question' }>;
}

/** The answer is the chosen options, and then the user's own words. */
export function QuestionView({ approval: { id }, question: { text, options, multiple } }: Props): VNode {
  const [chosen, setChosen] = useState<number[]>([]);
  const [words, setWords] = useState('');
  const labels = options.filter((_, at) => chosen.includes(at)).map(({ label }) => label);
  const reason = [...labels, words.trim()].filter(Boolean).join('; ');
  const answer = (): void => void (reason && post({ type: 'answer', id, allowed: true, reason }));
  const onKeyDown = (event: KeyboardEvent): void => void (isSubmit(event) && answer());
  const choose = (at: number, isOn: boolean): void =>
    setChosen([...(multiple ? chosen.filter((other) => other !== at) : []), ...(isOn ? [at] : [])]);
  return (
    <section class="approval question" aria-label={t('Question')}>
      <fieldset>
        <legend>
          <Icon name="question" />
          <span>{text}</span>
        </legend>
        {options.map(({ label, description }, at) => (
          <label key={at}>
            <input
              type={multiple ? 'checkbox' : 'radio'}
              name={id}
              checked={chosen.includes(at)}
              onChange={(event) => choose(at, event.currentTarget.checked)}
              onKeyDown={onKeyDown}
            />
            <span>
              {label} {description && <span class="meta">{description}</span>}
            </span>
          </label>
        ))}
      </fieldset>
      <input
        type="text"
        aria-label={t('Your own answer')}
        placeholder={t('Answer in your own words')}
        value={words}
        onInput={({ currentTarget: { value } }) => {
          // Starting to type is a choice of its own, where only one can be made.
          if (!multiple && words === '') setChosen([]);
          setWords(value);
        }}
        onKeyDown={onKeyDown}
      />
      <div class="actions">
        <button type="button" class="primary" disabled={!reason} onClick={answer}>
          {t('Answer')}
        </button>
        {/* The second click of a double click would land on the next question. */}
        <button
          type="button"
          class="secondary"
          onClick={({ detail }) => detail < 2 && post({ type: 'answer', id, allowed: false })}
        >
          {t('Skip')}
        </button>
      </div>
    </section>
  );
}
