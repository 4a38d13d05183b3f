// Random requests, each with the fault that it will meet. The same seed gives the same plans.
import { createHash } from 'node:crypto';

export const KiB = 1024;
export const MiB = 1024 * KiB;

// Each body is its own slice of this, so bytes of one response cannot pass for another's.
const noise = createHash('shake128', { outputLength: 16 * MiB }).digest();

export const bodyOf = (plan) => noise.subarray(plan.offset, plan.offset + plan.size);
export const uploadOf = (plan) => noise.subarray(plan.offset + 1, plan.offset + 1 + plan.upload);

// xorshift32.
export class Random {
  #state;

  constructor(...seeds) {
    this.#state = createHash('sha256').update(seeds.join()).digest().readInt32LE() || 1;
  }

  below(limit) {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 0) % limit;
  }

  oneIn(count) {
    return this.below(count) === 0;
  }

  pick(choices) {
    return choices[this.below(choices.length)];
  }
}

// The error kinds that each fault may end in. One with none lasts until the client ends it.
export const FAULTS = {
  refused: ['connect'],
  unknownName: ['dns'],
  stalledName: [],
  stalledConnect: [],
  silence: [],
  garbage: ['protocol'],
  resetBeforeHead: ['connect', 'protocol', 'truncated'],
  stalledBody: [],
  cutBody: ['truncated'],
  resetBody: ['truncated'],
  cutGzip: ['decode'],
};

// `largeOneIn` says how rare it is for a body to be of up to `largest` bytes.
export function makePlan(random, id, { largest, largeOneIn }) {
  const size = (rarity) => {
    if (random.oneIn(rarity)) return random.below(largest);
    return random.below(random.oneIn(30) ? 100 * KiB : random.pick([2, 300, 2 * KiB]));
  };
  const plan = {
    id,
    offset: random.below(8 * MiB),
    size: size(largeOneIn),
    upload: random.oneIn(4) ? 1 + size(largeOneIn) : 0,
    isStreamed: random.oneIn(2),
    isChunked: random.oneIn(2),
    isNamed: random.oneIn(10),
    isRedirected: random.oneIn(30),
    pieces: random.oneIn(8) ? 2 + random.below(5) : 1,
    fault: random.oneIn(12) ? random.pick(Object.keys(FAULTS)) : undefined,
  };
  plan.isGzipped = plan.fault === 'cutGzip' || random.oneIn(40);
  if (plan.fault) plan.size += 2;
  if (plan.isStreamed && random.oneIn(3)) plan.window = 1 + random.below(1 + plan.size);

  const hangs = FAULTS[plan.fault]?.length === 0;
  if (hangs || random.oneIn(30)) {
    const endings = ['timeoutMs', 'idleTimeoutMs', 'cancelMs', 'cancelMs'];
    plan[random.pick(endings)] = 1 + random.below(hangs ? 40 : 10);
  }
  // Until it is cancelled, such a stream is certain to be open.
  plan.reusesItsId = hangs && plan.isStreamed && plan.cancelMs !== undefined;
  return plan;
}
