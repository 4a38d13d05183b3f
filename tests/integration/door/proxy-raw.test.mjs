// WebSockets and tunnels through the door.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';

import { WebSocket, WebSocketServer } from 'ws';

import { makeCertificate } from '../../common/node/certificate.mjs';
import {
  connectThrough,
  floodUntilStalled,
  policyFlags,
  startProxy,
  startTlsOrigin,
  tlsThrough,
  transcribe,
} from '../../common/node/proxy.mjs';
import { listen, startBridge, startServer } from '../../common/node/servers.mjs';
import { gate } from '../../common/node/wait.mjs';

const MiB = 1 << 20;

function echoWebSockets(server) {
  new WebSocketServer({ server, path: '/ws', perMessageDeflate: true }).on('connection', (socket) => {
    socket.send('welcome');
    socket.on('message', (message) => socket.send(message));
  });
  return server;
}

async function converse(url, options) {
  const socket = new WebSocket(url, ['chat'], options);
  assert.equal(`${(await once(socket, 'message'))[0]}`, 'welcome');
  assert.deepEqual([socket.protocol, socket.extensions], ['chat', 'permessage-deflate']);
  const large = randomBytes(3 * MiB);
  socket.send(large, { compress: false });
  assert.ok((await once(socket, 'message'))[0].equals(large));
  socket.close(4000);
  assert.equal((await once(socket, 'close'))[0], 4000);
}

// A proxy that tunnels to `server`, and that server's HOST:PORT.
async function startTunnel(t, server) {
  const origin = await listen(t, server);
  const host = `127.0.0.1:${origin.port}`;
  return {
    origin,
    host,
    proxy: await startProxy(t, policyFlags(t, `[[allow]]\nhosts = ["${host}"]\ntunnel = true`)),
  };
}

// Both ends of a tunnel.
async function openTunnel(t) {
  const accepted = gate();
  const { proxy, host } = await startTunnel(t, net.createServer({ allowHalfOpen: true }, accepted.open));
  return { proxy, near: await connectThrough(t, proxy, host), far: await accepted.opened };
}

test('a WebSocket passes with TLS, without it, and through a bridge', async (t) => {
  const secure = await startTlsOrigin(t);
  echoWebSockets(secure.server);
  const plain = `127.0.0.1:${(await listen(t, echoWebSockets(http.createServer()))).port}`;
  const proxy = await startProxy(t, ['--allow', secure.host, '--allow', plain, ...secure.caFlags]);
  const over = (socket) => ({ createConnection: () => socket });
  await converse(`wss://${secure.host}/ws`, over(await tlsThrough(t, proxy, secure.host)));
  await converse(`ws://${plain}/ws`, over(await connectThrough(t, proxy, plain)));
  const bridge = await startBridge(t, secure.url, (await startServer(t, secure.caFlags)).url);
  await converse(`${bridge.url}/ws`);
  await assert.rejects(converse(`${bridge.url}/other`), /response: 400/);
  assert.doesNotMatch(proxy.stderr + bridge.stderr, /cut off/);
});

test('a WebSocket that the policy does not allow is told why', async (t) => {
  const proxy = await startProxy(t, policyFlags(t, '[[allow]]\nhosts = ["a.test"]'));
  const tunnel = await tlsThrough(t, proxy, 'a.test:443');
  const [, response] = await once(
    new WebSocket('wss://a.test/', { createConnection: () => tunnel }),
    'unexpected-response',
  );
  assert.match(`${response.statusCode} ${response.statusMessage}`, /^403 .*upgrade = true/);
});

test("a tunnel carries HTTP/2 with trailers, under the origin's own certificate", async (t) => {
  const { key, cert, file } = await makeCertificate(t);
  const server = http2.createSecureServer({ key, cert }, (_request, response) => {
    response.addTrailers({ 'grpc-status': '0' });
    response.end('hello');
  });
  const { proxy, host } = await startTunnel(t, server);
  const { stdout, stderr } = await proxy.tool([
    'curl',
    '-sSi',
    '--http2',
    '--cacert',
    file,
    `https://${host}`,
  ]);
  assert.match(stdout, /HTTP\/2 200.*hello.*grpc-status: 0/s, stderr);
});

test('in a tunnel either side may speak first, and either may end first', async (t) => {
  for (const order of [
    ['far', 'near'],
    ['near', 'far'],
  ]) {
    const tunnel = await openTunnel(t);
    const [first, second] = order.map((end) => tunnel[end]);
    const [heardBySecond, heardByFirst] = [transcribe(second), transcribe(first)];
    first.end('SSH-2.0-greeting');
    assert.deepEqual([await heardBySecond.ended, heardBySecond.text], ['end', 'SSH-2.0-greeting']);
    second.end('reply');
    assert.deepEqual([await heardByFirst.ended, heardByFirst.text], ['end', 'reply']);
  }
});

test('a tunnel holds a writer back, both ways, and loses nothing', async (t) => {
  const { near, far } = await openTunnel(t);
  const size = 64 * MiB;
  const taken = await Promise.all([near, far].map((socket) => floodUntilStalled(socket, size)));
  assert.ok(Math.max(...taken) < size);
  for (const socket of [near, far]) socket.end();
  const received = await Promise.all(
    [far, near].map((socket) => buffer(socket.iterator({ destroyOnReturn: false }))),
  );
  assert.deepEqual(
    received.map((bytes) => bytes.length),
    taken,
  );
});

test('a reset at one end of a tunnel is no clean end at the other', async (t) => {
  const { proxy, near, far } = await openTunnel(t);
  const transcript = transcribe(near);
  far.write('half');
  await transcript.has('half');
  far.resetAndDestroy();
  assert.equal(await transcript.ended, 'ECONNRESET');
  await proxy.waitForStderr('was cut off');
});

test('a tunnel that cannot be opened says why, to the tool if that speaks HTTP', async (t) => {
  const { origin, proxy, host } = await startTunnel(t, net.createServer());
  await origin.stop();
  assert.match((await proxy.tool(['curl', '-si', `https://${host}`])).stdout, /HTTP\/1.1 502 .*refused/i);
  assert.equal(await transcribe(await connectThrough(t, proxy, host)).ended, 'ECONNRESET');
  assert.match(proxy.stderr, /cannot open a tunnel to 127/);
});
