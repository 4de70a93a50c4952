import type { VNode } from 'preact';
import { t } from '../agent/l10n.ts';
import { Fold, IconButton, Pre } from './parts.tsx';
import type { Draft } from './protocol.ts';

const MAX_SHOWN_CHARS = 30_000;

interface Props extends Omit<Draft, 'text'> {
  /** Makes each removable. */
  onChange?(change: Partial<Draft>): void;
}

/** What goes with a message's text. */
export function Chips({ attachments, images, onChange }: Props): VNode {
  return (
    <div class="chips">
      {images.map(({ mediaType, data }, at) => (
        <div key={at} class="picture">
          <img src={`data:${mediaType};base64,${data}`} alt={t('Picture {0}', at + 1)} />
          {onChange && (
            <IconButton
              icon="close"
              label={t('Remove picture {0}', at + 1)}
              onClick={() => onChange({ images: images.toSpliced(at, 1) })}
            />
          )}
        </div>
      ))}
      {attachments.map(({ label, text }, at) => (
        <div key={`${at}:${label}`} class="chip">
          <Fold
            class="attachment"
            summary={
              <span class="subject" title={label}>
                {label}
              </span>
            }
            body={() => <Pre>{text.length > MAX_SHOWN_CHARS ? `${text.slice(0, MAX_SHOWN_CHARS)}…` : text}</Pre>}
          />
          {onChange && (
            <IconButton
              icon="close"
              label={t('Remove {0}', label)}
              onClick={() => onChange({ attachments: attachments.toSpliced(at, 1) })}
            />
          )}
        </div>
      ))}
    </div>
  );
}
