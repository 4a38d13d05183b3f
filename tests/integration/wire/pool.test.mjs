// Kept-alive connections: no answer goes to the wrong request, and no request is lost to a stale one.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import { test } from 'node:test';
import tls from 'node:tls';

import { makeCertificate } from '../../common/node/certificate.mjs';
import { hasArrived } from '../../common/node/kernel.mjs';
import { connect } from '../../common/node/rpc.mjs';
import { listen, startOrigin, startServer } from '../../common/node/servers.mjs';
import { waitUntil } from '../../common/node/wait.mjs';

const answer = (body, status = 200) => `HTTP/1.1 ${status} X\r\nContent-Length: ${body.length}\r\n\r\n${body}`;

function seeded(seed) {
  let state = seed;
  return (bound) => ((state = (Math.imul(state, 1103515245) + 12345) >>> 0) >>> 16) % bound;
}

const MISCHIEF = [
  (socket) => socket.destroy(),
  (socket) => socket.end(),
  (socket) => socket.write(answer('stray')),
  (socket) => socket.write(answer('', 408)),
  (socket) => socket.write('\r\n'),
  (socket) => socket.write('H'),
];

for (const [scheme, seed] of [['http', 1], ['https', 2], ['https', 3]]) {
  test(`an origin misbehaves on idle connections (${scheme}, seed ${seed})`, async (t) => {
    const random = seeded(seed);
    const certificate = await makeCertificate(t);
    const idle = new Set();
    const seen = [];
    const serve = (socket) => {
      let text = '';
      socket.setNoDelay().on('error', () => {});
      socket.on('close', () => idle.delete(socket));
      socket.on('data', (piece) => {
        const name = (text += piece).match(/<\d+>/)?.[0];
        if (!name) return;
        text = '';
        seen.push(name);
        idle.add(socket);
        socket.write(answer(name));
      });
    };
    const options = { ...certificate, allowHalfOpen: true };
    const { port } = await listen(t, scheme === 'http' ? net.createServer(options, serve) : tls.createServer(options, serve));
    const client = await connect(t, (await startServer(t, ['--ca-file', certificate.file])).url);

    let count = 0;
    async function post() {
      const name = `<${++count}>`;
      const result = await client.fetch({ method: 'POST', url: `${scheme}://127.0.0.1:${port}/`, bodyBase64: btoa(name) });
      assert.deepEqual([result.error, String(result.body)], [undefined, name]);
    }
    for (let round = 0; round < 30; ++round) {
      await Promise.all(Array.from({ length: 1 + random(round % 10 === 0 ? 12 : 3) }, post));
      const spoilsAll = random(4) === 0;
      for (const socket of idle) {
        if (!spoilsAll && random(2) === 0) continue;
        const ports = [socket.localPort, socket.remotePort];
        idle.delete(socket);
        MISCHIEF[random(MISCHIEF.length)](socket);
        await waitUntil('the mischief to arrive', () => hasArrived(ports));
      }
    }
    assert.equal(seen.length, count, 'each request reached the origin once');
  });
}

test('a close_notify without a FIN is enough', async (t) => {
  const certificate = await makeCertificate(t);
  const origin = tls.createServer(certificate, (socket) => socket.on('error', () => {}).once('data', () => socket.write(answer('ok'))));
  const { port: originPort } = await listen(t, origin);
  let outer;
  const relay = net.createServer((socket) => {
    outer = socket.on('error', () => {});
    socket.pipe(net.connect(originPort, '127.0.0.1').on('error', () => {})).pipe(socket, { end: false });
  });
  const { port } = await listen(t, relay);
  const client = await connect(t, (await startServer(t, ['--ca-file', certificate.file])).url);
  for (let round = 0; round < 3; ++round) {
    const arrival = once(origin, 'secureConnection');
    const result = await client.fetch({ method: 'POST', url: `https://127.0.0.1:${port}/` });
    assert.deepEqual([result.error, String(result.body)], [undefined, 'ok']);
    (await arrival)[0].end();
    await waitUntil('the goodbye to arrive', () => hasArrived([port, outer.remotePort]));
  }
});

async function startPortEcho(t) {
  const { url } = await startOrigin(t, (request, response) => {
    response.setHeader('connection', 'keep-alive').end(String(request.socket.remotePort));
  });
  return async (client, name, value) => String((await client.fetch({ method: 'GET', url, headers: name ? [{ name, value }] : [] })).body);
}

test('a connection that a client has logged in is its own', async (t) => {
  const portFor = await startPortEcho(t);
  const server = await startServer(t);
  const [alice, bob] = [await connect(t, server.url), await connect(t, server.url)];
  for (const value of ['NTLM abc', 'negotiate abc']) {
    const own = await portFor(alice, 'Authorization', value);
    assert.notEqual(await portFor(bob), own);
    assert.notEqual(await portFor(bob, 'Authorization', value), own);
    assert.equal(await portFor(alice, 'Authorization', value), own, 'a login takes several requests');
  }
});

test('a connection is not used again after `Connection: close`', async (t) => {
  const portFor = await startPortEcho(t);
  const client = await connect(t, (await startServer(t)).url);
  const closed = await portFor(client, 'Connection', 'Close');
  const kept = await portFor(client);
  assert.notEqual(kept, closed);
  assert.equal(await portFor(client), kept);
});
