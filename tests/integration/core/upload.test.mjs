// The `upload` extension, on the wire.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import https from 'node:https';
import net from 'node:net';
import { test } from 'node:test';
import tls from 'node:tls';

import { connectForCalls } from '../../common/node/calls.mjs';
import { makeCertificate } from '../../common/node/certificate.mjs';
import { listen, startOrigin, startServer } from '../../common/node/servers.mjs';
import { gate, waitUntil } from '../../common/node/wait.mjs';

const MiB = 1 << 20;
const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');

// Answers with the framing and the digest of a whole body. `outcomes` says which bodies were whole.
async function startScene(t, flags = []) {
  const outcomes = [];
  let begun = 0;
  const origin = await startOrigin(t, (request, response) => {
    begun += 1;
    if (request.url === '/moved') {
      return request.once('data', () => response.writeHead(307, { location: '/' }).end());
    }
    const hash = createHash('sha256');
    request.on('data', (piece) => hash.update(piece)).on('error', () => outcomes.push('cut'));
    request.on('end', () => {
      outcomes.push('whole');
      const { 'content-length': length, 'transfer-encoding': coding } = request.headers;
      response.end(`${request.method} ${length ?? coding} ${hash.digest('hex')}`);
    });
  });
  const server = await startServer(t, flags);
  const client = await connectForCalls(t, server.url);
  return { origin, server, client, outcomes, begun: () => begun };
}

test('a body of many windows arrives whole, with a length or chunked', async (t) => {
  const { origin, client, server } = await startScene(t);
  const body = randomBytes(5 * MiB + 1);
  for (const [method, contentLength, bytes] of [
    ['POST', body.length, body],
    ['PUT', undefined, body],
    ['POST', undefined, Buffer.alloc(0)],
    ['POST', 0, Buffer.alloc(0)],
  ]) {
    const call = client.start({ method, url: origin.url, contentLength });
    await call.upload(bytes);
    assert.equal((await call.ended()).error, null);
    assert.equal(String(call.body), `${method} ${contentLength ?? 'chunked'} ${digest(bytes)}`);
  }
  const buffered = client.start({ method: 'POST', url: origin.url, streamResponse: false });
  await buffered.upload(body);
  assert.equal(atob((await buffered.reply).result.bodyBase64), `POST chunked ${digest(body)}`);
  const metrics = await (await fetch(`${server.httpUrl}/metrics`)).text();
  assert.match(metrics, new RegExp(`request_body_bytes_total ${3 * body.length}\n`));
});

test('a broken upload fails alone, and the origin never takes it for whole', async (t) => {
  const { origin, client, outcomes, begun } = await startScene(t);
  const window = client.session.limits.uploadWindowBytes;
  const mistakes = [
    [/`seq` 3 where 2/, undefined, (call) => call.delta('b', { seq: 3 })],
    [/more than its credit/, undefined, (call) => call.delta(Buffer.alloc(window + 1))],
    [/is 5, but 4 bytes/, 5, (call) => call.delta('', { done: true })],
    [/is 4, but 5 bytes/, 4, (call) => call.delta('e', { done: true })],
    [/`deltaBase64` is invalid/, undefined, (call) => call.delta('', { deltaBase64: '?' })],
    [/`done` must be a boolean/, undefined, (call) => call.delta('', { done: 1 })],
    [/cancelled/, 4, ({ requestId }) => client.caller.notify('http/request/cancel', { requestId })],
  ];
  for (const [index, [cause, contentLength, spoil]] of mistakes.entries()) {
    const call = client.start({ method: 'POST', url: origin.url, contentLength });
    call.delta('abcd');
    await waitUntil('the request', () => begun() > index);
    spoil(call);
    assert.match((await call.reply).error.message, cause);
    await waitUntil('the origin to notice', () => outcomes.length > index);
  }
  const empty = client.start({ method: 'POST', url: origin.url, contentLength: 0 });
  empty.delta('a', { done: true });
  assert.equal((await empty.reply).error.data.sent, false);
  assert.deepEqual(outcomes, mistakes.map(() => 'cut'));
  assert.equal((await client.fetch({ method: 'GET', url: origin.url })).status, 200);
});

test('params that contradict each other, or the transport, are refused', async (t) => {
  const { origin, client, server } = await startScene(t);
  const request = { method: 'POST', url: origin.url, requestId: 'r' };
  client.start({ ...request, requestId: 'taken', streamResponse: false }).reply.catch(() => {});
  for (const [params, cause] of [
    [{ streamRequest: true, requestId: undefined }, /missing field `requestId`/],
    [{ streamRequest: true, requestId: 'taken' }, /already active/],
    [{ streamRequest: true, bodyBase64: 'YQ==' }, /cannot stand beside/],
    [{ contentLength: 1 }, /needs `streamRequest`/],
    [{ upgrade: 'websocket', method: 'GET' }, /need `streamRequest` and `streamResponse`/],
    [{ upgrade: 'h2c' }, /must be "websocket"/],
  ]) {
    const { error } = await client.caller.exchange('http/request', { ...request, ...params });
    assert.equal(error.code, -32602);
    assert.match(error.message, cause);
  }
  const posted = await fetch(`${server.httpUrl}/rpc`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ id: 1, method: 'http/request', params: { ...request, streamRequest: true } }),
  });
  assert.match((await posted.json()).error.message, /needs a session/);
});

