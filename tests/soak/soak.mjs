// The model test's traffic at length, and again with descriptors and memory running short. Then
// the hoards of hoards.mjs.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { parseArgs } from 'node:util';

import { peakResidentKiB, residentKiB } from '../../bench/driver/machine.mjs';
import { KiB, MiB } from '../integration/model/plans.mjs';
import { Scene } from '../integration/model/scene.mjs';
import { waitUntil } from '../common/node/wait.mjs';
import { HOARDS, holdToLimit } from './hoards.mjs';

const { values } = parseArgs({
  options: Object.fromEntries(
    ['count', 'seconds', 'seed', 'only'].map((name) => [name, { type: 'string' }]),
  ),
});
const count = Number(values.count ?? 1_000_000);
const seconds = Number(values.seconds ?? 900);
const seed = values.seed ?? '1';

// Idle connections to the origin are closed after 118 s.
const SETTLING_MS = 150_000;
// Code that has been paged in, and what the allocator keeps.
const MEMORY_SLACK_KIB = 12 * KiB;
const MEMORY_CAP = 384 * MiB;

const SCENES = {
  mixed: {
    calls: count,
    clients: 16,
    longestSession: 2000,
    largeOneIn: 2000,
    pauseOneIn: 500,
    longestPauseMs: 500,
  },
  descriptors: {
    calls: count / 20,
    wrapper: ['prlimit', '--nofile=96'],
    isScarce: true,
    tools: 0,
    clients: 8,
    mostInFlight: 128,
    largeOneIn: 2000,
  },
  // The clients ask for several times the cap, and are slow to take it.
  memory: {
    calls: count / 200,
    wrapper: ['prlimit', `--data=${MEMORY_CAP}`],
    flags: ['--max-memory', '64MiB'],
    isScarce: true,
    tools: 0,
    mayTurnAway: (cause) => /^closed with 1013 .*--max-memory/.test(cause),
    clients: 8,
    mostInFlight: 64,
    largest: 8 * MiB,
    largeOneIn: 2,
    pauseOneIn: 20,
    longestPauseMs: 500,
  },
};

const holdings = ({ process: { pid } }) => ({
  descriptors: fs.readdirSync(`/proc/${pid}/fd`).length,
  residentKiB: residentKiB(pid),
});

assert.ok(count > 0 && seconds > 0, '--count and --seconds must be positive numbers');
const names = Object.keys({ ...SCENES, ...HOARDS });
const chosen = values.only?.split(',') ?? names;

for (const name of chosen) {
  test(name, async (t) => {
    assert.ok(names.includes(name), `the scenes are ${names.join(', ')}`);
    if (name in HOARDS) return holdToLimit(t, HOARDS[name]);
    const { calls, ...settings } = SCENES[name];
    const scene = await Scene.start(t, settings);
    const watched = Object.entries({ server: scene.server, proxy: scene.proxy })
      .filter(([, child]) => child)
      .map(([role, child]) => ({ role, child, before: holdings(child) }));

    const start = Date.now();
    await scene.run({ seed, calls: Math.max(200, Math.ceil(calls)), seconds });
    t.diagnostic(`in ${(Date.now() - start) / 1000} s: ${JSON.stringify(scene.counts)}`);
    assert.ok(scene.counts.whole > 0, 'no request succeeded');
    if (settings.isScarce) assert.ok(scene.counts.overloaded > 0, 'no limit was reached');

    for (const { role, child, before } of watched) {
      const isBack = ({ descriptors, residentKiB: resident }) =>
        descriptors <= before.descriptors && resident <= before.residentKiB + MEMORY_SLACK_KIB;
      try {
        await waitUntil(`the ${role} to let go`, () => isBack(holdings(child)), SETTLING_MS);
      } finally {
        const figures = {
          before,
          after: holdings(child),
          peakKiB: peakResidentKiB(child.process.pid),
        };
        t.diagnostic(`${role}: ${JSON.stringify(figures)}`);
      }
    }
    for (const { child } of watched.reverse()) assert.equal((await child.stop()).status, 0);
  });
}
