// --http2 against Node's HTTP/2 server. scripts/test-current-libs has a libcurl that allows it.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http2 from 'node:http2';
import { test } from 'node:test';

import { makeCertificate } from './support/certificate.mjs';
import { run } from './support/process.mjs';
import { connect } from './support/rpc.mjs';
import { listen, serverBinary, startServer } from './support/servers.mjs';
import { gate, withDeadline } from './support/wait.mjs';

const probe = await run([serverBinary, '--http2', '--listen', 'stdio']);
const skip = probe.stderr.includes('needs libcurl 8.14') && 'this libcurl is too old for --http2';

async function startScene(t, onStream) {
  const { key, cert, file } = await makeCertificate(t);
  const origin = http2.createSecureServer({ key, cert });
  origin.on('stream', (stream, headers) => onStream(stream.on('error', () => {}), headers));
  const { port } = await listen(t, origin);
  const server = await startServer(t, ['--http2', '--ca-file', file]);
  return { url: `https://127.0.0.1:${port}`, client: await connect(t, server.url) };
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
