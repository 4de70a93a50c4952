import { stripVTControlCharacters } from 'node:util';
import * as vscode from 'vscode';
import type { Attachment } from '../agent/events.ts';
import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { realPath } from '../files/paths.ts';
import type { Host } from '../host/host.ts';
import { type Glance, workspaceFolderOf } from '../session/platform.ts';
import { lastEditor } from './last-editor.ts';

const MAX_PROBLEMS = 200;
const MAX_PROBLEM_CHARS = 1000;
const MAX_COMMANDS = 3;
const MAX_COMMAND_CHARS = 9000;

interface Command {
  line: string;
  /** The end of it, with its control sequences. */
  output: string;
  exitCode?: number;
}

let host: Host;
const commands = new Map<vscode.Terminal, Map<vscode.TerminalShellExecution, Command>>();

/** A terminal's output can be read only as it is written, so the end of its last few commands is kept in memory. */
export function watchGlances(given: Host): vscode.Disposable {
  host = given;
  return vscode.Disposable.from(
    vscode.window.onDidStartTerminalShellExecution(async ({ terminal, execution }) => {
      const command: Command = { line: execution.commandLine.value, output: '' };
      const earlier = [...(commands.get(terminal) ?? [])].slice(1 - MAX_COMMANDS);
      commands.set(terminal, new Map([...earlier, [execution, command]]));
      for await (const data of execution.read()) command.output = (command.output + data).slice(-4 * MAX_COMMAND_CHARS);
    }),
    vscode.window.onDidEndTerminalShellExecution(({ terminal, execution, exitCode }) => {
      const command = commands.get(terminal)?.get(execution);
      if (command) Object.assign(command, { line: execution.commandLine.value, exitCode });
    }),
    vscode.window.onDidCloseTerminal((terminal) => commands.delete(terminal)),
  );
}

export async function glance(at: Glance): Promise<Attachment> {
  return { selection, problems, terminal }[at]();
}

/** Tells whether agents may read a file unasked. It reads each folder's rules once. */
function readingRules(): (uri: vscode.Uri) => Promise<'ask' | 'deny' | undefined> {
  const guards = new Map<string, ReturnType<Host['rulebook']['guardIn']>>();
  return async ({ scheme, fsPath }) => {
    if (scheme === 'untitled') return undefined;
    const path = realPath(fsPath);
    const folder = workspaceFolderOf(host.platform, path);
    const reading = guards.get(folder) ?? host.rulebook.guardIn(folder);
    guards.set(folder, reading);
    const verdicts = [path, fsPath].map(await reading);
    return verdicts.includes('deny') ? 'deny' : verdicts.find(Boolean);
  };
}

async function selection(): Promise<Attachment> {
  const editor = lastEditor();
  const ranges = editor?.selections.filter(({ isEmpty }) => !isEmpty).sort((a, b) => a.start.compareTo(b.start)) ?? [];
  if (!editor || ranges.length === 0)
    throw new Refusal(t('Nothing is selected. Select some text, or remove @selection.'));
  const { document } = editor;
  const path = vscode.workspace.asRelativePath(document.uri);
  const lines = ranges.map(({ start, end }) => {
    const last = end.character === 0 ? end.line : end.line + 1;
    return last === start.line + 1 ? last : `${start.line + 1}-${last}`;
  });
  const text = ranges.map((range) => document.getText(range)).join('\n…\n');
  const verdict = await readingRules()(document.uri);
  if (verdict === 'deny') throw new Refusal(t('A deny rule keeps agents from reading {0}.', path));
  if (verdict) throw new Refusal(t('{0} may hold secrets, so it is not attached. Paste what you mean to send.', path));
  return { label: `${path}:${lines.join(',')}`, text };
}

async function problems(): Promise<Attachment> {
  const { Error: ERROR, Warning: WARNING } = vscode.DiagnosticSeverity;
  const verdictOn = readingRules();
  const all = vscode.languages.getDiagnostics();
  const rows: string[] = [];
  let left = 0;
  for (const severity of [ERROR, WARNING]) {
    for (const [uri, diagnostics] of all) {
      const found = diagnostics.filter((each) => each.severity === severity);
      // A message may quote its file.
      if (found.length === 0 || (rows.length < MAX_PROBLEMS && (await verdictOn(uri)))) continue;
      const shown = found.slice(0, MAX_PROBLEMS - rows.length);
      left += found.length - shown.length;
      for (const { range, message, source } of shown) {
        const place = `${vscode.workspace.asRelativePath(uri)}:${range.start.line + 1}:${range.start.character + 1}`;
        const kind = `${severity === ERROR ? 'error' : 'warning'}${source ? ` (${source})` : ''}`;
        rows.push(`${place} ${kind}: ${message.slice(0, MAX_PROBLEM_CHARS)}`);
      }
    }
  }
  if (rows.length === 0) throw new Refusal(t('The editor shows no errors or warnings. Remove @problems.'));
  return { label: t('Problems'), text: [...rows, ...(left > 0 ? [`[${left} more]`] : [])].join('\n').toWellFormed() };
}

function terminal(): Attachment {
  const { activeTerminal } = vscode.window;
  const seen = activeTerminal && commands.get(activeTerminal);
  if (!seen)
    throw new Refusal(
      t('No command has been seen in the active terminal. @terminal needs shell integration; run the command again.'),
    );
  const parts = [...seen.values()].map(({ line, output, exitCode }) => {
    // A progress bar draws over its own line, of which only the last state was left on screen.
    const rows = stripVTControlCharacters(output)
      .split(/\r*\n/)
      .map((row) => row.slice(row.trimEnd().lastIndexOf('\r') + 1));
    const text = rows.join('\n').trim();
    const shown = text.length > MAX_COMMAND_CHARS ? `[…]${text.slice(-MAX_COMMAND_CHARS)}` : text;
    // Even a silent command gives a control sequence. The editor drops all of one that ends within a few milliseconds.
    const lost = output === '' && '[The editor did not pass on its output.]';
    return [`$ ${line}`, shown, lost, exitCode !== undefined && `[Exit code ${exitCode}]`].filter(Boolean).join('\n');
  });
  return { label: t('Terminal: {0}', activeTerminal.name), text: parts.join('\n\n').toWellFormed() };
}
