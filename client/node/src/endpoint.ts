import { validateHeaderValue } from 'node:http';
import net from 'node:net';

import WebSocket from 'ws';

import { misuse } from './failure.js';
import { unintercepted } from './intercept/http.js';

const UNIX = 'unix://';

/** Where a server is, and how to get in. */
export class Endpoint {
  /** The URL, without the parts that could hold a credential. */
  readonly name: string;
  readonly #url: string;
  readonly #options: WebSocket.ClientOptions;

  constructor(url: string, token = '', ca?: string | Uint8Array) {
    this.#options = { perMessageDeflate: false, ca: ca === undefined ? ca : Buffer.from(ca) };
    if (token !== '') this.#options.headers = { authorization: toBearer(token) };

    if (url.startsWith(UNIX) && url !== UNIX) {
      this.name = url;
      this.#url = 'ws://localhost/';
      // The ws+unix: form of `ws` cannot name a path that has a colon or a space.
      this.#options.createConnection = () => net.connect({ path: url.slice(UNIX.length) });
    } else if (/^wss?:\/\/[^#]+$/i.test(url) && URL.canParse(url)) {
      this.name = new URL(url).origin;
      this.#url = url;
    } else {
      throw misuse(
        'configuration',
        "the server's URL must be ws://HOST:PORT, wss://HOST:PORT or unix://PATH",
      );
    }
  }

  open(onSocket: (socket: net.Socket) => void): WebSocket {
    const options: WebSocket.ClientOptions = {
      ...this.#options,
      finishRequest: (request) => request.once('socket', onSocket).end(),
    };
    return unintercepted(() => new WebSocket(this.#url, options));
  }
}

function toBearer(token: string): string {
  // A token that was read from a file usually ends in a newline.
  const value = `Bearer ${token.trim()}`;
  try {
    validateHeaderValue('authorization', value);
  } catch {
    throw misuse('configuration', 'the token has a character that a header cannot hold');
  }
  return value;
}
