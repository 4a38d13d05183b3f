import type { Socket } from 'node:net';

import WebSocket from 'ws';

import { deferred } from './async.js';
import type { Endpoint } from './endpoint.js';
import { FetchFailure, messageOf } from './failure.js';
import { toFailure, toHead } from './protocol.js';
import type * as wire from './protocol.js';
import { clearTimeout, setTimeout } from './timers.js';

const CONNECT_TIMEOUT_MS = 10_000;
const CLOSE_TIMEOUT_MS = 5_000;
const KEEP_ALIVE_MS = 30_000;
const GOING_AWAY = 1001;
const HANDSHAKE_ID = 'initialize';
// The reference states no limits. It drops a client that passes 16 MiB a frame or 64 MiB a message.
const MAX_FRAME_BYTES = 8 << 20;
const DEFAULT_MAX_MESSAGE_BYTES = 64 << 20;

export interface CallListener {
  onHead(head: wire.Head): void;
  onDelta(delta: wire.BodyDelta): void;
  onUploadCredit(bytes: number): void;
  onFailure(failure: FetchFailure): void;
}

/** One WebSocket to the server: the handshake, and then each message to the call that it is for. */
export class Connection {
  /** How many calls have this connection from the pool. */
  users = 0;
  /** Whether the server can cancel and slow one call among many. A guess until `ready`. */
  isShared: boolean;
  maxMessageBytes = DEFAULT_MAX_MESSAGE_BYTES;
  /** 0 if the server takes no streamed uploads. */
  uploadWindowBytes = 0;

  readonly #name: string;
  readonly #webSocket: WebSocket;
  readonly #handshake = deferred<void>();
  readonly #closed = deferred<void>();
  readonly #calls = new Map<string, CallListener>();
  #socket?: Socket;
  #state: 'connecting' | 'ready' | 'ended' = 'connecting';
  #deadline: NodeJS.Timeout;
  #lastId = 0;
  #waiters = 0;

