import { join } from 'node:path';
import { permitFor } from '../../src/agent/loop.ts';
import { Permits } from '../../src/guard/permits.ts';
import { Rulebook } from '../../src/guard/rulebook.ts';
import { Approvals } from '../../src/session/approvals.ts';
import { Choices } from '../../src/session/choices.ts';
import { diskPlatform } from './platform.js';
import { scratch, scratchStorage } from './repository.js';

/** The real guard with no agent, to call tools by hand. `answer` gives the user's answer, or nothing to leave it open. */
export function openDesk({ answer = () => ({ allowed: true }), post, ...rest } = {}) {
  const options = { storageDir: scratchStorage(), folders: [scratch()], settings: {}, warnings: [], ...rest };
  const platform = diskPlatform(options);
  const approvals = new Approvals();
  const choices = new Choices(join(options.storageDir, 'choices.jsonl'), platform.warn);
  const parts = { platform, approvals, choices, rulebook: new Rulebook(platform, choices, () => []) };
  const [cwd] = options.folders;
  const permits = new Permits(parts, { site: { cwd, roots: [cwd] }, signal: new AbortController().signal, ...post });
  const asked = [];
  approvals.listeners.add((approval) => {
    if (!approvals.pending.includes(approval)) return;
    asked.push(approval);
    const given = answer(approval);
    if (given) void approvals.answer(approval.id, given);
  });
  const approve = (action, call) => permits.approve(action, { call });
  return {
    options,
    parts,
    asked,
    approve,
    outputDir: join(options.storageDir, 'outputs'),
    run: (tool, input, signal = new AbortController().signal) =>
      tool.run(input, { callId: 'call', signal, permit: permitFor(approve, { name: tool.name, input }) }),
  };
}
