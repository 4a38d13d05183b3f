import { setMaxListeners } from 'node:events';

import { takeBody, type Body } from './body.js';
import { messageOf, misuse } from './failure.js';

/** One request to one URL. A fetch makes another for each redirect that it follows. */
export interface Hop {
  method: string;
  url: URL;
  headers: Headers;
  body?: Body;
}

const CONDITIONS = /^if-(match|none-match|modified-since|unmodified-since|range)$/;

// Node ties a Request's signal to the one that it follows only weakly, so a Request that is
// collected no longer passes an abort on. Each lives here for as long as the signal that we hear.
const sources = new WeakMap<AbortSignal, unknown>();

export function toRequest(input: string | URL | Request, init?: RequestInit): Request {
  try {
    const request = new Request(input, init);
    sources.set(request.signal, [request, input]);
    // Each hop listens until its body has ended, and Node would warn of a leak at the eleventh.
    setMaxListeners(Infinity, request.signal);
    return request;
  } catch (error) {
    throw misuse('invalid_request', messageOf(error));
  }
}

export async function firstHop(request: Request, init?: RequestInit): Promise<Hop> {
  const url = new URL(request.url);
  url.hash = '';
  const headers = new Headers(request.headers);
  // Both belong to one hop, and the server writes them.
  headers.delete('host');
  headers.delete('content-length');
  for (const [name, value] of defaultHeaders(request)) {
    if (!headers.has(name)) headers.set(name, value);
  }
  return { method: request.method, url, headers, body: await takeBody(request, init?.body) };
}

function* defaultHeaders({ cache, headers }: Request): Generator<[string, string]> {
  // Some APIs refuse a request that has none.
  yield ['user-agent', 'node'];
  const isConditional = [...headers.keys()].some((name) => CONDITIONS.test(name));
  if (cache === 'no-store' || cache === 'reload' || (cache === 'default' && isConditional)) {
    yield ['pragma', 'no-cache'];
    yield ['cache-control', 'no-cache'];
  } else if (cache === 'no-cache') {
    yield ['cache-control', 'max-age=0'];
  }
}
