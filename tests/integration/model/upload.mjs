// The client's side of a streamed request body, or of the raw bytes of an upgrade or a tunnel.
import assert from 'node:assert/strict';

import { KiB, Random, sentBy } from './plans.mjs';

export class Upload {
  #session;
  #plan;
  #requestId;
  #random;
  #left;
  #credit;
  #seq = 0;
  #isOver = false;

  constructor(session, plan, requestId) {
    this.#session = session;
    this.#plan = plan;
    this.#requestId = requestId;
    this.#random = new Random(plan.id, 'upload');
    this.#left = sentBy(plan);
    this.#credit = session.uploadWindow;
  }

  get contentLength() {
    if (this.#plan.uploadFault === 'short') return this.#plan.upload + 1;
    return this.#plan.hasLength ? this.#plan.upload : undefined;
  }

  onCredit(bytes) {
    assert.ok(bytes > 0, 'an empty credit');
    this.#credit += bytes;
    assert.ok(this.#credit <= this.#session.uploadWindow, 'more credit than the window');
    this.send();
  }

  // Sends all that the credit allows, in pieces of random sizes.
  send() {
    while (!this.#isOver && this.#left.length > 0 && this.#credit > 0) {
      const wanted = 1 + this.#random.below(Math.min(2 * this.#left.length, 256 * KiB));
      const piece = this.#left.subarray(0, Math.min(wanted, this.#credit));
      this.#left = this.#left.subarray(piece.length);
      this.#credit -= piece.length;
      const isLast = this.#left.length === 0;
      if (isLast && this.#plan.uploadFault === 'gap') ++this.#seq;
      this.#delta(piece, isLast && this.#random.oneIn(2));
    }
    if (!this.#isOver && this.#left.length === 0) this.#delta(this.#left, true);
  }

  stop() {
    this.#isOver = true;
  }

  #delta(bytes, isEnd) {
    this.#isOver = isEnd;
    this.#session.notify('http/request/uploadDelta', {
      requestId: this.#requestId,
      seq: ++this.#seq,
      deltaBase64: bytes.toString('base64'),
      done: isEnd && !this.#plan.keepsSending,
    });
  }
}
