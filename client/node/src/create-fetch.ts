/// <reference lib="esnext.disposable" preserve="true" />
import { Endpoint } from './endpoint.js';
import { misuse } from './failure.js';
import { Fetcher } from './fetcher.js';

export interface FetchOptions {
  /** `ws://HOST:PORT`, `wss://HOST:PORT` or `unix://PATH`. The default is `EXEC_SERVER_URL`. */
  url?: string | URL;
  /** The server's bearer token. The default is `EXEC_SERVER_TOKEN`. */
  token?: string;
  /** The PEM certificates to trust for `wss://`, in place of Node's. */
  ca?: string | Uint8Array;
}

export type Fetch = typeof globalThis.fetch &
  AsyncDisposable & {
    /** Fails the requests that are still open and all later ones, and disconnects. */
    close(): Promise<void>;
  };

/** A standard `fetch` whose requests go through a server. It connects when it is first used. */
export function createFetch({
  url = process.env.EXEC_SERVER_URL,
  token = process.env.EXEC_SERVER_TOKEN,
  ca,
}: FetchOptions = {}): Fetch {
  if (!url) throw misuse('configuration', 'no server is named: pass url, or set EXEC_SERVER_URL');
  const fetcher = new Fetcher(new Endpoint(String(url), token, ca));
  const close = (): Promise<void> => fetcher.close();
  return Object.assign(fetcher.fetch, { close, [Symbol.asyncDispose]: close });
}
