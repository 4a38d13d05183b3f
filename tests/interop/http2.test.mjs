// HTTP/2 against Node's HTTP/2 server.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http2 from 'node:http2';
import { test } from 'node:test';

import { connectForCalls } from './support/calls.mjs';
import { makeCertificate } from './support/certificate.mjs';
import { expectEcho, skip } from './support/http2.mjs';
import { hasArrived } from './support/kernel.mjs';
import { metricsOf } from './support/policy.mjs';
import { listen, startServer } from './support/servers.mjs';
import { gate, waitUntil, withDeadline } from './support/wait.mjs';

async function startScene(t, onStream, flags = []) {
  const { key, cert, file } = await makeCertificate(t);
  const origin = http2.createSecureServer({ key, cert, allowHTTP1: true, maxSessionMemory: 1000 });
  const sessions = [];
  origin.on('session', (session) => sessions.push(session.on('error', () => {})));
  origin.on('stream', (stream, headers) => onStream(stream.on('error', () => {}), headers));
  const { port } = await listen(t, origin);
  const server = await startServer(t, ['--ca-file', file, ...(flags.includes('--http1.1') ? [] : ['--http2']), ...flags]);
  const client = await connectForCalls(t, server.url);
  return { url: `https://127.0.0.1:${port}`, origin, sessions, server, client };
}

function echo(stream) {
  stream.respond({ ':status': 200 });
  stream.pipe(stream);
}

const streamed = (url, requestId) => ({ method: 'GET', url, requestId, streamResponse: true });

test('an upload comes back whole', { skip }, async (t) => {
  const { url, client } = await startScene(t, (stream, headers) => {
    stream.respond({ ':status': 201, 'x-path': headers[':path'] });
    stream.pipe(stream);
  });
  const body = randomBytes(3 << 20);
  const result = await client.fetch({
    method: 'POST',
    url: `${url}/a%2fb?c`,
    bodyBase64: body.toString('base64'),
  });
  assert.equal(result.status, 201);
  assert.equal(result.headers.find(({ name }) => name === 'x-path').value, '/a%2fb?c');
  assert.ok(result.body.equals(body));
});

test('a paused stream holds up no other, and resumes whole', { skip }, async (t) => {
  const body = randomBytes(20 << 20);
  const started = gate();
  const { url, client } = await startScene(t, (stream) => {
    stream.respond({ ':status': 200 });
    stream.end(body);
    started.open();
  });
  const paused = client.fetch({ ...streamed(url, 'paused'), windowBytes: 1000 });
  await withDeadline('the request', started.opened);
  assert.ok((await client.fetch(streamed(url, 'other'))).body.equals(body));
  client.caller.notify('http/request/credit', { requestId: 'paused', bytes: body.length });
  assert.ok((await paused).body.equals(body));
});

test('a reset stream is an error, and a cancel reaches the origin', { skip }, async (t) => {
  const held = gate();
  const { url, client } = await startScene(t, (stream, headers) => {
    stream.respond({ ':status': 200 });
    if (headers[':path'] === '/hold') held.open({ closed: once(stream, 'close').catch(() => {}) });
    else stream.write('part', () => stream.destroy(new Error('cut')));
  });
  const { error } = await client.fetch({ method: 'GET', url });
  assert.equal(error.data.kind, 'truncated');

  const cancelled = client.fetch(streamed(`${url}/hold`, 'r'));
  const { closed } = await withDeadline('the request', held.opened);
  client.caller.notify('http/request/cancel', { requestId: 'r' });
  await withDeadline('the stream to close', closed);
  // The cancel may overtake the response's head.
  const outcome = await cancelled;
  assert.match(outcome.error?.message ?? outcome.streamError, /cancelled by the client/);
});

