import { APIConnectionError, APIConnectionTimeoutError, APIError } from '@anthropic-ai/sdk';
import type { ModelFault } from './model.ts';

/** An error in mid-stream has a type and no status. */
const STATUS_OF_TYPE: Record<string, number> = {
  invalid_request_error: 400,
  authentication_error: 401,
  billing_error: 402,
  permission_error: 403,
  not_found_error: 404,
  request_too_large: 413,
  rate_limit_error: 429,
  overloaded_error: 529,
};

interface Context {
  baseUrl: string;
  model: string;
  /** Of a response that held no message. */
  contentType?: string;
}

/** Says what went wrong in words that a user can act on, and whether trying again can help. */
export function faultOf(error: unknown, { baseUrl, model, contentType }: Context): ModelFault {
  const { host } = new URL(baseUrl);
  if (error instanceof APIConnectionTimeoutError) return { kind: 'transient', reason: `${host} stopped responding.` };
  if (error instanceof APIConnectionError) {
    return { kind: 'transient', reason: `The connection to ${host} failed${causeOf(error)}.`, fix: 'settings' };
  }
  if (contentType && !contentType.includes('event-stream')) {
    return {
      kind: 'fatal',
      reason: `${host} answered with ${contentType}, not a stream of messages. Check offshoot.baseUrl.`,
      fix: 'settings',
    };
  }
  if (!(error instanceof APIError)) return { kind: 'transient', reason: `The reply from ${host} was cut off.` };

  const status: number = error.status ?? STATUS_OF_TYPE[error.type ?? ''] ?? 500;
  const said = (error.apiMessage ?? error.message).slice(0, 500);
  const fatal = (reason: string, fix?: ModelFault['fix']): ModelFault => ({ kind: 'fatal', reason, fix });
  if (status === 401) return fatal(`${host} did not accept the API key (401). Set a valid key and try again.`, 'key');
  if (status === 404) {
    return fatal(
      `${host} has no model "${model}" or no /v1/messages (404). Check offshoot.model and offshoot.baseUrl.`,
      'settings',
    );
  }
  if (status === 413 || (status === 400 && /prompt is too long/i.test(said))) {
    return { kind: 'too-long', reason: `This conversation is too long for the model (${said}).`, fix: 'new-chat' };
  }
  if (status === 400 && /signature.*thinking|thinking.*signature/is.test(said))
    return { kind: 'stale-thinking', reason: said };
  if (error.errorCode === 'enforced_spend_limit_reached')
    return fatal(`The account has reached its spend limit: ${said}`);

  const advice = error.headers?.get('x-should-retry');
  const transient = advice ? advice === 'true' : status >= 500 || [408, 409, 429].includes(status);
  if (!transient) return fatal(`${host} refused the request (${status}): ${said}`);
  const what = status === 429 ? 'has hit a rate limit' : status === 529 ? 'is overloaded' : 'had an error';
  return {
    kind: 'transient',
    reason: `The model service ${what} (${status}).`,
    retryAfterMs: retryAfterMs(error.headers),
  };
}

function retryAfterMs(headers: Headers | undefined): number | undefined {
  const after = headers?.get('retry-after') ?? '';
  const readings = [
    Number.parseFloat(headers?.get('retry-after-ms') ?? ''),
    Number(after || Number.NaN) * 1000,
    Date.parse(after) - Date.now(),
  ];
  return readings.find((ms) => ms >= 0);
}

function causeOf(error: Error): string {
  for (let cause: unknown = error.cause; cause instanceof Error; cause = cause.cause) {
    if ('code' in cause) return ` (${String(cause.code)})`;
  }
  return '';
}
