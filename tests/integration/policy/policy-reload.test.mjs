// SIGHUP loses no rule, and a new rule reaches the streams that are open.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { tempDir } from '../../common/node/cleanup.mjs';
import { ALLOW_LOOPBACK, metricsOf, reload, startWithPolicy } from '../../common/node/policy.mjs';
import { run } from '../../common/node/process.mjs';
import { connect } from '../../common/node/rpc.mjs';
import { startHeldOrigin, startOrigin, startServer } from '../../common/node/servers.mjs';
import { waitUntil } from '../../common/node/wait.mjs';

const denyPath = (prefix, name = 'revoked') =>
  `[[deny]]\nname = "${name}"\nhosts = "127.0.0.1"\npaths = "${prefix}"\n`;
const secretFrom = (file) =>
  `[[secret]]\nname = "KEY"\nhosts = "127.0.0.1:*"\npaths = "/api"\nfile = "${file}"\n`;

async function startApi(t) {
  const seen = [];
  const origin = await startOrigin(t, ({ headers }, response) => {
    seen.push(headers.authorization);
    response.end();
  });
  return { ...origin, seen };
}

for (const [kind, command] of [
  ['standard input', 'exec "$0" --policy /dev/stdin < <(cat policy) 3< <(echo piped-value)'],
  ['process substitution', 'exec "$0" --policy <(cat policy) 3< <(echo piped-value)'],
  [
    'a FIFO',
    'mkfifo fifo; cat policy > fifo & exec "$0" --policy fifo 3< <(echo piped-value) </dev/null',
  ],
]) {
  test(`a policy from ${kind}, and a secret from a pipe, outlast reloads`, async (t) => {
    const api = await startApi(t);
    const cwd = tempDir(t);
    const secret = `${secretFrom('/dev/fd/3')}refresh = "1ms"\n`;
    fs.writeFileSync(path.join(cwd, 'policy'), ALLOW_LOOPBACK + denyPath('/admin') + secret);
    const server = await startServer(t, [], { wrapper: ['bash', '-c', command], cwd });
    const client = await connect(t, server.url);
    const get = (target) => client.fetch({ method: 'GET', url: api.url + target, requestId: 'r' });
    for (let i = 0; i < 2; i++) {
      assert.doesNotMatch(await reload(server), /failed/);
      assert.match((await get('/admin')).error.message, /rule `revoked`/);
      assert.equal((await get('/api')).status, 200);
    }
    assert.deepEqual(api.seen, ['Bearer piped-value', 'Bearer piped-value']);
    assert.equal((await server.stop()).status, 0);
  });
}

test('a FIFO that a reload comes upon is not opened', async (t) => {
  const scene = await startWithPolicy(t, ALLOW_LOOPBACK);
  await run(['mkfifo', scene.at('fifo')]);
  scene.write('policy.toml', ALLOW_LOOPBACK + secretFrom('fifo'));
  assert.match(await reload(scene.server), /fifo is a pipe, which is read only at start-up/);
});

test('a missing secret fails its own requests and the reload, but the rules apply', async (t) => {
  const api = await startApi(t);
  const policy = ALLOW_LOOPBACK + secretFrom('token');
  const scene = await startWithPolicy(t, policy, { files: { token: 'first-value' } });
  fs.rmSync(scene.at('token'));
  scene.write('policy.toml', policy + denyPath('/admin'));
  assert.match(await reload(scene.server), /reload failed; the rules apply.*policy.toml:7: cannot/);
  assert.match(await metricsOf(scene.server), /^exec_server_reload_failures_total 1$/m);

  assert.match((await scene.fetch(`${api.url}/admin`)).error.message, /rule `revoked`/);
  assert.match((await scene.fetch(`${api.url}/api`)).error.message, /needs the secret KEY/);
  assert.equal((await scene.fetch(`${api.url}/open`)).status, 200);
  scene.write('token', 'second-value');
  await waitUntil('the file', async () => (await scene.fetch(`${api.url}/api`)).status === 200);
  assert.deepEqual(api.seen, [undefined, 'Bearer second-value']);
});

for (const [what, host, deny] of [
  ['its path', '127.0.0.1', () => denyPath('/events')],
  ['its address', 'localhost', (port) => `[[deny]]\nname = "revoked"\nhosts = "127.0.0.1:${port}"`],
]) {
  test(`an open stream ends when a reload denies ${what}, and another goes on`, async (t) => {
    const [doomed, spared] = [await startHeldOrigin(t), await startHeldOrigin(t)];
    const policy = '[[allow]]\nhosts = ["127.0.0.1:*", "localhost:*"]\n';
    const scene = await startWithPolicy(t, policy);
    const { port } = new URL(doomed.url);
    const [cut, whole] = [`http://${host}:${port}/events`, spared.url].map((url) =>
      scene.fetch(url, { streamResponse: true }),
    );
    const responses = [await doomed.response(), await spared.response()];
    const frames = [];
    scene.client.socket.on('message', (data) => frames.push(JSON.parse(data).params));
    for (const response of responses) response.write('one');
    await waitUntil('both pieces', () => frames.filter(Boolean).length === 2);

    const closed = once(responses[0], 'close');
    scene.write('policy.toml', policy + deny(port));
    await reload(scene.server);
    assert.match((await cut).streamError, /denied by the policy's rule `revoked`/);
    await closed;
    await scene.audit((line) => line.rule === 'revoked' && line.error_kind === 'denied');
    responses[1].end(' two');
    assert.equal(`${(await whole).body}`, 'one two');
  });
}

test('a rule named `none` is counted apart from no rule', async (t) => {
  const scene = await startWithPolicy(t, denyPath('/a', 'none'));
  const api = await startApi(t);
  for (const target of ['/a', '/b', '/b']) await scene.fetch(api.url + target);
  const metrics = await metricsOf(scene.server);
  assert.match(metrics, /^exec_server_denials_total{rule="none"} 2$/m);
  assert.match(metrics, /^exec_server_denials_total{rule="named:none"} 1$/m);
});
