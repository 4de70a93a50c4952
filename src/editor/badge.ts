import type * as vscode from 'vscode';

/** The editor hides a badge of zero, but would still add its words to the sidebar icon's tooltip. */
export function badgeOf(value: number, tooltip: string): vscode.ViewBadge {
  return { value, tooltip: value > 0 ? tooltip : '' };
}
