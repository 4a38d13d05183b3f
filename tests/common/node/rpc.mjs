import assert from 'node:assert/strict';
import { once } from 'node:events';

import { WebSocket } from 'ws';

import { defer } from './cleanup.mjs';
import { withDeadline } from './wait.mjs';

// The calling side of JSON-RPC. Its owner passes in what arrives, and says when nothing more will.
export class Caller {
  #write;
  #lastId = 0;
  #pending = new Map();
  #failure;
  onNotification = () => {};

  constructor(write) {
    this.#write = write;
  }

  notify(method, params = {}) {
    this.#write(JSON.stringify({ method, params }));
  }

  // Resolves with the whole reply, whether it holds a result or an error.
  exchange(method, params = {}) {
    const id = ++this.#lastId;
    const reply = new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      this.#pending.set(id, { resolve, reject });
      this.#write(JSON.stringify({ id, method, params }));
    });
    return withDeadline(`the reply to ${method}`, reply);
  }

  async call(method, params) {
    const { result, error } = await this.exchange(method, params);
    if (error) throw Object.assign(new Error(`${method}: ${error.message}`), { cause: error });
    return result;
  }

  receive(text) {
    const message = JSON.parse(text);
    if (message.method) this.onNotification(message);
    else this.#pending.get(message.id)?.resolve(message);
  }

  fail(error) {
    this.#failure = error;
    for (const { reject } of this.#pending.values()) reject(error);
  }
}

// A session with our server or the reference, over the `ws` package.
export async function connect(t, url) {
  const socket = new WebSocket(url);
  const caller = new Caller((text) => socket.send(text));
  socket.on('message', (data) => caller.receive(data));
  socket.on('error', (error) => caller.fail(error));
  socket.on('close', (code) => caller.fail(new Error(`the WebSocket closed with ${code}`)));
  defer(t, () => socket.terminate());
  await withDeadline('a WebSocket handshake', once(socket, 'open'));
  const session = await caller.call('initialize', { clientName: 'interop' });
  caller.notify('initialized');

  const streams = new Map();
  caller.onNotification = ({ params }) => streams.get(params.requestId)?.(params);

  // Resolves with { status, headers, body, streamError } or with { error }.
  async function fetch(params) {
    const deltas = [];
    const ended = new Promise((resolve) => {
      streams.set(params.requestId, (delta) => {
        deltas.push(delta);
        if (delta.done) resolve();
      });
    });
    const { result, error } = await caller.exchange('http/request', params);
    if (error) return { error };
    if (params.streamResponse) await withDeadline('a terminal frame', ended);
    deltas.forEach((delta, index) => assert.equal(delta.seq, index + 1));
    const pieces = [result.bodyBase64, ...deltas.map((delta) => delta.deltaBase64)];
    return {
      status: result.status,
      headers: result.headers,
      body: Buffer.concat(pieces.map((piece) => Buffer.from(piece, 'base64'))),
      streamError: deltas.at(-1)?.error ?? null,
    };
  }

  return { socket, caller, session, fetch };
}
