import { domainToASCII } from 'node:url';
import { fold } from '../files/store.ts';
import { barsMcp, grantsMcp } from './mcp-names.ts';
import { type Rule, type Rules, type RuleVerdict, type Ruling, rulingOf, strictest, VERDICTS } from './rules.ts';
import { fits, wildcard } from './wildcard.ts';

/** The tools that a bare `Read` or `Edit` covers besides itself. */
const FAMILY: Record<string, string> = { Grep: 'Read', Glob: 'Read', Write: 'Edit' };

function judge(rules: Rules, matches: (rule: Rule, verdict: RuleVerdict) => boolean): Ruling | undefined {
  const first = (verdict: RuleVerdict): Rule | undefined => rules[verdict].find((rule) => matches(rule, verdict));
  return strictest(...VERDICTS.map((verdict) => rulingOf(verdict, first(verdict))));
}

/**
 * What bare names and `Tool(param:value)` say about a call. It knows nothing of the call's path, command or agent, so
 * take the `strictest` of this and their own judge's ruling. Only `judgeCommand` can allow a command.
 */
export function judgeTool(rules: Rules, name: string, input: Record<string, unknown>): Ruling | undefined {
  return judge(rules, ({ tool, param, pattern }, verdict) => {
    if (name === 'Bash' && verdict === 'allow') return false;
    if (pattern === undefined) return tool === name || tool === FAMILY[name];
    if (tool !== name || param === undefined || input[param] === undefined) return false;
    return fits(wildcard(pattern), String(input[param]));
  });
}

export function judgeAgent(rules: Rules, name: string): Ruling | undefined {
  // Other products call the default agent `general-purpose`.
  const names = name === 'general' ? [name, 'general-purpose'] : [fold(name)];
  return judge(rules, ({ tool, param, pattern = '*' }) => {
    return tool === 'Agent' && !param && names.some((each) => fits(wildcard(fold(pattern)), each));
  });
}

export function judgeMcp(rules: Rules, name: string): Ruling | undefined {
  return judge(rules, ({ tool, pattern }, verdict) => {
    return tool === 'mcp' && (pattern === undefined || (verdict === 'allow' ? grantsMcp : barsMcp)(pattern, name));
  });
}

/** The one spelling of a host: ASCII, lower case, with no port and no final dot. Empty if it is not a host. */
export function normalHost(host: string): string {
  if (/[/\\?#@\s]/.test(host)) return '';
  const isBareIpv6 = /^[\da-f]*:[\da-f]*:[\da-f:.]*$/i.test(host);
  return domainToASCII(isBareIpv6 ? `[${host}]` : host.replace(/:\d+$/, '')).replace(/\.$/, '');
}

/** A bare `WebFetch` allows only a public `page`: it is not written to open the network to commands, or the intranet. */
export function judgeHost(rules: Rules, host: string, page?: { isPrivate: boolean }): Ruling | undefined {
  const name = normalHost(host);
  return judge(rules, ({ tool, pattern }, verdict) => {
    if (tool !== 'WebFetch') return false;
    if (verdict !== 'allow') return fits(wildcard(pattern ?? '*'), name);
    return name !== '' && (pattern === undefined ? page?.isPrivate === false : allowsHost(pattern, name));
  });
}

/** Only a leading `*` spans dots, or `example.*` would allow `example.anyone.net`. */
function allowsHost(pattern: string, host: string): boolean {
  const wanted = pattern.split('.');
  const labels = host.split('.');
  const extra = labels.length - wanted.length;
  if (extra < 0 || (extra > 0 && wanted[0] !== '*')) return false;
  return wanted.every((label, index) => fits(wildcard(label), labels[extra + index] ?? ''));
}
