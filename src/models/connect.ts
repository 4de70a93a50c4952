import type { Attempt, Endpoint, Model, ModelFault } from './model.ts';

export const DEFAULT_BASE_URL = 'https://api.anthropic.com';

/** The model behind whatever the endpoint is at the time of each request. */
export function connect(endpoint: () => Promise<Endpoint>): Model {
  return async (request) => {
    const { baseUrl, key } = await endpoint();
    if (!key) return refused('No API key is set. Run "Offshoot: Set API Key", or set ANTHROPIC_API_KEY.', 'key');
    if (/[^!-~]/.test(key))
      return refused('The API key has a space or an unusual character in it. Set it again.', 'key');
    // Gateways print their address with or without the path that the SDK adds.
    const url = baseUrl.trim().replace(/(\/v1(\/messages)?)?\/*$/, '') || DEFAULT_BASE_URL;
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
      return refused('offshoot.baseUrl must be a URL that starts with https:// or http://.', 'settings');
    }
    return (await import('./anthropic.ts')).send(url, key, request);
  };
}

function refused(reason: string, fix: ModelFault['fix']): Attempt {
  return { blocks: [], fault: { kind: 'fatal', reason, fix } };
}
