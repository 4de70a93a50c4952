import type { FromPage } from './protocol.ts';

interface Saved {
  draft: string;
}

declare function acquireVsCodeApi(): {
  postMessage(message: FromPage): void;
  getState(): Saved | undefined;
  setState(state: Saved): void;
};

const editor = acquireVsCodeApi();

export function post(message: FromPage): void {
  editor.postMessage(message);
}

export function savedDraft(): string {
  return editor.getState()?.draft ?? '';
}

export function saveDraft(draft: string): void {
  editor.setState({ draft });
}

/** Enter that is meant for us, and not for an input method that is composing a word. */
export function isSubmit(event: KeyboardEvent): boolean {
  return event.key === 'Enter' && !event.shiftKey && !event.isComposing && event.keyCode !== 229;
}
