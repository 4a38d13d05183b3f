// A body is whole or is said to be cut, and a slow reader gets all of it.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http2 from 'node:http2';

import { metricsOf } from '../../common/node/policy.mjs';
import { startProxy } from '../../common/node/proxy.mjs';
import { harPath, readLog } from '../../common/node/recording.mjs';
import { gate, waitUntil, withDeadline } from '../../common/node/wait.mjs';
import { KiB, MiB, cancel, grant, http2Row, row, versionsOf } from './scene.mjs';

const CUTS = {
  'is destroyed': (response) => response.destroy(),
  'is destroyed with an error': (response) => response.destroy(new Error('cut')),
  'loses its connection': (_response, scene) => scene.relay.pipes.at(-1).cut(),
};

for (const [fate, cut] of Object.entries(CUTS)) {
  for (const [framing, headers] of [['no length', {}], ['a length', { 'content-length': 10 }]]) {
    row(`a body with ${framing} that ${fate} is truncated`, async ({ protocol, start }) => {
      const held = gate();
      const scene = await start((_request, response) => {
        response.writeHead(200, headers).write('part');
        held.open(response);
      });
      const call = scene.client.stream('/');
      await call.until('the first piece', () => call.body.length > 0);
      cut(await held.opened, scene);
      assert.deepEqual([(await call.ended()).errorKind, String(call.body)], ['truncated', 'part']);
      assert.deepEqual(scene.requests, [{ path: '/', version: protocol.version }]);
    });
  }
}

const cutShort = (_request, response) => response.write('part', () => setImmediate(() => response.destroy()));

row('a cut body fails a buffered call, and is recorded as cut', async ({ t, start }) => {
  const file = harPath(t);
  const { client, server } = await start(cutShort, { flags: ['--record', file] });
  assert.deepEqual((await client.get('/')).error.data, { kind: 'truncated', sent: true });
  await server.stop();
  const { entries } = await readLog(file);
  assert.deepEqual(entries.map(({ response }) => response._failure.kind), ['truncated']);
});

row('a cut body fails curl behind the proxy', async ({ t, protocol, start }) => {
  const scene = await start(cutShort);
  const proxy = await startProxy(t, scene.serverFlags);
  assert.notEqual((await proxy.tool(['curl', '-s', scene.url])).status, 0);
  assert.deepEqual(versionsOf(scene), [protocol.version]);
});

row('a stalled reader gets all that came before a cut', async ({ start }) => {
  const body = randomBytes(40 * KiB);
  const cut = gate();
  const { client } = await start((_request, response) =>
    response.write(body, () => setImmediate(() => cut.open(response.destroy()))),
  );
  const call = client.stream('/', { windowBytes: 1 });
  await withDeadline('the cut', cut.opened);
  await client.expectEcho();
  grant(call);
  assert.equal((await call.ended()).errorKind, 'truncated');
  assert.ok(call.body.equals(body));
});

http2Row('a stream that ends before its length is truncated', async ({ start }) => {
  const { client } = await start((_request, response) => response.writeHead(200, { 'content-length': 10 }).end('short'));
  assert.equal((await client.get('/')).error.data.kind, 'truncated');
});

row('every way to end a body is taken for its end', async ({ start }) => {
  const endings = {
    '/empty': (response) => response.end(),
    '/no-content': (response) => response.writeHead(204).end(),
    '/late': (response) => response.write('body', () => response.end()),
    '/trailers': (response) => {
      response.write('body');
      response.addTrailers({ checksum: '1' });
      response.end();
    },
    '/hints': (response) => {
      response.writeEarlyHints({ link: '</a>; rel=preload' });
      response.end('body');
    },
  };
  const { client } = await start((request, response) => endings[request.url](response));
  const results = await Promise.all(Object.keys(endings).map((path) => client.get(path)));
  assert.deepEqual(results.map(({ error, body }) => error ?? String(body)), ['', '', 'body', 'body', 'body']);
  assert.equal((await client.get('/late', { method: 'HEAD' })).error, undefined);
});

row('a body comes back whole, buffered or streamed', async ({ protocol, start }) => {
  const scene = await start((request, response) => request.pipe(response.writeHead(201, { 'x-path': request.url })));
  const body = randomBytes(5 * MiB);
  const result = await scene.client.post('/a%2fb?c', body.toString('latin1'));
  assert.deepEqual([result.status, result.headers.find(({ name }) => name === 'x-path').value], [201, '/a%2fb?c']);
  assert.ok(result.body.equals(body));

  const call = scene.client.upload('/echo');
  await call.upload(body);
  assert.equal((await call.ended()).error, null);
  assert.ok(call.body.equals(body));
  assert.deepEqual(versionsOf(scene), [protocol.version]);
});

