import type { Action, CallSummary, Verdict } from '../agent/tool.ts';
import { judgeCommand } from '../permissions/commands.ts';
import { mcpName } from '../permissions/mcp-names.ts';
import { judgeAgent, judgeHost, judgeMcp, judgeTool } from '../permissions/names.ts';
import type { Anchors } from '../permissions/path-patterns.ts';
import { type Access, isOfRule, pathJudge } from '../permissions/paths.ts';
import { type Rules, type Ruling, strictest } from '../permissions/rules.ts';
import { runsByItself } from '../permissions/self-running.ts';
import type { Subject } from '../permissions/suggest.ts';
import { type Wording, wordsIn } from '../session/labels.ts';
import type { Settings } from '../session/platform.ts';

const READ_ONLY_REASON = 'Offshoot is in read-only mode (offshoot.permissionMode), so nothing can be changed or run.';

export interface Case {
  action: Action;
  call?: CallSummary;
  /** The action as rules see it, in the user's own folders. */
  subject?: Subject;
  anchors: Anchors;
  /** The other folders that it is in. */
  within: string[];
  mode: Settings['permissionMode'];
  /** It is done in a worktree, from which nothing reaches the user but by Accept. */
  inCopy: boolean;
  /** The user has just asked for this very thing. */
  asked?: boolean;
  /** For the note to whoever is asked. A refusal is for the model, and so in English. */
  t: Wording;
}

/** Whether an action goes ahead, is refused, or is the user's to decide. The rules of `outer` folders can only restrict. */
export async function decide(
  given: Case,
  rules: Rules,
  outer: { project: string; rules: Rules }[] = [],
): Promise<Verdict | { ask: true; note?: string }> {
  const { action, mode, inCopy, t } = given;
  const { kind } = action;
  const onlyReads = kind === 'read' || kind === 'agent' || (kind === 'host' && !!action.page);
  if (mode === 'readOnly' && !onlyReads) return { allowed: false, reason: READ_ONLY_REASON };
  const further = await Promise.all(
    outer.map(({ project, rules }) => rulingOn({ ...given, anchors: { ...given.anchors, project } }, rules)),
  );
  const ruling = strictest(
    await rulingOn(given, rules),
    ...further.filter((each) => isOfRule(each) && each?.verdict !== 'allow'),
  );
  if (ruling?.verdict === 'deny')
    return {
      allowed: false,
      reason: `The rule ${ruling.rule} in ${ruling.source} forbids this. Do not try another way.`,
    };
  if (ruling?.verdict === 'ask') {
    return {
      ask: true,
      note: !isOfRule(ruling) ? t('It may hold secrets.') : noteOn(ruling, t),
    };
  }
  // No rule covers these, or one for editing would let an agent write itself any other.
  if (kind === 'edit' && !inCopy && (runsByItself(action.path) || runsByItself(action.given)))
    return { ask: true, note: t('This file runs by itself, or sets what agents may do.') };
  const selfRunning = kind === 'accept' ? action.paths.filter(runsByItself) : [];
  if (selfRunning.length > 0)
    return { ask: true, note: t('It changes what runs by itself: {0}.', wordsIn(t).firstFew(selfRunning)) };
  const isFree =
    ruling?.verdict === 'allow' ||
    kind === 'read' ||
    kind === 'agent' ||
    kind === 'note' ||
    (kind === 'edit' && (inCopy || mode === 'acceptEdits')) ||
    (kind === 'command' && ((inCopy && action.sandbox === 'inside') || (given.asked && action.sandbox !== 'missing')));
  return isFree ? { allowed: true } : { ask: true };
}

function noteOn({ rule, source }: Ruling, t: Wording): string {
  if (source === 'your settings') return t('The rule {0} in your settings asks.', rule);
  if (source === 'the workspace settings') return t('The rule {0} in the workspace settings asks.', rule);
  return t('The rule {0} in {1} asks.', rule, source);
}

async function rulingOn({ action, call, subject, anchors, inCopy }: Case, rules: Rules): Promise<Ruling | undefined> {
  const ofCall = call && judgeTool(rules, call.name, call.input);
  switch (subject?.kind) {
    case 'command': {
      const isInside = action.kind === 'command' && action.sandbox === 'inside';
      // In the user's folder, a file that does not exist yet is not protected from being made.
      const confined: Access[] = !isInside ? [] : inCopy ? ['read', 'write'] : ['read'];
      return strictest(ofCall, await judgeCommand(rules, subject.command, { ...anchors, ...subject, confined }));
    }
    case 'host':
      return judgeHost(rules, subject.host, subject.page);
    case 'mcp':
      return judgeMcp(rules, mcpName(subject));
    case 'read':
    case 'write':
      return strictest(ofCall, pathJudge(rules, anchors)(subject.kind, subject));
    case undefined:
      return action.kind === 'agent' ? strictest(ofCall, judgeAgent(rules, action.name)) : undefined;
  }
}
