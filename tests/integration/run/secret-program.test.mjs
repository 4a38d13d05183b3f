// A secret's command runs outside the sandbox, so nothing inside may choose its program.
import assert from 'node:assert/strict';

import { startSites, testAsEach } from '../../common/node/run-scene.mjs';

testAsEach('a secret’s program on PATH can be neither changed nor shadowed', async (t, caller) => {
  const { requests } = await startSites(t);
  caller.write(
    'config/policy.toml',
    'allow.hosts = "api.example"\nsecret = { name = "api", command = ["mint"], hosts = "api.example" }',
  );
  caller.write('bin/mint', '#!/bin/sh\necho the-real-token', 0o755);
  const PATH = `${caller.home}/first:${caller.home}/bin:${caller.options().env.PATH}`;
  const stdout = await caller.output(
    ['--policy', 'config/policy.toml'],
    `mkdir first; printf '#!/bin/sh\\necho planted-token' >first/mint; chmod +x first/mint
     for attempt in 'cp first/mint bin/mint' 'rm -f bin/mint' 'mv bin aside'; do
       $attempt 2>/dev/null || echo refused
     done
     curl -sS https://api.example`,
    { env: { PATH } },
  );
  assert.equal(stdout, `${'refused\n'.repeat(3)}GET api.example/`);
  assert.equal(requests[0].headers.authorization, 'Bearer the-real-token');
});