test('a 307 is returned once the body is gone', async (t) => {
  const { origin, client } = await startScene(t);
  const call = client.start({ method: 'POST', url: `${origin.url}/moved` });
  call.delta('text');
  assert.equal((await call.reply).result.status, 307);
});

test('a refusal ends the call though the upload and the connection are still open', async (t) => {
  const origin = await startOrigin(t, (request, response) => {
    request.once('data', () => response.writeHead(413).end('no'));
  });
  const client = await connectForCalls(t, (await startServer(t)).url);
  for (const contentLength of [undefined, 100]) {
    const call = client.start({ method: 'PUT', url: origin.url, contentLength });
    call.delta('text');
    assert.deepEqual([(await call.ended()).error, String(call.body)], [null, 'no']);
  }
});

test('an origin that does not read stops the credit', async (t) => {
  const reading = gate();
  const origin = await startOrigin(t, async (request, response) => {
    await reading.opened;
    request.resume().on('end', () => response.end('all'));
  });
  const server = await startServer(t);
  const client = await connectForCalls(t, server.url);
  const call = client.start({ method: 'POST', url: origin.url });
  let isSent = false;
  const sending = call.upload(Buffer.alloc(40 * MiB)).then(() => (isSent = true));
  const held = async () =>
    Number((await (await fetch(`${server.httpUrl}/metrics`)).text()).match(/^\S+buffered_bytes (\d+)/m)[1]);
  await waitUntil('a full window', async () => call.credit === 0 && (await held()) > 0.75 * MiB);
  assert.ok((await held()) < 3 * MiB && !isSent);
  reading.open();
  await sending;
  await call.ended();
  assert.equal(String(call.body), 'all');
});

for (const scheme of ['http', 'https']) {
  test(`an early answer gets through though the origin closes at once (${scheme})`, async (t) => {
    const certificate = await makeCertificate(t);
    let status;
    const refuse = (socket) => {
      socket.setNoDelay().on('error', () => {});
      socket.once('data', () => {
        const answer = `HTTP/1.1 ${status} Early\r\nContent-Length: 2\r\n\r\nno`;
        socket.pause().write(answer, () => socket.destroy());
      });
    };
    const { port } = await listen(t, scheme === 'http' ? net.createServer(refuse) : tls.createServer(certificate, refuse));
    const client = await connectForCalls(t, (await startServer(t, ['--ca-file', certificate.file])).url);
    const request = { method: 'POST', url: `${scheme}://127.0.0.1:${port}/` };
    const body = randomBytes(2 * MiB);
    for (let round = 0; round < 20; ++round) {
      status = [401, 413, 200][round % 3];
      const whole = await client.fetch({ ...request, bodyBase64: body.toString('base64') });
      assert.deepEqual([whole.error, whole.status, String(whole.body)], [undefined, status, 'no']);

      const call = client.start({ ...request, contentLength: body.length });
      const sending = call.upload(body);
      assert.equal((await call.reply).result?.status, status);
      assert.deepEqual([(await call.ended()).error, String(call.body)], [null, 'no']);
      await sending;
    }
  });
}

test('a response streams while its request still does', async (t) => {
  const certificate = await makeCertificate(t);
  const echo = https.createServer(certificate, (request, response) => request.pipe(response));
  const { port } = await listen(t, echo);
  const client = await connectForCalls(t, (await startServer(t, ['--ca-file', certificate.file])).url);
  const call = client.start({ method: 'POST', url: `https://127.0.0.1:${port}/` });
  const arrival = once(echo, 'request');
  for (const word of ['one', 'two']) {
    call.delta(word);
    await call.until('the echo', () => String(call.body).endsWith(word));
  }
  await arrival;
  call.delta('', { done: true });
  assert.equal((await call.ended()).error, null);
});

test('a whole early answer of any framing ends the call when the origin goes', async (t) => {
  let answer;
  const origin = await listen(t, net.createServer((socket) => {
    socket.on('error', () => {}).once('data', () => socket.end(`HTTP/1.1 ${answer}`));
  }));
  const client = await connectForCalls(t, (await startServer(t)).url);
  for (const [rest, body] of [
    ['204 Done\r\n\r\n', ''],
    ['200 OK\r\nContent-Length: 2\r\n\r\nok', 'ok'],
    ['200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n', 'ok'],
  ]) {
    answer = rest;
    const call = client.start({ method: 'PUT', url: origin.url });
    call.delta('part');
    assert.deepEqual([(await call.ended()).error, String(call.body)], [null, body]);
  }
});
