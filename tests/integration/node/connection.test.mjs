// The package's fetch: reaching the server, losing it, and what its failures say.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { makeCertificate } from '../../common/node/certificate.mjs';
import { tempDir } from '../../common/node/cleanup.mjs';
import {
  createFetch,
  failure,
  fetchThrough,
  packageUrl,
  SERVERS,
} from '../../common/node/node-package.mjs';
import { run } from '../../common/node/process.mjs';
import { startScriptedServer } from '../../common/node/scripted-server.mjs';
import { startHeldOrigin, startOrigin, startServer } from '../../common/node/servers.mjs';
import { withDeadline } from '../../common/node/wait.mjs';

const startHello = (t) => startOrigin(t, (_request, response) => response.end('hello'));
const get = async (fetch, url) => (await fetch(url)).text();

// Runs a script that has `fetch` from the package, as the environment configures it.
const runScript = (script, env) =>
  run(
    [
      ...[process.execPath, '--input-type=module', '-e'],
      `const fetch = (await import('${packageUrl}')).createFetch(); ${script}`,
    ],
    { env },
  );

test('unix:// with a colon and a space in the path', async (t) => {
  const url = `unix://${tempDir(t)}/a: b`;
  await startServer(t, ['--listen', url]);
  assert.equal(await get(fetchThrough(t, url), (await startHello(t)).url), 'hello');
});

test('wss:// with a token', async (t) => {
  const { cert: ca, file } = await makeCertificate(t);
  const [key, tokenFile] = ['key.pem', 'token'].map((name) => path.join(path.dirname(file), name));
  const token = 'a-token-that-is-long-enough-for-any-server\n';
  fs.writeFileSync(tokenFile, token);
  const { url } = await startServer(t, [
    ...['--listen', 'wss://127.0.0.1:0', '--tls-cert', file, '--tls-key', key],
    ...['--ws-auth', 'capability-token', '--ws-token-file', tokenFile],
  ]);
  const origin = await startHello(t);
  const getWith = (options) => get(fetchThrough(t, url, options), origin.url);
  assert.equal(await getWith({ ca, token }), 'hello');
  await assert.rejects(getWith({ ca, token: 'x' }), failure('unavailable', false, /401.*token/));
  await assert.rejects(getWith({ token }), failure('unavailable', false, /certificate/));

  const env = { EXEC_SERVER_URL: url, EXEC_SERVER_TOKEN: token, NODE_EXTRA_CA_CERTS: file };
  const child = await runScript(`console.log((await fetch('${origin.url}')).status)`, env);
  assert.equal(child.stdout, '200\n', child.stderr);
});

test('bad options are refused at once', () => {
  const refuses = (options, pattern) =>
    assert.throws(() => createFetch(options), failure('configuration', false, pattern));
  refuses({ url: '' }, /EXEC_SERVER_URL/);
  for (const url of ['127.0.0.1:1', 'http://127.0.0.1:1', 'unix://', 'ws://[', 'ws://a/#b']) {
    refuses({ url }, /must be ws:/);
  }
  refuses({ url: 'ws://127.0.0.1:1', token: 'a\nb' }, /token/);
});

test("failures have the server's kind, and say whether the request was sent", async (t) => {
  const [hello, gone, forbidden] = [await startHello(t), await startHello(t), await startHello(t)];
  const redirecting = await startOrigin(t, (_request, response) => {
    response.writeHead(302, { location: forbidden.url }).end();
  });
  const allowed = [hello, gone, redirecting].flatMap(({ port }) => [
    '--allow',
    `127.0.0.1:${port}`,
  ]);
  const fetch = fetchThrough(t, (await startServer(t, allowed)).url);
  await gone.stop();
  await assert.rejects(fetch(gone.url), failure('connect', false));
  await assert.rejects(fetch(redirecting.url), failure('denied', true));
  const denial = await fetch(forbidden.url).catch((error) => error);
  assert.equal(denial.message, 'fetch failed');
  assert.ok(failure('denied', false)(denial));
  assert.match(denial.cause.allowFlag, new RegExp(`^--allow .*127.0.0.1:${forbidden.port}`));

  const limited = fetchThrough(t, (await startServer(t, ['--rate-limit', '1/s'])).url);
  const results = await Promise.allSettled([1, 2, 3, 4].map(() => get(limited, hello.url)));
  const { reason } = results.find(({ status }) => status === 'rejected');
  assert.ok(failure('overloaded', false)(reason) && reason.cause.retryAfterMs > 0);
});

test('a request that is too large for a message fails alone', async (t) => {
  const fetch = fetchThrough(t, (await startServer(t, ['--max-message-size', '64KiB'])).url);
  const { url } = await startHello(t);
  const [large, small] = [fetch(url, { headers: { a: 'x'.repeat(70_000) } }), get(fetch, url)];
  await assert.rejects(large, failure('too_large', false, /65536 bytes/));
  assert.equal(await small, 'hello');
});

test('a server that breaks the protocol fails the body, and no wrong bytes pass', async (t) => {
  const faults = {
    'a gap': (peer) => peer.delta(3, 'lost', { done: true }),
    'no JSON': (peer) => peer.socket.send('nope'),
    'an error for no call': (peer) => peer.send({ id: -1, error: { code: -32600, message: 'm' } }),
  };
  for (const [name, fault] of Object.entries(faults)) {
    const url = await startScriptedServer(t, (peer) => [
      peer.reply(),
      peer.delta(1, 'a'),
      fault(peer),
    ]);
    await assert.rejects(
      get(fetchThrough(t, url), 'http://unused.test'),
      failure('disconnected', true),
      name,
    );
  }
});

for (const [serverName, start] of Object.entries(SERVERS)) {
  test(`${serverName}: a loss fails what is open, and the next request connects again`, async (t) => {
    const server = await start(t);
    const fetch = fetchThrough(t, server.url);
    const [hello, held] = [await startHello(t), await startHeldOrigin(t)];
    const lost = assert.rejects(fetch(held.url), failure('disconnected', true));
    await held.response();
    server.process.kill('SIGKILL');
    await Promise.all([lost, server.exited]);
    await assert.rejects(fetch(hello.url), failure('unavailable', false, /ECONNREFUSED/));
    await start(t, ['--listen', server.url]);
    assert.equal(await get(fetch, hello.url), 'hello');
  });

  test(`${serverName}: close() fails open and later requests`, async (t) => {
    const { url } = await start(t);
    const fetch = createFetch({ url });
    const held = await startHeldOrigin(t);
    const open = assert.rejects(fetch(held.url), failure('cancelled', true));
    const closing = withDeadline('a hang-up', once(await held.response(), 'close'));
    await Promise.all([fetch.close(), open, closing]);
    await assert.rejects(fetch(held.url), failure('cancelled', false, /closed/));

    const early = createFetch({ url });
    const connecting = assert.rejects(early(held.url), failure('cancelled', false));
    await new Promise(setImmediate);
    await Promise.all([early.close(), connecting]);
  });

  test(`${serverName}: a process waits for what it reads, and for nothing else`, async (t) => {
    const origin = await startOrigin(t, (request, response) => {
      response.write('slow ');
      if (request.url !== '/endless') setTimeout(() => response.end('answer'), 100);
    });
    const script = `await fetch('${origin.url}/endless');
      globalThis.kept = await fetch('${origin.url}/endless');
      console.log(await (await fetch('${origin.url}')).text());`;
    const child = await runScript(script, { EXEC_SERVER_URL: (await start(t)).url });
    assert.deepEqual([child.status, child.stdout, child.stderr], [0, 'slow answer\n', '']);
  });
}
