import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';

import { connect } from './rpc.mjs';
import { withDeadline } from './wait.mjs';

// One call with a `requestId`, whose every message the test sends and sees.
class Call {
  pieces = [];
  hasEof = false;
  terminal;
  credit;
  #seq = 0;
  #events = new EventEmitter();

  constructor(caller, params, window) {
    this.caller = caller;
    this.requestId = params.requestId;
    this.credit = window;
    this.reply = caller.exchange('http/request', params);
    this.reply.then(() => this.#events.emit('change'), () => {});
  }

  get body() {
    return Buffer.concat(this.pieces);
  }

  receive({ method, params }) {
    if (method === 'http/request/uploadCredit') this.credit += params.bytes;
    else this.pieces.push(Buffer.from(params.deltaBase64, 'base64'));
    assert.ok(!this.terminal, 'a message follows the terminal frame');
    this.hasEof ||= params.eof === true;
    if (params.done) this.terminal = params;
    this.#events.emit('change');
  }

  async until(what, condition) {
    while (!condition()) await withDeadline(what, once(this.#events, 'change'));
  }

  // Resolves with the terminal frame.
  async ended() {
    await this.until('a terminal frame', () => this.terminal);
    return this.terminal;
  }

  delta(bytes, more = {}) {
    const deltaBase64 = Buffer.from(bytes).toString('base64');
    this.credit -= Buffer.byteLength(bytes);
    const params = { requestId: this.requestId, seq: ++this.#seq, deltaBase64, done: false };
    this.caller.notify('http/request/uploadDelta', { ...params, ...more });
  }

  // Sends as the credit allows, until all is sent or `isOver()`.
  async upload(bytes, isOver = () => this.terminal) {
    for (let at = 0; at < bytes.length; ) {
      await this.until('credit', () => this.credit > 0 || isOver());
      if (isOver()) return;
      const piece = bytes.subarray(at, at + Math.min(this.credit, 1 << 16));
      this.delta(piece);
      at += piece.length;
    }
    this.delta('', { done: true });
  }
}

// A session whose start() makes a Call with both directions streamed, unless `params` says otherwise.
export async function connectForCalls(t, url) {
  const client = await connect(t, url);
  const calls = new Map();
  const others = client.caller.onNotification;
  client.caller.onNotification = (message) => {
    const call = calls.get(message.params.requestId);
    if (call) call.receive(message);
    else others(message);
  };
  const start = (params) => {
    const all = { requestId: `call-${calls.size}`, streamRequest: true, streamResponse: true, ...params };
    const call = new Call(client.caller, all, client.session.limits.uploadWindowBytes);
    calls.set(all.requestId, call);
    return call;
  };
  return { ...client, start };
}