test('a burst shares one connection, and --http1.1 makes none', { skip }, async (t) => {
  const scene = await startScene(t, echo);
  await Promise.all(Array.from({ length: 80 }, (_, index) => expectEcho(scene, `<${index}>`)));
  assert.equal(scene.sessions.length, 1);

  const old = await startScene(t, echo, ['--http1.1']);
  old.origin.on('request', (request, response) => response.end(request.httpVersion));
  assert.equal(String((await old.client.fetch({ method: 'GET', url: old.url })).body), '1.1');
});

test('a streamed upload comes back whole, and a cut one is reset', { skip }, async (t) => {
  const streams = [];
  const { url, client } = await startScene(t, (stream) => {
    streams.push(stream);
    echo(stream);
  });
  const body = randomBytes(5 << 20);
  const call = client.start({ method: 'PUT', url });
  await call.upload(body);
  assert.equal((await call.ended()).error, null);
  assert.ok(call.body.equals(body));

  const cut = client.start({ method: 'PUT', url });
  cut.delta('part');
  await cut.until('the echo', () => cut.body.length > 0);
  cut.delta('', { seq: 9 });
  await waitUntil('the stream to close', () => streams[1].closed);
  assert.notEqual(streams[1].rstCode, http2.constants.NGHTTP2_NO_ERROR);
});

test('a POST is sent again only if the origin refused it unread', { skip }, async (t) => {
  const fates = [];
  let taken = 0;
  const scene = await startScene(t, (stream) => {
    const fate = fates.shift();
    if (fate === 'refuse') return stream.close(http2.constants.NGHTTP2_REFUSED_STREAM);
    taken += 1;
    return fate === 'die' ? stream.session.destroy() : echo(stream);
  });
  await expectEcho(scene, 'warm');
  fates.push('refuse');
  await expectEcho(scene, 'again');

  fates.push('die');
  const { error } = await scene.client.fetch({ method: 'POST', url: scene.url });
  assert.deepEqual([error.data, taken], [{ kind: 'truncated', sent: true }, 3]);
});

test('a connection that was closed while idle loses no POST', { skip }, async (t) => {
  const scene = await startScene(t, echo);
  for (let round = 0; round < 12; ++round) {
    await expectEcho(scene, `<${round}>`);
    const session = scene.sessions.at(-1);
    const ports = [session.socket.localPort, session.socket.remotePort];
    session[round % 2 === 0 ? 'close' : 'destroy']();
    await waitUntil('the goodbye to arrive', () => hasArrived(ports));
  }
});

test('a body that is shorter than its length is cut', { skip }, async (t) => {
  const { url, client } = await startScene(t, (stream) => {
    stream.respond({ ':status': 200, 'content-length': 10 });
    stream.end('short');
  });
  assert.equal((await client.fetch({ method: 'GET', url })).error.data.kind, 'truncated');
});

test('what comes for stalled streams counts against --max-memory', { skip }, async (t) => {
  const body = randomBytes(32 << 20);
  const onStream = (stream, headers) => {
    if (headers[':method'] === 'POST') return echo(stream);
    stream.respond({ ':status': 200 });
    return stream.end(body);
  };
  const scene = await startScene(t, onStream, ['--max-memory', '8MiB']);
  const stall = () =>
    scene.client.start({ method: 'GET', url: scene.url, streamRequest: false, windowBytes: 1 });
  const calls = Array.from({ length: 8 }, stall);
  await Promise.all(calls.map((call) => call.reply));
  // Its answer comes after all that the origin had sent for the others.
  await expectEcho(scene, 'not held up');
  const [, held] = (await metricsOf(scene.server)).match(/^exec_server_buffered_bytes (\d+)/m);
  assert.ok(held <= 8 << 20, held);
  for (const { requestId } of calls) scene.client.caller.notify('http/request/credit', { requestId, bytes: 1 << 30 });
  const kinds = await Promise.all(calls.map(async (call) => (await call.ended()).errorKind));
  assert.ok(kinds.includes('overloaded'));
  calls.forEach((call, index) => assert.ok(kinds[index] === 'overloaded' || call.body.equals(body)));
  assert.equal(scene.sessions.length, 1, 'ending streams spares their connection');
});
