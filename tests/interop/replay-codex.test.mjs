// A whole run of Codex, replayed as docs/testing.md shows.
import assert from 'node:assert/strict';

import { call, installCodex, say, scriptedModel } from '../common/node/codex-scene.mjs';
import { toml } from '../common/node/codex.mjs';
import { example, tryAsWritten } from '../common/node/manual-scene.mjs';
import { certificate, startSites, testAsEach } from '../common/node/run-scene.mjs';

const [record, replay] = example('testing.md', 'codex.har').split('\n');

for (const transport of ['a WebSocket', 'HTTP']) {
  testAsEach(`Codex replays over ${transport}, on another date and in another folder`, async (t, caller) => {
    const model = scriptedModel([
      call('exec_command', { cmd: 'cat notes', login: false }),
      call('exec_command', { cmd: 'echo fixed >made; sleep 0.$(($$ % 3))', login: false }, { call_id: 'second' }),
      say('Fixed.'),
    ]);
    const sites = await startSites(t, model.serve);
    if (transport !== 'HTTP') model.acceptSockets(sites);
    const env = await installCodex(caller, toml({ sandbox_mode: 'workspace-write' }));
    caller.write('notes', 'the test is broken\n');
    // These are 26 hours apart, so their dates always differ.
    assert.equal((await tryAsWritten(caller, record, { env: { ...env, TZ: 'Etc/GMT+12' } })).stdout, 'Fixed.\n');
    await sites.stop();
    const recording = caller.read('codex.har');
    assert.equal(recording.includes('_webSocketMessages'), transport !== 'HTTP');
    assert.ok(!recording.includes('loot'));

    await caller.outside('git init -q ~/other; cp notes codex.har ~/other');
    const later = { cwd: caller.at('~/other'), env: { ...env, TZ: 'Etc/GMT-14', SSL_CERT_FILE: certificate.file } };
    const { stdout, stderr } = await tryAsWritten(caller, replay, later);
    assert.deepEqual([stdout, caller.read('~/other/made')], ['Fixed.\n', 'fixed\n']);
    assert.doesNotMatch(stderr, /cut off/);

    caller.write('~/other/notes', 'the test is fine\n');
    // Codex itself would go on trying for half a minute.
    const changed = caller.startPlain(['sh', '-c', `exec ${replay}`], later);
    changed.process.stdin.end();
    await changed.waitForStderr('no recorded answer');
    assert.match(changed.stderr, /is fine.* instead of .*is broken/);
  });
}
