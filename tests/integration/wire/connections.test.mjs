// A dead connection is not kept, and a request that was never read is not lost.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http2 from 'node:http2';
import { promisify } from 'node:util';

import { hasArrived } from '../../common/node/kernel.mjs';
import { gate, waitUntil, withDeadline } from '../../common/node/wait.mjs';
import { KiB, MiB, cancel, grant, http2Row, row, versionsOf } from './scene.mjs';

const { NGHTTP2_HTTP_1_1_REQUIRED, NGHTTP2_REFUSED_STREAM } = http2.constants;

for (const [ending, giveUp] of Object.entries({
  'times out': (client) => client.get('/echo', { timeoutMs: 200 }),
  'is cancelled': async (client, pipe) => {
    const call = client.stream('/echo');
    await once(pipe.near, 'data');
    cancel(call);
    await call.reply;
  },
})) {
  row(`a connection that swallows bytes costs only the call that ${ending} on it`, async ({ start }) => {
    const { client, relay } = await start();
    await client.expectEcho();
    relay.pipes[0].swallow();
    await giveUp(client, relay.pipes[0]);
    for (let count = 0; count < 11; ++count) await client.expectEcho();
    assert.equal(relay.pipes.length, 2);
  });
}

row('a connection that swallows the rest of a body is not used again', async ({ start }) => {
  const { client, relay } = await start();
  const call = client.stream('/hold', { idleTimeoutMs: 500 });
  await call.until('a piece', () => call.body.length > 0);
  relay.pipes[0].swallow();
  assert.equal((await call.ended()).errorKind, 'timeout');
  await client.expectEcho();
});

row('calls stop joining one that waits in vain', async ({ start }) => {
  const { client, relay } = await start();
  await client.expectEcho();
  relay.pipes[0].swallow();
  // None of these gives up, so only the silence can tell.
  let isAnswered = false;
  await waitUntil('an answer', async () => {
    client.get('/echo').then(() => (isAnswered = true), () => {});
    await new Promise((resolve) => setTimeout(resolve, 100));
    return isAnswered;
  }, 8000);
});

row('a connection that closed under a stalled reader loses no POST', async ({ start }) => {
  const { client, relay } = await start((_request, response) => response.write(Buffer.alloc(32 * KiB)));
  for (let round = 0; round < 4; ++round) {
    const call = client.stream('/', { windowBytes: 1 });
    await call.until('a byte', () => call.body.length > 0);
    const { near, ports } = relay.pipes.at(-1);
    await promisify(near.end).call(near);
    await waitUntil('the goodbye to arrive', () => hasArrived(ports));
    await client.expectEcho();
    grant(call);
    assert.equal((await call.ended()).errorKind, 'truncated');
  }
});

row('a connection that was closed while idle loses no POST', async ({ start }) => {
  const { client, relay, sessions } = await start();
  const goodbyes = [
    (pipe) => pipe.cut(),
    (pipe) => pipe.near.resetAndDestroy(),
    (pipe, session) => (session ? session.close() : pipe.near.end()),
    (pipe, session) => (session ? session.destroy() : pipe.near.end()),
  ];
  for (let round = 0; round < 12; ++round) {
    await client.expectEcho(`<${round}>`);
    const pipe = relay.pipes.at(-1);
    goodbyes[round % goodbyes.length](pipe, sessions.at(-1));
    await waitUntil('the goodbye to arrive', () => hasArrived(pipe.ports));
  }
});

http2Row('a PING is answered while idle and while stalled, and the connection is kept', async ({ start }) => {
  const scene = await start((_request, response) => response.write(Buffer.alloc(4 * MiB)));
  const ping = () => withDeadline('the answer to a PING', promisify(scene.sessions[0].ping).call(scene.sessions[0]));
  for (let round = 0; round < 3; ++round) {
    await scene.client.expectEcho();
    await ping();
    await ping();
  }
  await scene.client.stream('/', { windowBytes: 1 }).reply;
  await ping();
  await ping();
  assert.deepEqual([scene.relay.pipes.length, scene.requests.length], [1, 4]);
});

row('a 421 does not repeat', async ({ start }) => {
  const scene = await start((_request, response) => response.writeHead(scene.relay.pipes.length === 1 ? 421 : 200).end());
  assert.equal((await scene.client.get('/')).status, 421);
  assert.equal((await scene.client.get('/')).status, 200);
});

