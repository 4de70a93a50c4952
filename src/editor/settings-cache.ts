import * as vscode from 'vscode';

const known = new Map<string, unknown>();

/** Asking the editor for settings is slow, and they are needed at every step of every agent. */
export function untilSettingsChange<T>(key: string, read: () => T): T {
  if (!known.has(key)) known.set(key, read());
  return known.get(key) as T;
}

export function forgetSettings(): void {
  known.clear();
}

/** Listeners are called in order, so this must come before any other that reads a setting. */
export function watchSettings(): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.workspace.onDidChangeConfiguration(forgetSettings),
    vscode.workspace.onDidChangeWorkspaceFolders(forgetSettings),
  );
}
