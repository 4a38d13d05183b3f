// A burst waits to see whether it can share its first connection, and waits for nothing else.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http2 from 'node:http2';
import https from 'node:https';
import net from 'node:net';
import { test } from 'node:test';

import { connectForCalls } from '../../common/node/calls.mjs';
import { makeCertificate } from '../../common/node/certificate.mjs';
import { listenForGroups } from '../../common/node/handshakes.mjs';
import { HTTP2 } from '../../common/node/protocols.mjs';
import { listen, startOrigin, startServer } from '../../common/node/servers.mjs';
import { withDeadline } from '../../common/node/wait.mjs';

const SIZE = 20;
const { skip } = HTTP2;

async function expectEcho({ client, url }, text) {
  const result = await client.fetch({ method: 'POST', url, bodyBase64: btoa(text) });
  assert.deepEqual([result.error, String(result.body)], [undefined, text]);
}

async function startScene(t) {
  const certificate = await makeCertificate(t);
  const server = await startServer(t, ['--http2', '--ca-file', certificate.file]);
  const client = await connectForCalls(t, server.url);
  return { certificate, client };
}

const burst = (client, port) =>
  Array.from({ length: SIZE }, () => client.fetch({ method: 'GET', url: `https://127.0.0.1:${port}` }));

async function expectAnswers(calls, version) {
  const results = await withDeadline('the burst', Promise.all(calls));
  assert.deepEqual(
    results.map(({ error, body }) => error ?? String(body)),
    calls.map(() => version),
  );
}

// Answers nobody until a whole burst has come, so the end of one call cannot be what starts the next.
function answerTogether() {
  const held = [];
  return (request, response) => {
    if (held.push(response) === SIZE) held.splice(0).forEach((each) => each.end(request.httpVersion));
  };
}

// Leaves a burst waiting for a handshake that never ends.
async function stallElsewhere(t, client) {
  const silent = net.createServer();
  const { port } = await listen(t, silent);
  const dialled = once(silent, 'connection');
  burst(client, port).forEach((call) => call.catch(() => {}));
  await withDeadline('the stalled handshake', dialled);
}

// Calls start in order, so those before this one have started once it has its answer.
async function letCallsStart(t, client) {
  const { url } = await startOrigin(t, (_request, response) => response.end());
  assert.equal((await client.fetch({ method: 'GET', url })).status, 200);
}

const origins = {
  'HTTP/1.1': ['1.1', (certificate) => https.createServer(certificate, answerTogether())],
  'HTTP/2': ['2.0', (certificate) => http2.createSecureServer(certificate, answerTogether())],
};

for (const [name, [version, createOrigin]] of Object.entries(origins)) {
  test(`a burst to an ${name} origin does not wait for its first answer`, { skip }, async (t) => {
    const { certificate, client } = await startScene(t);
    const { port } = await listen(t, createOrigin(certificate));
    await expectAnswers(burst(client, port), version);
  });

  test(`a burst to an ${name} origin does not wait for another origin`, { skip }, async (t) => {
    const { certificate, client } = await startScene(t);
    await stallElsewhere(t, client);
    const { port } = await listen(t, createOrigin(certificate));
    await expectAnswers(burst(client, port), version);
  });

  test(`a burst to an ${name} origin outlives the cancel of its first call`, { skip }, async (t) => {
    const { certificate, client } = await startScene(t);
    await stallElsewhere(t, client);
    const origin = createOrigin(certificate);
    const door = net.createServer().once('connection', () => {
      door.on('connection', (socket) => origin.emit('connection', socket));
    });
    const { port } = await listen(t, door);
    const dialled = once(door, 'connection');
    const url = `https://127.0.0.1:${port}`;
    const first = client.fetch({ method: 'GET', url, requestId: 'first', streamResponse: true });
    await withDeadline('the first handshake', dialled);
    const calls = burst(client, port);
    await letCallsStart(t, client);
    client.caller.notify('http/request/cancel', { requestId: 'first' });
    assert.equal((await first).error.data.kind, 'cancelled');
    await expectAnswers(calls, version);
  });
}

test('a burst fails together when its origin is not trusted', { skip }, async (t) => {
  const { client } = await startScene(t);
  await stallElsewhere(t, client);
  const { port } = await listen(t, https.createServer(await makeCertificate(t)));
  const results = await withDeadline('the burst', Promise.all(burst(client, port)));
  assert.deepEqual(new Set(results.map(({ error }) => error.data.kind)), new Set(['tls']));
});

test('a burst that is refused by a closing connection shares the next', { skip }, async (t) => {
  const { certificate, client } = await startScene(t);
  await stallElsewhere(t, client);
  const sessions = [];
  const answer = answerTogether();
  let unanswered = 0;
  const origin = http2.createSecureServer(certificate, (request, response) => {
    if (request.method === 'HEAD') response.end();
    else if (sessions.length > 1) answer(request, response);
    else if (++unanswered === SIZE) sessions[0].goaway(http2.constants.NGHTTP2_NO_ERROR, 1);
  });
  origin.on('session', (session) => sessions.push(session));
  const { port } = await listen(t, origin);
  await client.fetch({ method: 'HEAD', url: `https://127.0.0.1:${port}` });
  await expectAnswers(burst(client, port), '2.0');
  assert.equal(sessions.length, 2);
});

test('no handshake waits for another with an origin that has declined HTTP/2', { skip }, async (t) => {
  const { certificate, client } = await startScene(t);
  const origin = https.createServer(certificate, (request, response) => {
    request.pipe(response.setHeader('connection', 'close'));
  });
  // Only the very first handshake is made alone.
  const port = await listenForGroups(t, origin, [1, 39, 40]);
  const scene = { url: `https://127.0.0.1:${port}`, client };
  for (const round of ['first', 'second']) {
    const calls = Array.from({ length: 40 }, (_, index) => expectEcho(scene, `${round} ${index}`));
    await withDeadline(`the ${round} burst`, Promise.all(calls));
  }
});

test('a burst shares again once its origin takes up HTTP/2', { skip }, async (t) => {
  const { certificate, client } = await startScene(t);
  const answer = (request, response) => response.end(request.httpVersion);
  const [old, current] = [https.createServer(certificate, answer), http2.createSecureServer(certificate, answer)];
  let origin = old;
  const sockets = [];
  const door = net.createServer((socket) => {
    sockets.push(socket);
    origin.emit('connection', socket);
  });
  const url = `https://127.0.0.1:${(await listen(t, door)).port}`;
  const version = async () => String((await client.fetch({ method: 'GET', url })).body);
  const hangUp = () => sockets.splice(0).forEach((socket) => socket.destroy());

  assert.equal(await version(), '1.1');
  hangUp();
  origin = current;
  assert.equal(await version(), '2.0');
  hangUp();
  assert.deepEqual(await Promise.all(Array.from({ length: 20 }, version)), Array(20).fill('2.0'));
  assert.equal(sockets.length, 1);
});

test('calls that wait for each other all start, beside calls that keep freeing connections', async (t) => {
  const certificate = await makeCertificate(t);
  const client = await connectForCalls(t, (await startServer(t, ['--ca-file', certificate.file])).url);
  const together = answerTogether();
  const origin = https.createServer(certificate, (request, response) =>
    request.url === '/quick' ? response.end(request.httpVersion) : together(request, response),
  );
  const { port } = await listen(t, origin);
  const calls = Array.from({ length: 10 * SIZE }, (_, index) =>
    client.fetch({ method: 'GET', url: `https://127.0.0.1:${port}/${index % 10 ? 'quick' : ''}` }),
  );
  await expectAnswers(calls, '1.1');
});