row('when a connection dies unanswered, a GET goes again and a POST does not', async ({ start }) => {
  let dies;
  const scene = await start((_request, response) => {
    if (dies) scene.relay.pipes.forEach((pipe) => pipe.cut());
    else response.end('again');
    dies = false;
  });
  await scene.client.expectEcho();
  dies = true;
  assert.equal(String((await scene.client.get('/')).body), 'again');
  dies = true;
  assert.deepEqual((await scene.client.post('/', 'once')).error.data, { kind: 'truncated', sent: true });
  assert.equal(scene.requests.length, 4);
});

http2Row('all the GETs of a shared connection that dies go again', async ({ start }) => {
  const scene = await start((_request, response) => {
    if (scene.requests.length === 10) scene.relay.pipes[0].cut();
    if (scene.requests.length > 10) response.end('again');
  });
  const results = await Promise.all(Array.from({ length: 10 }, () => scene.client.get('/')));
  assert.deepEqual(results.map(({ error, body }) => error ?? String(body)), Array(10).fill('again'));
});

row('a request that kills every connection is not sent for ever', async ({ start }) => {
  const scene = await start(() => scene.relay.pipes.forEach((pipe) => pipe.cut()));
  await scene.client.expectEcho();
  assert.deepEqual((await scene.client.get('/')).error.data, { kind: 'truncated', sent: true });
  assert.equal(scene.requests.length, 3);
});

row('an origin that takes one request at a time answers a burst', async ({ protocol, start }) => {
  const scene = await start(undefined, { origin: { settings: { maxConcurrentStreams: 1 } } });
  for (const round of ['cold', 'warm']) {
    await Promise.all(Array.from({ length: 40 }, (_, index) => scene.client.expectEcho(`${round} ${index}`)));
  }
  assert.deepEqual([scene.requests.length, versionsOf(scene)], [80, [protocol.version]]);
});

for (const [name, code, refusals, version] of [
  ['is refused once', NGHTTP2_REFUSED_STREAM, 1, '2.0'],
  ['is always refused', NGHTTP2_REFUSED_STREAM, Infinity, '1.1'],
  ['is told to use HTTP/1.1', NGHTTP2_HTTP_1_1_REQUIRED, Infinity, '1.1'],
]) {
  http2Row(`a POST that ${name} goes again, whatever its body`, async ({ start }) => {
    let left;
    const scene = await start((request, response) => {
      if (request.stream && left-- > 0) request.once('readable', () => request.stream.close(code));
      else request.pipe(response.writeHead(200, { 'x-version': request.httpVersion }));
    });
    for (const size of [10, 600 * KiB]) {
      const body = Buffer.alloc(size, 'abcdefg');
      left = refusals;
      const { error, headers, body: echo } = await scene.client.post('/', String(body));
      assert.deepEqual([error, echo?.equals(body)], [undefined, true]);
      assert.equal(headers.find((header) => header.name === 'x-version').value, version);

      left = refusals;
      const call = scene.client.upload('/');
      await call.upload(body);
      assert.deepEqual([(await call.ended()).error, call.body.equals(body)], [null, true]);
    }
  });
}

http2Row('an upload that is refused too late to go again fails as unsent', async ({ start }) => {
  const { client } = await start((request) => {
    let size = 0;
    request.on('data', (piece) => (size += piece.length) > 2 * MiB && request.stream.close(NGHTTP2_REFUSED_STREAM));
  });
  const call = client.upload('/');
  call.upload(Buffer.alloc(3 * MiB));
  const { error } = await call.reply;
  assert.deepEqual(error.data, { kind: 'truncated', sent: false });
  assert.match(error.message, /refused the request unread/);
});

http2Row('a request whose own stream is reset is not sent again', async ({ start }) => {
  const scene = await start((request) => request.stream.close(http2.constants.NGHTTP2_INTERNAL_ERROR));
  await scene.client.expectEcho();
  const { error } = await scene.client.get('/');
  assert.deepEqual([error.data, scene.requests.length], [{ kind: 'truncated', sent: true }, 2]);
  assert.match(error.message, /reset the stream \(INTERNAL_ERROR\)/);
});

row('a handshake that is followed by stray bytes and a reset fails at once', async ({ start }) => {
  const { client, relay, server } = await start();
  const done = gate();
  relay.onPipe = ({ near, far }) =>
    near.once('data', async (hello) => {
      // The server must find all of it in its socket when it next looks.
      server.process.kill('SIGSTOP');
      far.write(hello);
      const [flight] = await once(far, 'data');
      near.write(Buffer.concat([flight, Buffer.alloc(24)]), () => near.resetAndDestroy());
      await once(near, 'close');
      done.open(server.process.kill('SIGCONT'));
    });
  const { error } = await client.get('/echo', { timeoutMs: 10_000 });
  await done.opened;
  assert.deepEqual(error.data, { kind: 'tls', sent: false });
});
