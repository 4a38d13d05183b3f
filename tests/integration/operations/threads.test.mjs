// --threads: whatever is the whole server's holds across its loops. Connections are dealt out in turn,
// so three of them meet all three loops.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import https from 'node:https';
import { test } from 'node:test';

import { connectForCalls } from '../../common/node/calls.mjs';
import { makeCertificate } from '../../common/node/certificate.mjs';
import { ALLOW_LOOPBACK, metricsOf, reload, startWithPolicy } from '../../common/node/policy.mjs';
import { run } from '../../common/node/process.mjs';
import { listen, serverBinary, startOrigin, startServer } from '../../common/node/servers.mjs';
import { gate, waitUntil } from '../../common/node/wait.mjs';

const THREADS = ['--threads', '3'];
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));
const onEachLoop = (t, server) => times(3, () => connectForCalls(t, server.url));
const echo = (request, response) => request.pipe(response);

test('a bad number of threads is refused', async () => {
  const { status, stderr } = await run([serverBinary, '--threads', '0']);
  assert.equal(status, 2);
  assert.match(stderr, /not auto or a number from 1 to 64/);
});

test('concurrent calls, reloads and scrapes agree on every byte, count and line', async (t) => {
  const certificate = await makeCertificate(t);
  const tokens = new Set();
  const origin = https.createServer(certificate, (request, response) => {
    tokens.add(request.headers.authorization);
    echo(request, response);
  });
  const { port } = await listen(t, origin);
  const command = `["sh", "-c", "echo run >> runs; echo long-secret-value"]`;
  const policy = `${ALLOW_LOOPBACK}[[secret]]\nname = "s"\nhosts = "127.0.0.1:*"\ncommand = ${command}\nrefresh = "1h"`;
  const scene = await startWithPolicy(t, policy, { args: [...THREADS, '--ca-file', certificate.file] });
  const clients = await onEachLoop(t, scene.server);
  const call = async (client) => {
    const body = randomBytes(20_000);
    const upload = client.start({ method: 'POST', url: `https://127.0.0.1:${port}/` });
    await upload.upload(body);
    assert.equal((await upload.ended()).error, null);
    assert.ok(upload.body.equals(body));
  };
  await times(12, (index) => call(clients[index % 3]));
  assert.equal(scene.read('runs'), 'run\n');
  for (let round = 0; round < 4; ++round) {
    await Promise.all([times(27, (index) => call(clients[index % 3])), reload(scene.server), metricsOf(scene.server)]);
  }
  assert.deepEqual([...tokens], ['Bearer long-secret-value']);
  const settled = /outcome="ok"\} 120\n[^]*open_requests 0\n[^]*buffered_bytes 0\n/;
  await waitUntil('the counts', async () => settled.test(await metricsOf(scene.server)));
  assert.equal((await scene.server.stop()).status, 0);
  assert.equal(scene.read('audit').split('\n').length, 121);
});

test('a reload reaches every loop, and their open streams', async (t) => {
  const origin = await startOrigin(t, (_request, response) => response.write('a'));
  const scene = await startWithPolicy(t, ALLOW_LOOPBACK, { args: THREADS });
  const clients = await onEachLoop(t, scene.server);
  const calls = clients.map((client) => client.start({ method: 'GET', url: origin.url, streamRequest: false }));
  await Promise.all(calls.map((call) => call.reply));
  scene.write('policy.toml', '');
  await reload(scene.server);
  for (const call of calls) assert.equal((await call.ended()).errorKind, 'denied');
});

test('the rate limit and the limit on connections are the whole server\'s', async (t) => {
  const origin = await startOrigin(t, echo);
  const server = await startServer(t, [...THREADS, '--rate-limit', '0.01', '--max-connections', '3']);
  const clients = await onEachLoop(t, server);
  const results = await Promise.all(clients.map((client) => client.fetch({ method: 'GET', url: origin.url })));
  assert.deepEqual(results.map((result) => result.status ?? result.error.data.kind).sort(), [200, 'overloaded', 'overloaded']);
  assert.equal((await fetch(`${server.httpUrl}/readyz`)).status, 503);
});

test('a TLS session resumes on another loop', async (t) => {
  const certificate = await makeCertificate(t);
  const origin = https.createServer(certificate, (request, response) => response.end(String(request.socket.isSessionReused())));
  const { port } = await listen(t, origin);
  const server = await startServer(t, [...THREADS, '--ca-file', certificate.file]);
  const resumed = [];
  // A ticket is good for one use, and Node gives no new one to a session that it resumes.
  for (const client of (await onEachLoop(t, server)).slice(0, 2)) {
    resumed.push(String((await client.fetch({ method: 'GET', url: `https://127.0.0.1:${port}/` })).body));
  }
  assert.deepEqual(resumed, ['false', 'true']);
});

test('an /acp connection is found from every loop', async (t) => {
  const origin = await startOrigin(t, echo);
  const server = await startServer(t, THREADS);
  const acp = `${server.httpUrl}/acp`;
  const post = (message, headers) =>
    fetch(acp, {
      method: 'POST',
      headers: { 'content-type': 'application/json', connection: 'close', ...headers },
      body: JSON.stringify({ jsonrpc: '2.0', ...message }),
    });
  const opened = await post({ id: 0, method: 'initialize', params: { clientName: 'test' } });
  const headers = { 'acp-connection-id': opened.headers.get('acp-connection-id') };
  const events = await fetch(acp, { headers: { ...headers, accept: 'text/event-stream' } });
  await post({ method: 'initialized' }, headers);
  const bodyBase64 = randomBytes(600_000).toString('base64');
  for (const id of [1, 2, 3]) {
    const params = { method: 'POST', url: origin.url, bodyBase64 };
    assert.equal((await post({ id, method: 'http/request', params }, headers)).status, 202);
  }
  let text = '';
  for await (const piece of events.body.pipeThrough(new TextDecoderStream())) {
    if ((text += piece).split(bodyBase64).length > 3) break;
  }
  assert.equal(text.split(bodyBase64).length, 4);
});

test('a drain waits for the calls of every loop', async (t) => {
  const answers = [gate(), gate(), gate()];
  const origin = await startOrigin(t, async (request, response) => {
    response.write('a');
    response.end(await answers[request.url.slice(1)].opened);
  });
  const server = await startServer(t, [...THREADS, '--drain-timeout', '1h']);
  const clients = await onEachLoop(t, server);
  const calls = clients.map((client, index) => client.start({ method: 'GET', url: `${origin.url}/${index}`, streamRequest: false }));
  await Promise.all(calls.map((call) => call.reply));
  server.process.kill('SIGTERM');
  await server.waitForStderr('requests in flight: 3');
  for (const [index, call] of calls.entries()) {
    assert.equal((await fetch(`${server.httpUrl}/readyz`)).status, 503);
    answers[index].open('b');
    assert.deepEqual([(await call.ended()).error, String(call.body)], [null, 'ab']);
  }
  assert.equal((await server.wait()).status, 0);
});

test('a recording keeps the server to one loop', async (t) => {
  const scene = await startWithPolicy(t, ALLOW_LOOPBACK, { args: [...THREADS, '--record', 'a.har'] });
  const origin = await startOrigin(t, echo);
  for (const client of await onEachLoop(t, scene.server)) await client.fetch({ method: 'GET', url: origin.url });
  await scene.server.stop();
  assert.match(scene.server.stderr, /using one thread/);
  assert.deepEqual(JSON.parse(fs.readFileSync(scene.at('a.har'))).log.entries.map((entry) => entry._order), [1, 2, 3]);
});
