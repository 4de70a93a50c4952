// A bundle of its own, for the HTML parser and its tables.
import type { LookupAddress } from 'node:dns';
import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { createResolvedAddressGuard } from '@anthropic-ai/sandbox-runtime/dist/sandbox/resolved-address-guard.js';
import { codeOf, messageOf, Refusal } from '../agent/refusal.ts';
import { bomEncoding, isBinary } from '../files/text.ts';
import { htmlToText } from './web-text.ts';

export { isLoopbackName as isLocalhost } from '@anthropic-ai/sandbox-runtime/dist/sandbox/address.js';

const MAX_BYTES = 3 * 2 ** 20;
const TIMEOUT_MS = 30_000;
const META_BYTES = 4096;
const TEXT_TYPE = /^$|^text\/|json|xml|javascript|yaml|toml|octet-stream/;
const BOM_CHARSETS: Record<string, string> = { utf8bom: 'utf-8', utf16le: 'utf-16le', utf16be: 'utf-16be' };
const HEADERS = {
  'user-agent': 'Offshoot',
  accept: 'text/markdown, text/html;q=0.9, */*;q=0.8',
  'accept-encoding': 'gzip',
};

/** The library knows this machine's addresses and the clouds' own. These are the networks that it leaves open. */
const guard = createResolvedAddressGuard({
  deniedResolvedAddresses: ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '100.64.0.0/10', 'fc00::/7'],
});

/** `localhost` to this machine, and any other name to the public network. */
export function leadsWhereItSays(host: string, address: string): boolean {
  return guard.permits(host, address, 0);
}

export function isPrivate(address: string): boolean {
  return !leadsWhereItSays('any.invalid', address);
}

/** One request, to the given addresses and no others. */
export async function fetchPage(
  url: URL,
  addresses: LookupAddress[],
  signal: AbortSignal,
): Promise<{ location: string } | { status: number; text: string }> {
  const request = (url.protocol === 'https:' ? https : http).get(url, {
    headers: HEADERS,
    signal,
    agent: false,
    lookup: (_, { all }, done) => done(null, all ? addresses : (addresses[0]?.address ?? ''), addresses[0]?.family),
  });
  let isLate = false;
  const timer = setTimeout(() => {
    isLate = true;
    request.destroy();
  }, TIMEOUT_MS);
  try {
    // An error after the response has begun is reported by its body.
    const [response] = (await once(
      request.on('error', () => {}),
      'response',
    )) as [http.IncomingMessage];
    const { statusCode: status = 0, headers } = response;
    if (status >= 300 && status < 400 && headers.location)
      return { location: Buffer.from(headers.location, 'latin1').toString() };
    const type = headers['content-type']?.toLowerCase() ?? '';
    const notText = new Refusal(`${url} is not text (HTTP ${status}, ${type || 'no type'}).`);
    if (!TEXT_TYPE.test(type)) throw notText;
    const bytes = await bodyOf(response);
    if (isBinary(bytes)) throw notText;
    const rest = bytes.length > MAX_BYTES ? `\n[Only the first ${MAX_BYTES / 2 ** 20} MB were read.]` : '';
    const text = await textOf(bytes.subarray(0, MAX_BYTES), type, url, signal);
    return { status, text: (text.trim() || '[It has no text. It may need JavaScript.]') + rest };
  } catch (error) {
    if (error instanceof Refusal) throw error;
    const reason = isLate ? `it took more than ${TIMEOUT_MS / 1000} s` : messageOf(error) || codeOf(error);
    throw new Refusal(`${url} could not be read: ${reason}.`);
  } finally {
    clearTimeout(timer);
    request.destroy();
  }
}

/** It stops just past the limit, which is on what is unpacked. */
async function bodyOf(response: http.IncomingMessage): Promise<Buffer> {
  const isPacked = response.headers['content-encoding'] === 'gzip';
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of isPacked ? pipeline(response, createGunzip(), () => {}) : response) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > MAX_BYTES) break;
  }
  return Buffer.concat(chunks);
}

async function textOf(bytes: Buffer, type: string, url: URL, signal: AbortSignal): Promise<string> {
  const start = bytes.toString('latin1', 0, META_BYTES);
  const isHtml = type ? type.includes('html') : /<(!doctype )?html/i.test(start);
  const named = /charset=["']?([\w-]+)/.exec(type) ?? (isHtml ? /<meta[^>]+charset=["']?([\w-]+)/i.exec(start) : null);
  const charset = BOM_CHARSETS[bomEncoding(bytes) ?? ''] ?? named?.[1];
  // As a stream, so that a character that the limit has cut in two is dropped.
  const text = new TextDecoder(charset).decode(bytes, { stream: true });
  return isHtml ? htmlToText(text, url, signal) : text;
}