  constructor(endpoint: Endpoint, isShared: boolean) {
    this.isShared = isShared;
    this.#name = endpoint.name;
    this.#deadline = setTimeout(
      () => this.drop(`no answer within ${CONNECT_TIMEOUT_MS / 1000} s`),
      CONNECT_TIMEOUT_MS,
    ).unref();
    this.#webSocket = endpoint
      .open((socket) => {
        this.#socket = socket.setKeepAlive(true, KEEP_ALIVE_MS);
        if (this.#waiters === 0) socket.unref();
      })
      .on('open', () => {
        const params = { clientName: 'exec-server-node' };
        this.#send({ id: HANDSHAKE_ID, method: 'initialize', params });
      })
      .on('message', (data: Buffer) => {
        try {
          this.#dispatch(JSON.parse(data.toString()) as wire.ServerMessage);
        } catch (error) {
          this.drop(`it broke the protocol (${messageOf(error)})`);
        }
      })
      .on('unexpected-response', (_request, { statusCode }) => {
        const hint = statusCode === 401 ? ', so the token is missing or wrong' : '';
        this.drop(`it answered with status ${statusCode}${hint}`);
      })
      .on('error', (error) => this.drop(messageOf(error)))
      .on('close', (code, reason) => {
        // A server that is stopping has answered every request that it started.
        this.#end(reason.toString() || 'it closed the connection', code !== GOING_AWAY);
        clearTimeout(this.#deadline);
        this.#closed.resolve();
      });
  }

  get ready(): Promise<void> {
    return this.#handshake.promise;
  }

  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  get isUsable(): boolean {
    return this.#state !== 'ended' && this.#webSocket.readyState <= WebSocket.OPEN;
  }

  /** The socket keeps the process alive only while somebody waits for it in this way. */
  async waitFor<T>(promise: Promise<T>): Promise<T> {
    if (this.#waiters++ === 0) this.#socket?.ref();
    try {
      return await promise;
    } finally {
      if (--this.#waiters === 0) this.#socket?.unref();
    }
  }

  /** Returns the call's id, which is also its `requestId`. */
  start(params: wire.RequestParams, listener: CallListener): string {
    if (!this.isUsable) throw this.#loss('it closed the connection', false);
    const id = String(++this.#lastId);
    this.#send({ id, method: 'http/request', params: { ...params, requestId: id } });
    this.#calls.set(id, listener);
    return id;
  }

  forget(id: string): void {
    this.#calls.delete(id);
  }

  notify(method: string, params: object): void {
    this.#send({ method, params });
  }

  pause(): void {
    this.#webSocket.pause();
  }

  resume(): void {
    this.#webSocket.resume();
  }

  /** Once `closed` resolves, the server has read all that was sent. */
  close(): void {
    if (this.#state === 'ended') return;
    this.#end('this fetch has been closed');
    this.#deadline = setTimeout(() => this.#webSocket.terminate(), CLOSE_TIMEOUT_MS).unref();
    this.#webSocket.close(1000);
  }

  drop(reason: string): void {
    this.#end(reason);
    this.#webSocket.terminate();
  }

  #send(message: object): void {
    const bytes = Buffer.from(JSON.stringify(message));
    if (bytes.length > this.maxMessageBytes) throw this.tooLarge();
    for (let start = 0; start < bytes.length; start += MAX_FRAME_BYTES) {
      const end = start + MAX_FRAME_BYTES;
      this.#webSocket.send(bytes.subarray(start, end), { binary: false, fin: end >= bytes.length });
    }
  }

  tooLarge(): FetchFailure {
    const message = `the request does not fit the server's limit of ${this.maxMessageBytes} bytes`;
    return new FetchFailure('too_large', `${message} for one message`, { sent: false });
  }

  #dispatch({ id, result, error, method, params }: wire.ServerMessage): void {
    if (this.#state === 'ended') return;
    if (method === 'http/request/bodyDelta') {
      const delta = params as wire.BodyDelta;
      this.#calls.get(delta.requestId)?.onDelta(delta);
    } else if (method === 'http/request/uploadCredit') {
      const credit = params as wire.UploadCredit;
      this.#calls.get(credit.requestId)?.onUploadCredit(credit.bytes);
    } else if (method !== undefined) {
      // A later server may send more.
    } else if (error && (id === HANDSHAKE_ID || typeof id !== 'string')) {
      this.drop(error.message);
    } else if (id === HANDSHAKE_ID) {
      this.#finishHandshake(result as wire.InitializeResult);
    } else if (error) {
      this.#calls.get(String(id))?.onFailure(toFailure(error));
    } else {
      this.#calls.get(String(id))?.onHead(toHead(result as wire.RequestResult));
    }
  }

  #finishHandshake({ extensions = [], limits = {} }: wire.InitializeResult): void {
    this.isShared = extensions.includes('cancel') && extensions.includes('window');
    this.maxMessageBytes = limits.maxMessageSize ?? DEFAULT_MAX_MESSAGE_BYTES;
    if (extensions.includes('upload')) this.uploadWindowBytes = limits.uploadWindowBytes ?? 0;
    this.notify('initialized', {});
    clearTimeout(this.#deadline);
    this.#state = 'ready';
    this.#handshake.resolve();
  }

  #end(reason: string, wereCallsSent = true): void {
    if (this.#state === 'ended') return;
    if (this.#state === 'connecting') {
      const message = `cannot connect to the server at ${this.#name}: ${reason}`;
      this.#handshake.reject(new FetchFailure('unavailable', message, { sent: false }));
    }
    this.#state = 'ended';
    clearTimeout(this.#deadline);
    for (const call of this.#calls.values()) call.onFailure(this.#loss(reason, wereCallsSent));
  }

  #loss(reason: string, sent: boolean): FetchFailure {
    const message = `lost the server at ${this.#name}: ${reason}`;
    return new FetchFailure('disconnected', message, { sent });
  }
}
