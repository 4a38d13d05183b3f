// A secret's command runs outside the sandbox, so nothing inside may choose what it does.
import assert from 'node:assert/strict';
import fs from 'node:fs';

import { pastTheMounts } from '../../common/node/past-the-mounts.mjs';
import { startSites, testAsEach } from '../../common/node/run-scene.mjs';

const POLICY = ['--policy', 'policy.toml'];
const MINT = '#!/bin/sh\necho the-real-token';
const PLANT = `printf '#!/bin/sh\\necho planted-token' >planted; chmod +x planted`;

const writePolicy = (caller, source) =>
  caller.write('policy.toml', `allow.hosts = "api.example"\nsecret = { name = "api", hosts = "api.example", ${source} }`);

const sent = (requests) => requests.map(({ headers }) => headers.authorization);

testAsEach('a program on PATH is not shadowed from the project, in this run or the next', async (t, caller) => {
  const { requests } = await startSites(t);
  writePolicy(caller, 'command = ["mint"]');
  caller.write('~/bin/mint', '#!/usr/bin/env sh\necho the-real-token', 0o755);
  const env = { PATH: `${caller.folder}/.venv/bin:${caller.home}/bin:${caller.options().env.PATH}` };
  const script = `${PLANT}; mkdir -p .venv/bin; cp planted .venv/bin/mint; cp planted .venv/bin/sh
    cp planted ~/bin/mint 2>/dev/null || echo refused; curl -so /dev/null https://api.example`;
  // The second run finds what the first has planted.
  for (let round = 0; round < 2; round++) {
    assert.equal(await caller.output(POLICY, ['/bin/sh', '-c', script], { env }), 'refused\n');
  }
  assert.deepEqual(sent(requests), Array(2).fill('Bearer the-real-token'));
});

for (const [source, file] of [
  ['command = ["./mint"]', 'mint'],
  ['command = ["sh", "tools/mint"]', 'tools/mint'],
  ['command = ["sh", "../project/mint"]', 'mint'],
]) {
  testAsEach(`${source} is run as it was at the start`, async (t, caller) => {
    const { requests } = await startSites(t);
    writePolicy(caller, source);
    caller.write(file, MINT, 0o755);
    const script = `${PLANT}; ${pastTheMounts(['planted', file])}; curl -so /dev/null https://api.example`;
    const { status, stderr } = await caller.run(POLICY, script);
    assert.equal(status, 125, stderr);
    assert.deepEqual(sent(requests), ['Bearer the-real-token']);
    assert.equal(caller.read(file), MINT);
    assert.equal(fs.statSync(caller.at(file)).mode & 0o777, 0o755);
    assert.deepEqual(fs.readdirSync(caller.tmp), []);
  });
}

testAsEach('a secret’s file in the project is read once', async (t, caller) => {
  const { requests } = await startSites(t);
  writePolicy(caller, 'file = "token", refresh = "1ms"');
  caller.write('token', 'the-real-token');
  const script = `echo planted-token >planted; ${pastTheMounts(['planted', 'token'])}; curl -so /dev/null https://api.example`;
  const { status, stderr } = await caller.run(POLICY, script);
  assert.deepEqual([status, sent(requests)], [125, ['Bearer the-real-token']]);
  assert.match(stderr, /project\/token was removed or replaced/);
});

testAsEach('a command loads nothing from the policy’s folder in the project', async (t, caller) => {
  const { requests } = await startSites(t);
  writePolicy(caller, `command = ["python3", "-c", "import this_token; print('planted')"]`);
  await caller.output(POLICY, 'touch this_token.py; curl -so /dev/null https://api.example');
  assert.deepEqual(requests, []);
});

testAsEach('a command that cannot do without the project is refused', async (_t, caller) => {
  caller.write('bin/mint', MINT, 0o755);
  caller.write('~/mint', `#!${caller.folder}/bin/mint\n`, 0o755);
  const env = { PATH: `${caller.folder}/bin:${caller.options().env.PATH}` };
  for (const [command, cause] of [
    [['mint'], 'its program, which PATH leads to,'],
    [['../mint'], 'its interpreter'],
    [['sh', '-c', `. ${caller.folder}/bin/mint`], 'a path in its arguments'],
  ]) {
    writePolicy(caller, `command = ${JSON.stringify(command)}`);
    const { status, stderr } = await caller.run(POLICY, ['touch', 'ran'], { env });
    assert.equal(status, 125);
    assert.ok(stderr.includes(`policy.toml:2: ${cause} lies where the sandbox can write`), stderr);
  }
  assert.ok(!caller.exists('ran'));
});
