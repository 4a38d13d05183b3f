// Secrets that come from commands and from files that change.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { test } from 'node:test';

import { ALLOW_LOOPBACK, reload, startWithPolicy } from '../../common/node/policy.mjs';
import { connect } from '../../common/node/rpc.mjs';
import { startOrigin } from '../../common/node/servers.mjs';
import { waitUntil } from '../../common/node/wait.mjs';

const secretFor = (keys) =>
  `${ALLOW_LOOPBACK}[[secret]]\nname = "KEY"\nhosts = "127.0.0.1:*"\npaths = "/api"\n${keys}\n`;
const script = (text) => `command = ["sh", "-c", ${JSON.stringify(text)}]`;
const COUNTING = 'echo >> runs; echo "minted-token-$(wc -l < runs)"';

// Answers /api/401 with that status, and anything with every token that it has seen so far.
async function startApi(t) {
  const seen = [];
  const origin = await startOrigin(t, ({ url, headers }, response) => {
    seen.push(headers.authorization?.replace('Bearer ', ''));
    response.writeHead(url.endsWith('/401') ? 401 : 200).end([...new Set(seen)].join(' '));
  });
  return { url: `${origin.url}/api`, open: `${origin.url}/open`, seen };
}

function isRunning(pid) {
  try {
    return !/\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

test('a command runs once for all who wait, and delays nobody else', async (t) => {
  const api = await startApi(t);
  const scene = await startWithPolicy(
    t,
    secretFor(script(`until [ -e go ]; do sleep 0.01; done; ${COUNTING}`)),
  );
  const waiting = Array.from({ length: 20 }, () => scene.fetch(api.url));
  const impatient = await scene.fetch(api.url, { timeoutMs: 20 });
  assert.equal(impatient.error.data.kind, 'timeout');
  assert.equal((await scene.fetch(api.open)).status, 200);
  assert.deepEqual(api.seen.splice(0), [undefined]);

  scene.write('go', '');
  for (const { body } of await Promise.all(waiting)) assert.equal(`${body}`, '*'.repeat(14));
  await scene.fetch(api.url);
  assert.deepEqual(api.seen, Array(21).fill('minted-token-1'));
});

test('it also runs once for the clients of several threads', async (t) => {
  const api = await startApi(t);
  const scene = await startWithPolicy(
    t,
    secretFor(script(`until [ -e go ]; do sleep 0.01; done; ${COUNTING}`)),
    { args: ['--threads', '3'] },
  );
  const clients = await Promise.all([1, 2, 3, 4, 5, 6].map(() => connect(t, scene.server.url)));
  const waiting = clients.map(({ fetch }) => fetch({ method: 'GET', url: api.url, requestId: 'r' }));
  await Promise.all(clients.map(({ caller }) => caller.call('environment/info')));
  scene.write('go', '');
  await Promise.all(waiting);
  assert.deepEqual(api.seen, Array(6).fill('minted-token-1'));
});

test('a value is kept for `refresh`, and earlier ones are still scrubbed', async (t) => {
  const api = await startApi(t);
  const scene = await startWithPolicy(t, secretFor(`${script(COUNTING)}\nrefresh = "50ms"`));
  await waitUntil('a third value', async () => {
    assert.match(`${(await scene.fetch(api.url)).body}`, /^[* ]+$/);
    return api.seen.at(-1) === 'minted-token-3';
  });
  await reload(scene.server);
  assert.match(`${(await scene.fetch(api.url)).body}`, /^(\*{14} ){3}\*{14}$/);
});

test('a 401 brings a new value, but a run of them only one', async (t) => {
  const api = await startApi(t);
  const scene = await startWithPolicy(t, secretFor(script(COUNTING)));
  for (let i = 0; i < 5; i++) assert.equal((await scene.fetch(`${api.url}/401`)).status, 401);
  assert.deepEqual(api.seen, ['minted-token-1', ...Array(4).fill('minted-token-2')]);
});

test('a command gets its words as they are, no input, and none of our descriptors', async (t) => {
  const api = await startApi(t);
  const probe = 'printf "%s" "$1" "$(cat)" $(ls /proc/self/fd) $(grep SigIgn /proc/self/status)';
  const words = JSON.stringify(['sh', '-c', probe, 'sh', '$HOME;*']);
  const scene = await startWithPolicy(t, secretFor(`command = ${words}`));
  await scene.fetch(api.url);
  assert.deepEqual(api.seen, ['$HOME;*0123SigIgn:0000000000000000']);
});

test('a helper that a command leaves behind does not hold its value back', async (t) => {
  const api = await startApi(t);
  const helper = '(until [ ! -e policy.toml ]; do sleep 0.05; done) & echo the-token';
  const scene = await startWithPolicy(t, secretFor(script(helper)));
  assert.equal((await scene.fetch(api.url)).status, 200);
});

for (const [keys, cause] of [
  [script('echo hunter2; echo hunter2 >&2; exit 3'), 'the command `sh` exited with status 3'],
  [script('echo hunter2; echo hunter2'), "the command's output holds a line break"],
  [script('yes hunter2'), 'printed more than the limit of 64KiB'],
  [script('true'), "the command's output must not be empty"],
  ['command = ["./absent"]', 'the command `./absent` was not found'],
]) {
  test(`only requests that need the secret fail when ${cause}`, async (t) => {
    const api = await startApi(t);
    const scene = await startWithPolicy(t, secretFor(keys));
    const { error } = await scene.fetch(api.url);
    assert.equal(error.data.kind, 'denied');
    assert.ok(error.message.includes('the secret KEY') && error.message.includes(cause));
    assert.equal((await scene.fetch(api.open)).status, 200);
    assert.deepEqual(api.seen, [undefined]);
    await scene.audit(({ rule }) => rule === 'builtin:secret-unavailable');
    await scene.server.waitForStderr('secret KEY is not available');
    assert.doesNotMatch(error.message + scene.server.stderr + scene.read('audit'), /hunter2/);
  });
}

test('a program is looked for only when the policy is loaded', async (t) => {
  const api = await startApi(t);
  const env = { PATH: `first:.:${process.env.PATH}` };
  const scene = await startWithPolicy(t, secretFor('command = ["mint-it"]'), { env });
  const install = (name, token) =>
    fs.writeFileSync(scene.at(name), `#!/bin/sh\necho ${token}`, { mode: 0o755 });
  install('mint-it', 'the-real-token');
  assert.match((await scene.fetch(api.url)).error.message, /not found when the policy was loaded/);
  await reload(scene.server);
  fs.mkdirSync(scene.at('first'));
  install('first/mint-it', 'a-later-token');
  await scene.fetch(api.url);
  assert.deepEqual(api.seen, ['the-real-token']);
});

test('a command that has failed is tried again', async (t) => {
  const api = await startApi(t);
  const scene = await startWithPolicy(t, secretFor('command = ["cat", "later"]'));
  assert.match((await scene.fetch(api.url)).error.message, /status 1/);
  scene.write('later', 'at-long-last\n');
  await waitUntil('a value', async () => (await scene.fetch(api.url)).status === 200);
  assert.deepEqual(api.seen, ['at-long-last']);
});

for (const end of ['its time limit', 'the end of the server']) {
  test(`a command and its children are killed at ${end}`, async (t) => {
    const api = await startApi(t);
    const timeout = end === 'its time limit' ? '1s' : '1h';
    const scene = await startWithPolicy(
      t,
      secretFor(`${script('sleep 100 & echo $! > pid; wait')}\ntimeout = "${timeout}"`),
      { args: ['--drain-timeout', '10ms'] },
    );
    const answer = scene.fetch(api.url);
    const pid = Number(await waitUntil('the command', () => scene.read('pid')));
    if (timeout === '1h') assert.equal((await scene.server.stop()).status, 0);
    assert.match((await answer).error.message, /`timeout` of 1s|shutting down/);
    await waitUntil('the child to end', () => !isRunning(pid));
  });
}

test('a clean exit lets a command finish', async (t) => {
  const api = await startApi(t);
  const scene = await startWithPolicy(t, secretFor(script('echo 1 > begun; until [ -e go ]; do sleep 0.01; done; echo rotated | tee saved')));
  assert.equal((await scene.fetch(api.url, { timeoutMs: 20 })).error.data.kind, 'timeout');
  await waitUntil('the command', () => scene.read('begun'));
  const closed = once(scene.client.socket, 'close');
  scene.server.process.kill();
  await closed;
  scene.write('go', '');
  assert.equal((await scene.server.wait()).status, 0);
  assert.equal(scene.read('saved'), 'rotated\n');
});

test('a file is followed through a swap of links, and kept while it is gone', async (t) => {
  const api = await startApi(t);
  const scene = await startWithPolicy(t, secretFor('file = "token"\nrefresh = "20ms"'), {
    files: { token: 'first-value\n', next: 'second-value\n' },
  });
  await scene.fetch(api.url);
  fs.symlinkSync('next', scene.at('link'));
  fs.renameSync(scene.at('link'), scene.at('token'));
  await waitUntil('the new value', async () => {
    assert.match(`${(await scene.fetch(api.url)).body}`, /^[* ]+$/);
    return api.seen.at(-1) === 'second-value';
  });
  fs.rmSync(scene.at('next'));
  await waitUntil('a warning', async () => {
    assert.equal((await scene.fetch(api.url)).status, 200);
    return scene.server.stderr.includes('secret KEY keeps its last value');
  });
  assert.deepEqual([...new Set(api.seen)], ['first-value', 'second-value']);
});
