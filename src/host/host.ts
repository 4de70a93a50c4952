import { join } from 'node:path';
import { messageOf } from '../agent/refusal.ts';
import { Checks } from '../checks/checks.ts';
import { Agents } from '../context-engine/agents.ts';
import { createContextEngine } from '../context-engine/index.ts';
import { emptyTrash } from '../git/spares.ts';
import { Rulebook } from '../guard/rulebook.ts';
import { Guidance } from '../guidance/guidance.ts';
import { McpServers } from '../mcp/servers.ts';
import { connect } from '../models/connect.ts';
import { Accepts } from '../proposals/accepts.ts';
import { Conflicts } from '../proposals/conflicts.ts';
import { Decisions } from '../proposals/decisions.ts';
import { Proposals } from '../proposals/proposals.ts';
import { Receipts } from '../proposals/receipts.ts';
import { MemoryDirectory } from '../recall/directory.ts';
import { Memories } from '../recall/memories.ts';
import { Findings } from '../reviews/findings.ts';
import { isTeam, Ledger } from '../runs/ledger.ts';
import { addresseeOf } from '../runs/origin.ts';
import { recordOutcome } from '../runs/outcome.ts';
import { worktreesDirOf } from '../runs/places.ts';
import { userRights } from '../runs/rights.ts';
import { reviewable } from '../runs/run.ts';
import { Sandbox } from '../sandbox/sandbox.ts';
import { Approvals } from '../session/approvals.ts';
import { Choices } from '../session/choices.ts';
import type { Platform } from '../session/platform.ts';
import { knowSecret } from '../session/secrets.ts';
import { Transcripts } from '../session/transcript.ts';
import { WindowLease } from '../session/window.ts';
import { Furnisher } from '../subagents/furnisher.ts';
import { Supervisor, type SupervisorParts } from '../subagents/supervisor.ts';
import { Workers } from '../subagents/workers.ts';
import { Teams } from '../teams/teams.ts';
import { AgentFiles } from './agent-files.ts';
import { Chats } from './chats.ts';
import { Jobs } from './jobs.ts';
import { MainAgent } from './main-agent.ts';
import { SharedCopy } from './shared-copy.ts';
import { keepUp } from './upkeep.ts';

const WATCH_OTHER_WINDOWS_MS = 1000;

/** Offshoot without the editor: everything that the views, the commands and the API work through. */
export interface Host extends SupervisorParts {
  supervisor: Supervisor;
  decisions: Decisions;
  conflicts: Conflicts;
  checks: Checks;
  teams: Teams;
  findings: Findings;
  agentFiles: AgentFiles;
  chats: Chats;
  jobs: Jobs;
  mainAgent: MainAgent;
  /** Resolves once what was stored is loaded, and what a crash left behind is put right. */
  ready: Promise<void>;
  close(): Promise<void>;
}

