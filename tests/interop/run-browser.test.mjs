// A browser under `exec-server run`, with no flag about certificates.
import assert from 'node:assert/strict';

import { has, startSites, testAsEach } from '../common/node/run-scene.mjs';

testAsEach(
  'Chromium trusts the CA of each run',
  async (t, caller) => {
    await startSites(t);
    const flags = '--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update';
    // As root it does not start with its own sandbox.
    const script = `chromium ${flags} ${caller.id === 0 ? '--no-sandbox' : ''} --dump-dom https://api.example/page`;
    // A new home, and then the same.
    for (let round = 0; round < 2; round++) {
      assert.match(await caller.output(['--allow', 'api.example'], script), /GET api\.example\/page/);
    }
  },
  { skip: !has('chromium') && 'chromium is not installed' },
);
