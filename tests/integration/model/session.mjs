// One client's connection. It keeps calls in flight, stops reading now and then, and in the end
// either leaves in good order or vanishes.
import assert from 'node:assert/strict';

import { WebSocket } from 'ws';

import { Call } from './call.mjs';
import { Random, makePlan } from './plans.mjs';

const PATIENCE_MS = 30_000;
const HANDLERS = { 'http/request/bodyDelta': 'onDelta', 'http/request/uploadCredit': 'onCredit' };

export class Session {
  #scene;
  #name;
  #random;
  #plans;
  #socket;
  #tcp;
  #lastId = 0;
  #awaited = new Map(); // by JSON-RPC id
  #streams = new Map(); // by requestId
  #freeStreamIds = [];
  #open = new Set();
  #lastChecks = [];
  #vanishesAt;
  #isLeaving = false;
  #finish;

  constructor(scene, name, callCount) {
    this.#scene = scene;
    this.origin = scene.origin;
    this.isScarce = scene.settings.isScarce;
    this.#name = name;
    this.#random = new Random(name);
    const plan = (_, i) => makePlan(this.#random, `${name}.${callCount - i}`, scene.settings);
    this.#plans = Array.from({ length: callCount }, plan);
    this.#vanishesAt = this.#random.oneIn(3) ? this.#random.below(callCount) : -1;
  }

  run(url) {
    const socket = new WebSocket(url, { perMessageDeflate: false, skipUTF8Validation: true });
    this.#socket = socket;
    const watchdog = setTimeout(() => {
      const [call] = this.#open;
      this.#fail(call, `silence, with ${this.#open.size} calls open`);
    }, PATIENCE_MS);
    socket.on('upgrade', (response) => (this.#tcp = response.socket));
    socket.on('open', () => this.#initialize());
    socket.on('message', (data) => {
      if (this.#isLeaving) return;
      watchdog.refresh();
      this.#receive(JSON.parse(data));
    });
    socket.on('error', (error) => this.#onLost(error.message));
    socket.on('close', (code, reason) => this.#onLost(`closed with ${code} ${reason}`));
    return new Promise((resolve) => (this.#finish = resolve)).finally(() => clearTimeout(watchdog));
  }

  notify(method, params) {
    this.#send({ method, params });
  }

  // `call` is the one to blame if `onReply` throws.
  request(method, params, call, onReply) {
    const id = ++this.#lastId;
    this.#awaited.set(id, { call, onReply });
    this.#send({ id, method, params });
    return id;
  }

  afterAll(call, check) {
    this.#lastChecks.push({ call, check });
  }

  onEnd(call, outcome) {
    const { kind, isUploadStreamed, uploadFault } = call.plan;
    this.#scene.count(outcome);
    if (isUploadStreamed && outcome === 'whole') {
      this.#scene.count(`whole ${kind === 'ordinary' ? 'upload' : kind}`);
    }
    if (uploadFault) this.#scene.count('broken upload');
    this.#open.delete(call);
    // The next stream takes this id at once, which shows that the server has freed it.
    if (this.#streams.delete(call.streamId)) this.#freeStreamIds.push(call.streamId);
    const { pauseOneIn, longestPauseMs } = this.#scene.settings;
    if (this.#random.oneIn(pauseOneIn)) {
      this.#socket.pause();
      setTimeout(() => this.#socket.resume(), this.#random.below(longestPauseMs));
    }
    this.#startCall();
  }

  #send(message) {
    if (this.#isLeaving) return;
    if (!this.#tcp.writableCorked) {
      this.#tcp.cork();
      setImmediate(() => this.#tcp.uncork());
    }
    this.#socket.send(JSON.stringify(message));
  }

  #initialize() {
    this.request('initialize', { clientName: this.#name }, undefined, ({ result }) => {
      assert.ok(result.sessionId);
      this.uploadWindow = result.limits.uploadWindowBytes;
      assert.ok(this.uploadWindow > 0);
      this.notify('initialized');
      const width = 1 + this.#random.below(this.#scene.settings.mostInFlight);
      for (let i = 0; i < width && this.#plans.length > 0; ++i) this.#startCall();
    });
  }

  #startCall() {
    if (this.#isLeaving) return;
    if (this.#plans.length === this.#vanishesAt) return this.#vanish();
    const plan = this.#plans.pop();
    if (!plan) return this.#open.size === 0 && this.#conclude();
    const needsId = plan.isStreamed || plan.isUploadStreamed;
    const streamId = needsId ? (this.#freeStreamIds.pop() ?? plan.id) : undefined;
    const call = new Call(this, plan, streamId);
    if (streamId) this.#streams.set(streamId, call);
    this.#open.add(call);
    this.#scene.count('started');
    call.start();
  }

  #receive(message) {
    const { method, params } = message;
    if (method in HANDLERS) {
      const call = this.#streams.get(params.requestId);
      if (!call) return this.#fail(undefined, `${method} after the end: ${params.requestId}`);
      return this.#check(call, () => call[HANDLERS[method]](params));
    }
    const awaited = this.#awaited.get(message.id);
    if (!awaited) return this.#fail(undefined, `a stray ${JSON.stringify(message).slice(0, 300)}`);
    this.#awaited.delete(message.id);
    this.#check(awaited.call, () => awaited.onReply(message));
  }

  // One more round trip brings out anything that the server still had to say.
  #conclude() {
    this.request('environment/status', {}, undefined, () => {
      assert.equal(this.#awaited.size, 0, 'a call was not answered');
      for (const { call, check } of this.#lastChecks) this.#check(call, check);
      this.#leave(() => this.#socket.close(1000));
    });
  }

  #vanish() {
    this.#scene.count('vanished clients');
    this.#leave(() => (this.#random.oneIn(2) ? this.#tcp.resetAndDestroy() : this.#tcp.destroy()));
  }

  #onLost(cause) {
    if (this.#isLeaving) return;
    if (!this.#scene.settings.mayTurnAway?.(cause)) return this.#fail(undefined, cause);
    this.#scene.count('clients turned away');
    this.#leave(() => this.#socket.terminate());
  }

  #check(call, check) {
    try {
      check();
    } catch (error) {
      this.#fail(call, error.message);
    }
  }

  #fail(call, problem) {
    this.#scene.report(call?.plan ?? this.#name, problem);
    this.#leave(() => this.#socket.terminate());
  }

  #leave(hangUp) {
    this.#isLeaving = true;
    hangUp();
    this.#finish();
  }
}
