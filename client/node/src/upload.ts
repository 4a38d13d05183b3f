import { deferred, unlessAborted } from './async.js';
import { chunksOf, wrongLength, type Body } from './body.js';
import type { Connection } from './connection.js';
import { toBase64 } from './protocol.js';

const MAX_DELTA_BYTES = 256 << 10;

/** Sends a request's body in deltas, reading it no faster than the server grants credit. */
export class Upload {
  readonly #connection: Connection;
  readonly #requestId: string;
  readonly #stop = new AbortController();
  #credit: number;
  #moreCredit = deferred<void>();
  #seq = 0;

  constructor(connection: Connection, requestId: string) {
    this.#connection = connection;
    this.#requestId = requestId;
    this.#credit = connection.uploadWindowBytes;
  }

  /** Rejects if the body cannot be read. The end is then never sent, so the origin sees a cut. */
  async send(body: Body): Promise<void> {
    const { signal } = this.#stop;
    const most = Math.min(MAX_DELTA_BYTES, Math.floor(this.#connection.maxMessageBytes / 2));
    let size = 0;
    for await (let rest of chunksOf(body, signal)) {
      size += rest.length;
      if (size > (body.length ?? size)) throw wrongLength(body);
      while (rest.length > 0) {
        if (this.#credit === 0) await this.#waitForCredit();
        signal.throwIfAborted();
        const piece = rest.subarray(0, Math.min(this.#credit, most));
        this.#credit -= piece.length;
        this.#sendDelta(toBase64(piece), false);
        rest = rest.subarray(piece.length);
      }
    }
    signal.throwIfAborted();
    if (size !== (body.length ?? size)) throw wrongLength(body);
    this.#sendDelta('', true);
  }

  grant(bytes: number): void {
    this.#credit += bytes;
    this.#moreCredit.resolve();
  }

  stop(reason: unknown): void {
    this.#stop.abort(reason);
  }

  #waitForCredit(): Promise<void> {
    this.#moreCredit = deferred();
    return this.#connection.waitFor(unlessAborted(this.#moreCredit.promise, this.#stop.signal));
  }

  #sendDelta(deltaBase64: string, done: boolean): void {
    const params = { requestId: this.#requestId, seq: ++this.#seq, deltaBase64, done };
    this.#connection.notify('http/request/uploadDelta', params);
  }
}
