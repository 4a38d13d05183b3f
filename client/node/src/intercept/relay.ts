import { isDecoded } from '../decode.js';

export type AnyFetch = typeof globalThis.fetch;

const HOP_BY_HOP = ['connection', 'expect', 'keep-alive', 'te', 'transfer-encoding'];

/** Makes one hop for a client that follows redirects and decodes bodies by itself. */
export async function relay(
  fetch: AnyFetch,
  url: string,
  { method, headers, body, signal }: Pick<RequestInit, 'method' | 'headers' | 'signal'> & { body: Uint8Array },
): Promise<Response> {
  const sent = new Headers(headers);
  for (const name of HOP_BY_HOP) sent.delete(name);
  const response = await fetch(url, {
    method,
    headers: sent,
    body: body.length > 0 ? body : undefined,
    signal,
    redirect: 'manual',
  });
  if (isDecoded(response.headers.get('content-encoding'))) {
    response.headers.delete('content-encoding');
    response.headers.delete('content-length');
  }
  return response;
}

/** So that it cannot pass the cassette by. */
export const noUpgrade = (url: string): Error =>
  new Error(`cannot open a WebSocket to ${url}: only \`exec-server run\` records and replays those`);
