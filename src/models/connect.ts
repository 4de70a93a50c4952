import { t } from '../agent/l10n.ts';
import { Refusal } from '../agent/refusal.ts';
import { editorVendorOf, effortFor, factsOf, type ListedModel } from './catalog.ts';
import type { Endpoint, Model, ModelFault } from './model.ts';

const DEFAULT_BASE_URL = 'https://api.anthropic.com';

/** The editor's models, and those behind whatever the endpoint is at the time of each request. */
export function connect(endpoint: () => Promise<Endpoint>, editorModel: Model): Model {
  return async (request) => {
    const { model } = request;
    if (editorVendorOf(model)) return editorModel(request);
    const target = targetOf(await endpoint());
    if ('reason' in target) return { blocks: [], fault: target };
    const fitted = { ...request, thinking: factsOf(model).thinking, effort: effortFor(model, request.effort) };
    return (await import('./anthropic.ts')).send(target.url, target.key, fitted, t);
  };
}

/** What `GET /v1/models` lists. It rejects where there is no such path. */
export async function listModels(endpoint: Endpoint): Promise<ListedModel[]> {
  const target = targetOf(endpoint);
  if ('reason' in target) throw new Refusal(target.reason);
  return (await import('./anthropic.ts')).list(target.url, target.key);
}

function targetOf({ baseUrl, key }: Endpoint): { url: string; key: string } | ModelFault {
  const refused = (reason: string, fix: ModelFault['fix']): ModelFault => ({ kind: 'fatal', reason, fix });
  if (!key) {
    return refused(
      t(
        'No API key is set. Run "Offshoot: Set API Key", or set ANTHROPIC_API_KEY. "Offshoot: Pick Model" offers the models of the editor, which need none.',
      ),
      'key',
    );
  }
  if (/[^!-~]/.test(key))
    return refused(t('The API key has a space or an unusual character in it. Set it again.'), 'key');
  // Gateways print their address with or without the path that the SDK adds.
  const url = baseUrl.trim().replace(/(\/v1(\/messages)?)?\/*$/, '') || DEFAULT_BASE_URL;
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    return refused(t('offshoot.baseUrl must be a URL that starts with https:// or http://.'), 'settings');
  }
  return { url, key };
}
