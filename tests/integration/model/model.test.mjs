// Random requests, uploads, upgrades and tunnels, with cancels, credits, pauses, origin faults and
// disconnects. call.mjs, session.mjs and tool.mjs hold the rules that must be kept throughout.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Scene } from './scene.mjs';

const SEEDS = process.env.MODEL_SEED ? [process.env.MODEL_SEED] : ['1', '2'];

for (const seed of SEEDS) {
  test(`every call ends once, as its plan allows, and leaves nothing (seed ${seed})`, async (t) => {
    const scene = await Scene.start(t, {
      flags: ['--threads', Number(seed) % 2 === 0 ? '2' : '1'],
    });
    await scene.run({ seed, calls: 1000, seconds: 120 });
    t.diagnostic(JSON.stringify(scene.counts));
    const outcomes = 'whole cancelled timeout connect dns protocol truncated decode'.split(' ');
    const extensions = ['whole upload', 'broken upload', 'whole upgrade', 'whole tunnel'];
    const ofTools = ['whole ordinary', 'whole upgrade', 'whole tunnel', 'hung up'].map(
      (outcome) => `tool: ${outcome}`,
    );
    for (const outcome of [...outcomes, ...extensions, ...ofTools, 'vanished clients']) {
      assert.ok(scene.counts[outcome] > 0, `the run never reached: ${outcome}`);
    }
  });
}
