const MAX_SPOKEN_CHARS = 4000;
const KEPT_ANNOUNCEMENTS = 4;

// In a shadow root, so that finding and selecting text in the page do not meet each reply twice.
const voice = Object.assign(document.createElement('div'), { ariaLive: 'polite' });
const booth = Object.assign(document.createElement('div'), { className: 'unseen' });
booth.attachShadow({ mode: 'closed' }).append(voice);
document.body.append(booth);

/** Has a screen reader say it, once. */
export function announce(text: string): void {
  voice.append(Object.assign(document.createElement('p'), { textContent: text.slice(0, MAX_SPOKEN_CHARS) }));
  if (voice.childElementCount > KEPT_ANNOUNCEMENTS) voice.firstElementChild?.remove();
}

/** When what has the focus goes away, the focus goes to the log if it was in there, and otherwise to the box. */
export function keepFocus(root: HTMLElement): void {
  let focused: { element: Element; log: HTMLElement | null } | undefined;
  const rescue = (): void => {
    if (!document.hasFocus() || document.activeElement !== document.body) return;
    const log = focused?.log?.isConnected ? focused.log : undefined;
    (log ?? root.querySelector('textarea') ?? root.querySelector<HTMLElement>('.log'))?.focus({ preventScroll: true });
  };
  root.addEventListener('focusin', ({ target }) => {
    const element = target as Element;
    focused = { element, log: element.closest('.log') };
  });
  new MutationObserver(() => focused?.element.isConnected || rescue()).observe(root, {
    childList: true,
    subtree: true,
  });
  // The editor's command to focus the view reaches only the window.
  window.addEventListener('focus', () => {
    focused = undefined;
    rescue();
  });
}
