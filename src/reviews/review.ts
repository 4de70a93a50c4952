import { Refusal } from '../agent/refusal.ts';
import { READ_ONLY_TOOLS } from '../context-engine/definition.ts';
import { titleOf } from '../context-engine/index.ts';
import type { SubagentResult } from '../context-engine/task.ts';
import { shortPath } from '../files/paths.ts';
import type { TeamOutcome } from '../runs/team.ts';
import { countOf } from '../session/labels.ts';
import type { SupervisorParts } from '../subagents/supervisor.ts';
import { shortfallOf } from '../teams/crew.ts';
import type { Job } from '../teams/teams.ts';
import { dismissalsFor } from './dismissed.ts';
import { bySeverity, type Finding, type Findings, linesLabel, SEVERITIES } from './findings.ts';
import { type FindingsReport, findingsReport } from './report.ts';
import { type Scope, subjectsOf } from './scope.ts';

const HOW =
  'Give every finding through ReportFindings, with an empty list if there are none. Whatever your role says about the form of a report, that call is the report.';

/**
 * Each reviewer reads the user's own files, unsaved text included, with reading tools only, whatever its file
 * grants. It needs no worktree, so it starts at once and also sees what git ignores.
 */
export async function review(
  parts: SupervisorParts & { findings: Findings },
  scope: Scope,
  reviewers: string[],
): Promise<Job> {
  const { agents, memories } = parts;
  const names = [...new Set(reviewers.map((name) => agents.get(name).name))];
  if (names.length === 0) throw new Refusal('Name at least one reviewer.');
  const subjects = await subjectsOf(parts, scope);
  return {
    kind: 'review',
    title: titleOf(`Review ${subjects.map(({ name }) => name).join(', ')}`),
    size: names.length * subjects.length,
    async work(crew) {
      const members = subjects.flatMap(({ folder, request, material = '' }) => {
        const task = `${request}\n\n${HOW}\n\n${crew.attach(material)}`;
        return names.map(async (agent) => {
          const report = findingsReport(parts, { reviewId: crew.teamId, agent, folder });
          const brief = {
            title: agent,
            agent,
            task: task + (await dismissalsFor(memories, agent, task)),
            tools: [...READ_ONLY_TOOLS, 'Memory'],
            workingDirectory: folder,
          };
          return { report, result: await crew.spawn(brief, { report, inPlace: true }) };
        });
      });
      return outcomeOf(await Promise.all(members));
    },
  };
}

function outcomeOf(members: { report: FindingsReport; result: SubagentResult }[]): TeamOutcome {
  const found = [...new Set(members.flatMap(({ report }) => [...report.recorded]))];
  const silent = members.filter(({ report }) => report.value === undefined);
  const notes = members.flatMap(({ report, result }) => [
    ...(report.value === undefined || result.status !== 'completed'
      ? [`${result.title} did not finish its review: ${result.output}`]
      : []),
    ...[...report.unplaced].map(
      (title) => `Left out, because ${result.title} could not show it in the code: ${literal(title)}`,
    ),
  ]);
  const counts = SEVERITIES.flatMap((severity) => {
    const { length } = found.filter((finding) => finding.severity === severity);
    return length > 0 ? `${length} ${severity}` : [];
  });
  const nothing =
    silent.length === members.length
      ? 'The review did not finish.'
      : notes.length > 0
        ? 'No findings to show.'
        : 'No problems found.';
  const headline = found.length > 0 ? `${countOf(found.length, 'finding')}: ${counts.join(', ')}.` : nothing;
  const rows = found.toSorted(bySeverity).map((finding) => findingRow(finding, finding.severity));
  const remarks = members
    .filter((member) => !silent.includes(member) && member.result.status === 'completed')
    .map(({ result }) => `${result.title}: ${result.output}`);
  return {
    status: silent.length < members.length ? 'completed' : shortfallOf(silent.map(({ result }) => result)),
    headline,
    output: [rows.join('\n') || headline, ...notes, ...remarks].join('\n\n'),
  };
}

/** A line of Markdown whose location is a link in the chat. */
export function findingRow(finding: Finding, mark: string): string {
  const place = `${shortPath(finding.folder, finding.path)}:${linesLabel(finding)}`;
  const target = encodeURI(`${finding.path.replaceAll('\\', '/')}:${finding.line}`).replace(
    /[()?#]/g,
    (char) => `%${char.charCodeAt(0).toString(16)}`,
  );
  return `- **${mark}** [${literal(place)}](${target}) ${literal(finding.title)}`;
}

/** Text that Markdown shows as it is. Backticks too, since a path in code would be shown as a link. */
function literal(text: string): string {
  return text.replace(/[\\[\]*_`<~&]/g, '\\$&');
}
