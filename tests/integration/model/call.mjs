// One http/request: it acts out the client's side of its plan, and checks all that comes back.
import assert from 'node:assert/strict';

import { FAULTS, MiB, Random, WEBSOCKET_HEADERS, bodyOf, uploadOf } from './plans.mjs';
import { Upload } from './upload.mjs';

const CODES = { invalidParams: -32602, failed: -32603, cancelled: -32800 };

const BROKEN_UPLOAD = 'protocol';

const RAW_PARAMS = {
  upgrade: {
    method: 'GET',
    upgrade: 'websocket',
    headers: Object.entries(WEBSOCKET_HEADERS).map(([name, value]) => ({ name, value })),
  },
  tunnel: { method: 'CONNECT', tunnel: true },
};

export class Call {
  #session;
  #random;
  #id;
  #seq; // of the last delta; undefined before the reply
  #received = 0;
  #granted;
  #cancelTimer;
  #wasCancelled = false;
  #outcome;
  #upload;
  #hasHeardEof = false;

  constructor(session, plan, streamId) {
    this.#session = session;
    this.plan = plan;
    this.streamId = streamId;
    this.#granted = plan.window ?? Infinity;
    if (plan.isUploadStreamed) this.#upload = new Upload(session, plan, streamId);
  }

  start() {
    const { plan } = this;
    const params = {
      method: plan.upload ? 'POST' : 'GET',
      url: this.#session.origin.urlFor(plan),
      ...(this.#upload
        ? { streamRequest: true, contentLength: this.#upload.contentLength }
        : { bodyBase64: uploadOf(plan).toString('base64') }),
      requestId: this.streamId,
      streamResponse: plan.isStreamed,
      windowBytes: plan.window,
      timeoutMs: plan.timeoutMs,
      idleTimeoutMs: plan.idleTimeoutMs,
      ...RAW_PARAMS[plan.kind],
    };
    this.#id = this.#session.request('http/request', params, this, (reply) => this.#onReply(reply));
    // A server that is short of something may end even such a stream at once.
    if (plan.reusesItsId && !this.#session.isScarce) {
      this.#session.request('http/request', params, this, ({ error }) => {
        assert.equal(error?.code, CODES.invalidParams);
        assert.match(error.message, /is already active/);
      });
    }
    if (plan.kind === 'ordinary') this.#upload?.send();
    if (plan.cancelMs) this.#cancelTimer = setTimeout(() => this.#cancel(), plan.cancelMs);
  }

  onCredit({ bytes }) {
    this.#upload.onCredit(bytes);
  }

  onDelta({ seq, deltaBase64, done, eof, error, errorKind }) {
    assert.notEqual(this.#seq, undefined, 'a delta came before the reply');
    assert.equal(seq, ++this.#seq);
    const size = this.#take(deltaBase64);
    assert.ok(size <= MiB && (size > 0 || done || eof), `a delta of ${size} bytes`);
    assert.ok(!this.#hasHeardEof || done, 'a delta after the half-close');
    assert.ok(!eof || this.plan.kind !== 'ordinary', 'a half-close in an ordinary response');
    this.#hasHeardEof ||= eof;
    assert.ok(this.#received <= this.#granted, 'the window was overrun');
    assert.ok(done || !error, 'an error that is not terminal');
    if (done) this.#end(error && { kind: errorKind, message: error });
    else if (this.plan.window) this.#giveCredit();
  }

  #onReply({ result, error }) {
    if (error) {
      const { kind, sent } = error.data ?? {};
      const code = kind === 'cancelled' ? CODES.cancelled : CODES.failed;
      assert.equal(error.code, code, error.message);
      assert.ok(sent || !this.#session.origin.sawPost(this.plan), '`sent` is wrongly false');
      return this.#end({ kind, message: error.message });
    }
    const { kind, id } = this.plan;
    assert.equal(result.status, kind === 'upgrade' ? 101 : 200);
    const named = result.headers.find(({ name }) => name === 'x-plan')?.value;
    assert.equal(named, kind === 'tunnel' ? undefined : id);
    this.#take(result.bodyBase64);
    if (!this.plan.isStreamed) return this.#end();
    assert.equal(this.#received, 0);
    this.#seq = 0;
    if (kind !== 'ordinary') this.#upload.send();
  }

  #take(base64) {
    const bytes = Buffer.from(base64, 'base64');
    const expected = bodyOf(this.plan).subarray(this.#received, this.#received + bytes.length);
    assert.ok(bytes.equals(expected), `wrong bytes after the first ${this.#received}`);
    this.#received += bytes.length;
    return bytes.length;
  }

  // Never beyond the body's size, because the terminal frame needs no credit.
  #giveCredit() {
    this.#random ??= new Random(this.plan.id);
    const left = this.plan.size - this.#granted;
    if (left <= 0 || (this.#received < this.#granted && !this.#random.oneIn(4))) return;
    const bytes = 1 + this.#random.below(left);
    this.#granted += bytes;
    this.#session.notify('http/request/credit', { requestId: this.streamId, bytes });
  }

  #cancel() {
    this.#wasCancelled = true;
    const params = { requestId: this.streamId };
    if (!this.plan.isStreamed) {
      this.#session.notify('$/cancel_request', { requestId: this.#id });
    } else if (this.plan.offset % 2 === 0) {
      this.#session.notify('http/request/cancel', params);
    } else {
      this.#session.request('http/request/cancel', params, this, ({ result }) => {
        this.#session.afterAll(this, () => {
          assert.equal(result.cancelled, this.#outcome === 'cancelled', `ended: ${this.#outcome}`);
        });
      });
    }
  }

  #end(failure) {
    clearTimeout(this.#cancelTimer);
    this.#upload?.stop();
    const { plan } = this;
    this.#outcome = failure ? failure.kind : 'whole';
    const allowed = [...(FAULTS[plan.fault] ?? [plan.uploadFault ? BROKEN_UPLOAD : 'whole'])];
    if (this.#wasCancelled) allowed.push('cancelled');
    if (plan.timeoutMs || plan.idleTimeoutMs) allowed.push('timeout');
    if (this.#session.isScarce) allowed.push('overloaded');
    assert.ok(allowed.includes(this.#outcome), `ended: ${this.#outcome}, ${failure?.message}`);

    if (!failure) assert.equal(this.#received, plan.size);
    if (!failure && plan.kind !== 'ordinary') this.#session.origin.mustHear(plan);
    if (this.#outcome === 'truncated' && plan.fault === 'cutBody' && plan.isStreamed) {
      assert.ok(plan.isGzipped || this.#received === plan.size >> 1, 'lost bytes before the cut');
    }
    this.#session.onEnd(this, this.#outcome);
  }
}
