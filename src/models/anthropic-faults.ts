import { APIConnectionError, APIConnectionTimeoutError, APIError } from '@anthropic-ai/sdk';
import type { t as translate } from '../agent/l10n.ts';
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
  /** Passed in, as this bundle has no translations of its own. */
  t: typeof translate;
}

/** Says what went wrong in words that a user can act on, and whether trying again can help. */
export function faultOf(error: unknown, { baseUrl, model, contentType, t }: Context): ModelFault {
  const { host } = new URL(baseUrl);
  if (error instanceof APIConnectionTimeoutError)
    return { kind: 'transient', reason: t('{0} stopped responding.', host) };
  if (error instanceof APIConnectionError) {
    return { kind: 'transient', reason: t('The connection to {0} failed{1}.', host, causeOf(error)), fix: 'settings' };
  }
  if (contentType && !contentType.includes('event-stream')) {
    return {
      kind: 'fatal',
      reason: t('{0} answered with {1}, not a stream of messages. Check offshoot.baseUrl.', host, contentType),
      fix: 'settings',
    };
  }
  if (!(error instanceof APIError)) return { kind: 'transient', reason: t('The reply from {0} was cut off.', host) };

  const status: number = error.status ?? STATUS_OF_TYPE[error.type ?? ''] ?? 500;
  // The SDK passes on whatever a gateway has put there.
  const said = (typeof error.apiMessage === 'string' ? error.apiMessage : error.message).slice(0, 500);
  const fatal = (reason: string, fix?: ModelFault['fix']): ModelFault => ({ kind: 'fatal', reason, fix });
  if (status === 401)
    return fatal(t('{0} did not accept the API key (401). Set a valid key and try again.', host), 'key');
  if (status === 404) {
    return fatal(
      t('{0} has no model "{1}" or no /v1/messages (404). Check offshoot.model and offshoot.baseUrl.', host, model),
      'settings',
    );
  }
  if (status === 413 || (status === 400 && /prompt is too long/i.test(said))) {
    return { kind: 'too-long', reason: t('This conversation is too long for the model ({0}).', said), fix: 'new-chat' };
  }
  if (status === 400 && /signature.*thinking|thinking.*signature/is.test(said))
    return { kind: 'stale-thinking', reason: said };
  if (error.errorCode === 'enforced_spend_limit_reached')
    return fatal(t('The account has reached its spend limit: {0}', said));

  const advice = error.headers?.get('x-should-retry');
  const transient = advice ? advice === 'true' : status >= 500 || [408, 409, 429].includes(status);
  if (!transient) return fatal(t('{0} refused the request ({1}): {2}', host, status, said));
  const reason =
    status === 429
      ? t('The model service has hit a rate limit (429).')
      : status === 529
        ? t('The model service is overloaded (529).')
        : t('The model service had an error ({0}).', status);
  return { kind: 'transient', reason, retryAfterMs: retryAfterMs(error.headers) };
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
