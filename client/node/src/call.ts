import { deferred } from './async.js';
import { gather, unreadable, type Body } from './body.js';
import type { CallListener, Connection } from './connection.js';
import { FetchFailure } from './failure.js';
import { toWireHeaders, type BodyDelta, type Head, type RequestParams } from './protocol.js';
import type { Hop } from './request.js';
import { Upload } from './upload.js';
import { clearTimeout, setTimeout } from './timers.js';

// How far the server may be ahead of a body's reader.
const WINDOW_BYTES = 1 << 20;
// A larger body is streamed, so that it does not hold up the connection's other calls.
const MAX_INLINE_BYTES = 1 << 20;

/** One `http/request`: its upload, its head, and the part of its body that has not been read. */
export class Call implements CallListener {
  readonly #connection: Connection;
  readonly #head = deferred<Head>();
  readonly #ended = deferred<void>();
  // Aborts when the server is done with the call, or has been told to be.
  readonly #end = new AbortController();
  #id?: string;
  #upload?: Upload;
  #hasHead = false;
  #seq = 0;
  #unread: Buffer[] = [];
  #uncredited = 0;
  #bodyError?: { reason: unknown };
  #change = deferred<void>();
  #grace?: NodeJS.Timeout;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  get ended(): Promise<void> {
    return this.#ended.promise;
  }

  get isSent(): boolean {
    return this.#id !== undefined;
  }

  send(hop: Hop): Promise<Head> {
    this.#start(hop).catch((error: unknown) => this.abandon(error));
    return this.#connection.waitFor(this.#head.promise);
  }

  /** The next bytes of the body, or undefined at its end. A failure comes after all the bytes. */
  async read(): Promise<Buffer | undefined> {
    for (;;) {
      const bytes = this.#unread.shift();
      if (bytes) {
        this.#consumed(bytes.length);
        return bytes;
      }
      if (this.#bodyError) throw this.#bodyError.reason;
      if (this.#end.signal.aborted) return undefined;
      this.#change = deferred();
      await this.#connection.waitFor(this.#change.promise);
    }
  }

  /** Fails the call for its caller now. A body gets `graceMs` to end before it is cancelled. */
  abandon(reason: unknown, graceMs = 0): void {
    this.#head.reject(reason);
    this.#bodyError ??= { reason };
    this.#change.resolve();
    for (const bytes of this.#unread.splice(0)) this.#consumed(bytes.length);
    if (this.#end.signal.aborted) return;
    clearTimeout(this.#grace);
    if (graceMs > 0 && this.#hasHead) {
      this.#grace = setTimeout(() => this.#cancel(reason), graceMs).unref();
    } else {
      this.#cancel(reason);
    }
  }

  onHead(head: Head): void {
    this.#hasHead = true;
    this.#head.resolve(head);
  }

  onDelta({ seq, deltaBase64, done, error, errorKind }: BodyDelta): void {
    if (!this.#hasHead || seq !== ++this.#seq) throw new Error(`delta ${seq} is out of order`);
    const bytes = Buffer.from(deltaBase64, 'base64');
    if (this.#bodyError) this.#consumed(bytes.length);
    else if (bytes.length > 0) this.#unread.push(bytes);
    this.#change.resolve();

    if (typeof error === 'string') {
      this.onFailure(new FetchFailure(errorKind ?? 'truncated', error, { sent: true }));
    } else if (done) {
      this.#finish('the response has ended');
    } else if (!this.#connection.isShared && this.#unread.length > 0) {
      this.#connection.pause();
    }
  }

  onUploadCredit(bytes: number): void {
    this.#upload?.grant(bytes);
  }

  onFailure(failure: FetchFailure): void {
    failure.sent ||= this.#hasHead;
    this.#head.reject(failure);
    this.#bodyError ??= { reason: failure };
    this.#finish(failure);
  }

  async #start({ method, url, headers, body }: Hop): Promise<void> {
    const connection = this.#connection;
    const params: RequestParams = {
      method,
      url: url.href,
      headers: toWireHeaders(headers),
      redirectPolicy: 'stop',
      streamResponse: true,
      windowBytes: connection.isShared ? WINDOW_BYTES : undefined,
    };
    if (body && this.#shouldStream(body)) {
      const streamed = { ...params, streamRequest: true, contentLength: body.length } as const;
      this.#id = connection.start(streamed, this);
      this.#upload = new Upload(connection, this.#id);
      return this.#upload.send(body).catch((error: unknown) => {
        if (!this.#end.signal.aborted) throw unreadable(error, true);
      });
    }
    if (body) {
      const bytes = await gather(body, (connection.maxMessageBytes / 4) * 3, this.#end.signal);
      if (!bytes) throw connection.tooLarge();
      params.bodyBase64 = bytes.toString('base64');
    }
    if (!this.#end.signal.aborted) this.#id = connection.start(params, this);
  }

  #shouldStream({ isRepeatable, length = 0 }: Body): boolean {
    const { uploadWindowBytes, maxMessageBytes } = this.#connection;
    if (uploadWindowBytes === 0) return false;
    return !isRepeatable || length > Math.min(MAX_INLINE_BYTES, maxMessageBytes / 2);
  }

  #consumed(size: number): void {
    if (this.#end.signal.aborted) return;
    if (!this.#connection.isShared) {
      if (this.#unread.length === 0) this.#connection.resume();
    } else if ((this.#uncredited += size) >= WINDOW_BYTES / 4) {
      const params = { requestId: this.#id, bytes: this.#uncredited };
      this.#connection.notify('http/request/credit', params);
      this.#uncredited = 0;
    }
  }

  #cancel(reason: unknown): void {
    this.#finish(reason);
    if (this.#id === undefined) return;
    if (!this.#connection.isShared) this.#connection.drop('its call was cancelled');
    else this.#connection.notify('http/request/cancel', { requestId: this.#id });
  }

  #finish(reason: unknown): void {
    clearTimeout(this.#grace);
    if (this.#id !== undefined) this.#connection.forget(this.#id);
    this.#connection.resume();
    this.#end.abort(reason);
    this.#upload?.stop(reason);
    this.#change.resolve();
    this.#ended.resolve();
  }
}
