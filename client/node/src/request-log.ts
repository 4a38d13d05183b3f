import { toBytes, type Body } from './body.js';
import type { Hop } from './request.js';

// As much as a recording keeps of a body.
const MAX_LOGGED_BYTES = 64 << 20;

/** One call of a cassette's `fetch`, as the caller made it. Nothing in it is redacted. */
export interface LoggedRequest {
  readonly method: string;
  readonly url: string;
  /** The names are in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  /** The body as UTF-8 text, or `''`. For a stream, it is what has been sent so far. */
  readonly body: string;
  /** The same body as bytes. It is not enumerable, so comparisons and snapshots leave it out. */
  readonly bytes: Uint8Array;
}

export class RequestLog {
  readonly requests: LoggedRequest[] = [];

  /** Lists the request at once, to keep the callers' order, and its body when that is known. */
  async add({ method, url, headers }: Request, preparing: Promise<Hop>): Promise<Hop> {
    const chunks: Buffer[] = [];
    let room = MAX_LOGGED_BYTES;
    const keep = (chunk: Uint8Array): void => {
      if (room > 0) chunks.push(Buffer.from(chunk.subarray(0, room)));
      room -= chunk.length;
    };
    const entry = {
      method,
      url,
      headers: Object.fromEntries(headers),
      get body() {
        return Buffer.concat(chunks).toString();
      },
    };
    Object.defineProperty(entry, 'bytes', { get: () => Buffer.concat(chunks) });
    this.requests.push(entry as LoggedRequest);

    const hop = await preparing;
    return { ...hop, body: hop.body && tapped(hop.body, keep) };
  }
}

// Shows `keep` the chunks of a body's first reading.
function tapped(body: Body, keep: (chunk: Uint8Array) => void): Body {
  let readings = 0;
  const tap = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      keep(toBytes(chunk));
      controller.enqueue(chunk);
    },
  });
  return { ...body, open: () => (readings++ > 0 ? body.open() : body.open().pipeThrough(tap)) };
}
