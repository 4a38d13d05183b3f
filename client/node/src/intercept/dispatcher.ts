import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';

import { noUpgrade, relay, type AnyFetch } from './relay.js';

// SDKs keep the global `fetch` that they find when they are made, often before any test has begun.
// That one still asks this dispatcher, as does the package undici.
const GLOBAL_DISPATCHER = Symbol.for('undici.globalDispatcher.1');

interface Dispatched {
  origin: string | URL;
  path: string;
  method: string;
  headers?: Record<string, string> | string[] | null;
  body?: string | Uint8Array | AsyncIterable<Uint8Array> | null;
  upgrade?: unknown;
}

interface Handler {
  onConnect(abort: (reason: unknown) => void): void;
  onHeaders(status: number, headers: Buffer[], resume: () => void, statusText: string): unknown;
  onData(chunk: Uint8Array): boolean | undefined;
  onComplete(trailers: Buffer[]): void;
  onError(error: unknown): void;
}

/** Sends the requests of Node's own `fetch` to `fetch`. Returns what undoes that. */
export function interceptDispatcher(fetch: AnyFetch): () => void {
  // Node makes its dispatcher when it first loads this class.
  new Headers();
  const before: unknown = Reflect.get(globalThis, GLOBAL_DISPATCHER);
  const dispatch = (request: Dispatched, handler: Handler): boolean => {
    serve(fetch, request, handler).catch((error: Error) => handler.onError(error.cause ?? error));
    return true;
  };
  // Its other methods, such as request(), all end in this one.
  const ours: unknown = Object.create(before ?? null, { dispatch: { value: dispatch } });
  Reflect.set(globalThis, GLOBAL_DISPATCHER, ours);
  return () => void Reflect.set(globalThis, GLOBAL_DISPATCHER, before);
}

async function serve(fetch: AnyFetch, request: Dispatched, handler: Handler): Promise<void> {
  const url = new URL(request.origin).origin + request.path;
  if (request.upgrade) throw noUpgrade(url);
  const gone = new AbortController();
  handler.onConnect((reason) => gone.abort(reason));
  const response = await relay(fetch, url, {
    method: request.method,
    headers: Array.isArray(request.headers) ? inPairs(request.headers) : (request.headers ?? {}),
    body: await buffer(Readable.from(request.body instanceof Uint8Array ? [request.body] : (request.body ?? []))),
    signal: gone.signal,
  });
  let wake = (): void => {};
  gone.signal.addEventListener('abort', () => wake());
  const headers = [...response.headers].flat().map((text) => Buffer.from(text, 'latin1'));
  handler.onHeaders(response.status, headers, () => wake(), response.statusText);
  for await (const chunk of response.body ?? []) {
    const resumed = new Promise<void>((resolve) => (wake = resolve));
    if (handler.onData(Buffer.from(chunk as Uint8Array)) === false) await resumed;
  }
  handler.onComplete([]);
}

const inPairs = (flat: string[]): [string, string][] =>
  flat.flatMap((name, i) => (i % 2 === 0 ? [[name, flat[i + 1] ?? '']] : []));