export function createHost(platform: Platform): Host {
  const { storageDir, warn } = platform;
  const agents = new Agents();
  const ledger = new Ledger(join(storageDir, 'runs.jsonl'), warn);
  const lease = new WindowLease(join(storageDir, 'windows'));
  const receipts = new Receipts(platform, ledger, lease);
  const proposals = new Proposals(ledger, receipts, warn);
  const choices = new Choices(join(storageDir, 'choices.jsonl'), warn);
  const approvals = new Approvals();
  const memories = new Memories(platform, agents, new MemoryDirectory({ platform, approvals, choices }));
  const rulebook = new Rulebook(platform, choices, () => memories.directory.guarded);
  const sandbox = new Sandbox({ script: platform.scripts.sandbox });
  const parts: SupervisorParts = {
    memories,
    mcp: new McpServers({ platform, approvals, choices, askInput: platform.askInput }),
    guidance: new Guidance({ platform, approvals, rulebook, sandbox, choices }),
    platform,
    agents,
    ledger,
    proposals,
    accepts: new Accepts(ledger, proposals, receipts, platform.store),
    transcripts: new Transcripts(join(storageDir, 'transcripts'), warn),
    approvals,
    rulebook,
    sandbox,
    choices,
    furnisher: new Furnisher({ platform, approvals, choices, rulebook }),
    workers: new Workers(platform, ledger),
    lease,
    send: connect(platform.endpoint, platform.editorModel),
    engine: createContextEngine({
      agents,
      userChoices: () => platform.settings(),
      userRights: () => userRights(platform.settings()),
      deliver({ id }) {
        if (platform.settings().permissionMode !== 'readOnly')
          recordOutcome(memories, ledger.get(id), parts.transcripts.get(id));
        post(id);
      },
    }),
  };
  const supervisor = new Supervisor(parts);
  const chats = new Chats(parts);
  const checks = new Checks(parts);
  const teams = new Teams(supervisor, checks);
  const findings = new Findings(join(storageDir, 'findings.jsonl'), ledger, warn);
  const agentFiles = new AgentFiles(platform, agents);
  const sharedCopy = new SharedCopy(parts);
  const jobs = new Jobs(parts);
  const mainAgent = new MainAgent({ supervisor, teams, checks, findings, sharedCopy, jobs }, chats);
  /** Has a run's or team's conversation look for mail. */
  const post = (id: string): void => {
    const origin = ledger.findEntry(id)?.origin ?? {};
    const conversationId = addresseeOf(origin);
    // The bridge has to send the answer somewhere, so it wakes its conversations itself.
    if (conversationId && !origin.audience && !chats.isDeleted(conversationId))
      mainAgent.deliver(chats.get(conversationId));
  };

  let closed = false;
  let upkeep: ReturnType<typeof keepUp> | undefined;
  /** After a reload the old window may still be winding up, so this goes on until no other has work in hand. */
  const recover = async (): Promise<void> => {
    if (closed) return;
    const othersAtWork = [chats.current.recover(), await supervisor.recover(), teams.recover()].includes(true);
    if (othersAtWork)
      setTimeout(() => recover().catch((error) => warn(messageOf(error))), WATCH_OTHER_WINDOWS_MS).unref();
    else mainAgent.deliver(chats.current);
  };
  const load = async (): Promise<void> => {
    void emptyTrash(worktreesDirOf(platform));
    const learnKey = platform.endpoint().then(
      ({ key }) => knowSecret(key),
      () => {},
    );
    const runsRead = ledger.load().then(() => findings.catchUp());
    const recovered = Promise.all([platform.ready, chats.load(), runsRead]).then(recover);
    await Promise.all([agentFiles.reload(), recovered, learnKey, parts.mcp.refresh()]);
    // A run's ending is posted by the context engine. This is for teams, and for announcing what the user starts.
    ledger.listeners.add((id) => {
      checks.follow(id);
      const entry = ledger.findEntry(id);
      if (entry?.window === lease.id && (isTeam(entry) || entry.status === 'queued') && entry.origin.mail) post(id);
    });
    await proposals.recover();
    for (const { id } of ledger.open().filter(reviewable)) checks.follow(id);
    if (!closed) upkeep = keepUp(host);
  };

  const host: Host = {
    ...parts,
    supervisor,
    decisions: new Decisions(ledger, proposals, parts.accepts),
    conflicts: new Conflicts(ledger, platform.store),
    checks,
    teams,
    findings,
    agentFiles,
    chats,
    jobs,
    mainAgent,
    ready: Promise.resolve().then(load),
    async close() {
      closed = true;
      await Promise.all([chats.close(), teams.close(), supervisor.close(), checks.close(), jobs.close()]);
      await Promise.all([
        memories.close(),
        sharedCopy.close(),
        parts.workers.close(),
        parts.mcp.close(),
        upkeep?.close(),
      ]);
      parts.sandbox.dispose();
      lease.release();
      await emptyTrash(worktreesDirOf(platform));
    },
  };
  return host;
}
