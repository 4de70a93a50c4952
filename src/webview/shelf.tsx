import type { VNode } from 'preact';
import { t } from '../agent/l10n.ts';
import type { Todo } from '../tools/todo.ts';
import { post } from './bridge.ts';
import { Fold, Icon, IconButton, visible } from './parts.tsx';
import type { PageState } from './protocol.ts';

const TODO_ICONS = { pending: 'circle-large', in_progress: 'arrow-circle-right', completed: 'pass' };

/** What stays in view between the log and the box. */
export function Shelf({ state: { todos, jobs, waiting, mode } }: { state: PageState }): VNode {
  return (
    <div class="shelf">
      {todos.length > 0 && <Todos todos={todos} />}
      {jobs.length > 0 && (
        <ul aria-label={t('Background commands')}>
          {jobs.map(({ id, command }) => (
            <li key={id}>
              <Icon name="terminal" />
              <span class="subject command" title={command}>
                {visible(command)}
              </span>
              <IconButton icon="output" label={t('Show the log')} onClick={() => post({ type: 'showJob', id })} />
              <IconButton
                icon="stop-circle"
                label={t('Stop this command')}
                onClick={() => post({ type: 'stopJob', id })}
              />
            </li>
          ))}
        </ul>
      )}
      {mode === 'chat' && waiting.length > 0 && (
        <ul aria-label={t('Waiting to be read')}>
          {waiting.map(({ id, text, isSteering }) => (
            <li key={id}>
              <Icon name={isSteering ? 'debug-step-into' : 'watch'} />
              <span class="subject" title={text}>
                {text || t('Picture')}
              </span>
              {isSteering ? (
                <span class="meta">{t('Next step')}</span>
              ) : (
                <IconButton
                  icon="debug-step-into"
                  label={t('Send now')}
                  onClick={() => post({ type: 'sendNow', id })}
                />
              )}
              <IconButton icon="edit" label={t('Edit')} onClick={() => post({ type: 'editWaiting', id })} />
              <IconButton icon="close" label={t('Remove')} onClick={() => post({ type: 'withdraw', id })} />
            </li>
          ))}
        </ul>
      )}
    </div>
  );
}

function Todos({ todos }: { todos: Todo[] }): VNode {
  const states = { pending: t('To do'), in_progress: t('In progress'), completed: t('Done') };
  const done = todos.filter(({ status }) => status === 'completed').length;
  const summary = (
    <>
      <span class="name">{t('To-dos {0}/{1}', done, todos.length)}</span>
      <span class="subject">{todos.find(({ status }) => status === 'in_progress')?.content}</span>
    </>
  );
  const body = (): VNode => (
    <ul>
      {todos.map(({ content, status }, at) => (
        <li key={at} class={status}>
          <Icon name={TODO_ICONS[status]} />
          <span>{content}</span>
          <span class="unseen">{states[status]}</span>
        </li>
      ))}
    </ul>
  );
  return <Fold class="todos" summary={summary} body={body} />;
}