row('an upload that breaks off does not look whole to the origin', async ({ start }) => {
  const arrival = gate();
  const { client } = await start((request, response) => {
    request.on('data', (piece) => response.write(piece));
    arrival.open({ request, aborted: once(request, 'aborted') });
  });
  const call = client.upload('/');
  call.delta('part');
  await call.until('the echo', () => call.body.length > 0);
  call.delta('', { seq: 9 });
  const { request, aborted } = await arrival.opened;
  await withDeadline('the abort', aborted);
  assert.notEqual(request.stream?.rstCode, http2.constants.NGHTTP2_NO_ERROR);
});

row('a cancel reaches the origin', async ({ start }) => {
  const arrival = gate();
  const { client } = await start((_request, response) => {
    response.write('part');
    arrival.open({ closed: once(response, 'close') });
  });
  const call = client.stream('/');
  await call.reply;
  cancel(call);
  await withDeadline('the response to close', (await arrival.opened).closed);
  assert.equal((await call.ended()).errorKind, 'cancelled');
});

for (const [limit, count, mostForEach] of [['1GiB', 4, 1.25 * MiB], ['8MiB', 8, 0.5 * MiB]]) {
  row(`stalled readers hold little and are not cut off, with --max-memory ${limit}`, async ({ protocol, start }) => {
    const body = randomBytes(12 * MiB);
    const scene = await start((_request, response) => response.end(body), { flags: ['--max-memory', limit] });
    const calls = Array.from({ length: count }, () => scene.client.stream('/', { windowBytes: 1 }));
    await Promise.all(calls.map((call) => call.until('a byte', () => call.body.length > 0)));
    // This takes as long as the others would, were they not held.
    assert.ok((await scene.client.get('/', { requestId: 'other', streamResponse: true })).body.equals(body));
    const [, held] = (await metricsOf(scene.server)).match(/^exec_server_buffered_bytes (\d+)/m);
    assert.ok(held <= count * mostForEach, `${held} bytes are held`);
    for (const call of calls) {
      grant(call);
      assert.equal((await call.ended()).error, null);
      assert.ok(call.body.equals(body));
    }
    assert.deepEqual(versionsOf(scene), [protocol.version]);
  });
}

row('a reader that stops and starts gets every byte', async ({ start }) => {
  const body = randomBytes(6 * MiB);
  const { client } = await start((_request, response) => response.end(body));
  const call = client.stream('/', { windowBytes: 1 });
  const size = () => call.pieces.reduce((sum, piece) => sum + piece.length, 0);
  for (let allowed = 1, step = 1; allowed < body.length; step = (step * 7 + 3) % (700 * KiB)) {
    await call.until('what was allowed', () => size() === allowed);
    client.caller.notify('http/request/credit', { requestId: call.requestId, bytes: step + 1 });
    allowed += step + 1;
  }
  assert.equal((await call.ended()).error, null);
  assert.ok(call.body.equals(body));
});

for (const [kind, send] of Object.entries({
  small: (client) => client.stream('/', { method: 'POST', bodyBase64: 'AAAA'.repeat(4 * KiB) }),
  large: (client) => client.stream('/', { method: 'POST', bodyBase64: 'AAAA'.repeat(MiB) }),
  stalled: (client) => client.upload('/'),
  streamed: (client) => {
    const call = client.upload('/');
    call.upload(Buffer.alloc(16 * MiB));
    return call;
  },
})) {
  row(`an early 413 with no length reaches the sender of a ${kind} body`, async ({ start }) => {
    const { client } = await start((_request, response) => {
      response.writeHead(413).write('too ');
      response.end('large');
    });
    const beside = client.stream('/hold');
    await beside.reply;
    for (let round = 0; round < 5; ++round) {
      const call = send(client);
      assert.equal((await call.reply).result?.status, 413);
      assert.deepEqual([(await call.ended()).error, String(call.body)], [null, 'too large']);
    }
    await waitUntil('the piece of the other call', () => beside.body.length > 0);
    assert.equal(beside.terminal, undefined);
  });
}
