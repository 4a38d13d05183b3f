// Random requests, each with the fault that it will meet. The same seed gives the same plans.
import { createHash } from 'node:crypto';
import zlib from 'node:zlib';

export const KiB = 1024;
export const MiB = 1024 * KiB;

// Each body is its own slice of this, so bytes of one response cannot pass for another's.
const noise = createHash('shake128', { outputLength: 16 * MiB }).digest();

export const bodyOf = (plan) => noise.subarray(plan.offset, plan.offset + plan.size);
export const uploadOf = (plan) => noise.subarray(plan.offset + 1, plan.offset + 1 + plan.upload);

export const writePlan = (plan) => Buffer.from(JSON.stringify(plan)).toString('base64url');
export const readPlan = (text) => JSON.parse(Buffer.from(text, 'base64url'));

// The response's body as the origin sends it, unless it stops early.
export function wireOf(plan) {
  const wire = plan.isGzipped ? zlib.gzipSync(bodyOf(plan), { level: 1 }) : bodyOf(plan);
  return plan.fault === 'cutGzip' ? wire.subarray(0, -1 - (plan.offset % 16)) : wire;
}

// What the client sends. A tunnel has no URL, so its first line is the plan.
export function sentBy(plan) {
  if (plan.kind !== 'tunnel') return uploadOf(plan);
  return Buffer.concat([Buffer.from(`${writePlan(plan)}\n`), uploadOf(plan)]);
}

export const WEBSOCKET_HEADERS = {
  'sec-websocket-key': 'dGhlIHNhbXBsZSBub25jZQ==',
  'sec-websocket-version': '13',
};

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

const RAW_FAULTS = ['refused', 'unknownName', 'stalledName', 'stalledBody', 'resetBody'];

// Makes some of the plans upgrades, tunnels or streamed uploads.
function addExtension(random, plan) {
  plan.kind = random.oneIn(6) ? random.pick(['upgrade', 'tunnel']) : 'ordinary';
  if (plan.kind !== 'ordinary') {
    Object.assign(plan, { isStreamed: true, isUploadStreamed: true, isRedirected: false });
    plan.fault &&= random.pick(RAW_FAULTS);
    plan.originEndsFirst = random.oneIn(2);
    // After a half-close, the origin could not tell a client that has gone from one that waits.
    plan.keepsSending = plan.fault === 'stalledBody';
    if (plan.kind === 'tunnel' || plan.fault) plan.isTls = false;
  } else if (plan.upload > 0) {
    plan.hasLength = random.oneIn(2);
    plan.isUploadStreamed = !plan.isRedirected && random.oneIn(2);
    if (plan.isUploadStreamed && !plan.fault && random.oneIn(6)) {
      plan.uploadFault = random.pick(['gap', 'short']);
    }
  }
}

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
  plan.isTls = !plan.isNamed && random.oneIn(8);
  addExtension(random, plan);
  if (plan.kind !== 'ordinary') plan.upload = size(largeOneIn);
  plan.isGzipped = plan.kind === 'ordinary' && (plan.fault === 'cutGzip' || random.oneIn(40));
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
