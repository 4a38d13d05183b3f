// The `upgrade` and `tunnel` extensions, on the wire.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import tls from 'node:tls';

import { connectForCalls } from '../../common/node/calls.mjs';
import { makeCertificate } from '../../common/node/certificate.mjs';
import { tempDir } from '../../common/node/cleanup.mjs';
import { unsentTo } from '../../common/node/kernel.mjs';
import { listen, startServer } from '../../common/node/servers.mjs';
import { waitUntil, withDeadline } from '../../common/node/wait.mjs';

const SWITCHING = 'HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n';

// A server whose connections the test plays, and a client under a policy with `keys` for it.
async function startScene(t, kind, { keys = `${kind === 'tunnel' ? kind : 'upgrade'} = true`, top = '' } = {}) {
  const certificate = kind === 'wss' ? await makeCertificate(t) : undefined;
  const options = { ...certificate, allowHalfOpen: true };
  const origin = certificate ? tls.createServer(options) : net.createServer(options);
  const { port } = await listen(t, origin);
  const folder = tempDir(t);
  const [policy, audit] = ['policy.toml', 'audit'].map((name) => path.join(folder, name));
  fs.writeFileSync(policy, `${top}\n[[allow]]\nhosts = ["127.0.0.1:${port}"]\n${keys}\n`);
  const trust = certificate ? ['--ca-file', certificate.file] : [];
  const server = await startServer(t, ['--policy', policy, '--audit-log', audit, ...trust]);
  const client = await connectForCalls(t, server.url);
  const url = `${kind === 'ws' ? 'http' : 'https'}://127.0.0.1:${port}`;
  const params =
    kind === 'tunnel'
      ? { method: 'CONNECT', url, tunnel: true }
      : { method: 'GET', url: `${url}/chat?a=1`, upgrade: 'websocket', headers: [{ name: 'Sec-WebSocket-Key', value: 'k' }] };

  async function open({ answer = SWITCHING, ...more } = {}) {
    const arrival = once(origin, certificate ? 'secureConnection' : 'connection');
    const call = client.start({ ...params, ...more });
    const [socket] = await withDeadline('a connection', arrival);
    socket.on('error', () => {});
    if (kind === 'tunnel') return { call, socket, reply: (await call.reply).result };
    const [handshake] = await once(socket, 'data');
    socket.pause().write(answer);
    return { call, socket, handshake: String(handshake), reply: (await call.reply).result };
  }
  const auditLine = async () => JSON.parse(await waitUntil('an audit line', () => fs.readFileSync(audit, 'utf8')));
  return { client, server, params, url, port, open, auditLine };
}

for (const kind of ['ws', 'wss', 'tunnel']) {
  test(`${kind}: bulk goes both ways, and the client may close its half first`, async (t) => {
    const scene = await startScene(t, kind);
    const { call, socket, reply } = await scene.open();
    assert.equal(reply.status, kind === 'tunnel' ? 200 : 101);
    const [up, down] = [randomBytes(6 << 20), randomBytes(5 << 20)];
    const received = [];
    socket.on('data', (piece) => received.push(piece)).resume();
    await Promise.all([call.upload(up), once(socket, 'end')]);
    assert.ok(Buffer.concat(received).equals(up));
    socket.end(down);
    assert.equal((await call.ended()).error, null);
    assert.ok(call.body.equals(down));

    const line = await scene.auditLine();
    assert.deepEqual([line.request_bytes, line.response_bytes], [up.length, down.length]);
    assert.equal(line[kind === 'tunnel' ? 'tunnel' : 'upgrade'], true);
    assert.ok(line.duration_ms > 0);
  });

  test(`${kind}: the origin may close its half first`, async (t) => {
    const { call, socket } = await (await startScene(t, kind)).open();
    socket.end('goodbye');
    await call.until('the half-close', () => call.hasEof);
    assert.deepEqual([String(call.body), call.terminal], ['goodbye', undefined]);
    await call.upload(Buffer.from('last words'));
    assert.equal(String(await buffer(socket)), 'last words');
    assert.equal((await call.ended()).error, null);
  });

  test(`${kind}: a window holds the origin back`, async (t) => {
    const scene = await startScene(t, kind);
    const { call, socket } = await scene.open({ windowBytes: 10 });
    const bytes = randomBytes(24 << 20);
    socket.end(bytes);
    const metrics = async () => (await fetch(`${scene.server.httpUrl}/metrics`)).text();
    await waitUntil('a pause', async () => (await metrics()).includes('paused_transfers 1'));
    assert.ok(socket.writableLength > 0 && call.body.length <= 10);
    scene.client.caller.notify('http/request/credit', { requestId: call.requestId, bytes: 1 << 30 });
    await call.until('the half-close', () => call.hasEof);
    assert.ok(call.body.equals(bytes));
  });
}

test('a reset is a failure on the other side, in both directions', async (t) => {
  const scene = await startScene(t, 'tunnel');
  const lost = await scene.open();
  lost.socket.resetAndDestroy();
  assert.equal((await lost.call.ended()).errorKind, 'truncated');

  const cancelled = await scene.open();
  scene.client.caller.notify('http/request/cancel', { requestId: cancelled.call.requestId });
  await assert.rejects(buffer(cancelled.socket), { code: 'ECONNRESET' });
});

test('the handshake is the request, and bytes that come with the 101 are kept', async (t) => {
  const scene = await startScene(t, 'ws');
  const { call, handshake } = await scene.open({ answer: `HTTP/1.1 103 Hints\r\n\r\n${SWITCHING}first` });
  assert.deepEqual(handshake.split('\r\n'), [
    'GET /chat?a=1 HTTP/1.1',
    `Host: 127.0.0.1:${scene.port}`,
    ...['sec-websocket-key: k', 'Connection: Upgrade', 'Upgrade: websocket', '', ''],
  ]);
  await call.until('the first bytes', () => String(call.body) === 'first');
});

test('any other status is an ordinary response, whole or visibly cut', async (t) => {
  const scene = await startScene(t, 'ws');
  for (const [rest, closes, error] of [
    ['Content-Length: 2\r\n\r\nno', false, undefined],
    ['Transfer-Encoding: chunked\r\n\r\n1\r\nn\r\n1\r\no\r\n0\r\n\r\n', false, undefined],
    ['\r\nno', true, undefined],
    ['Content-Length: 3\r\n\r\nno', true, 'truncated'],
  ]) {
    const { call, socket, reply } = await scene.open({ answer: `HTTP/1.1 403 Not you\r\n${rest}` });
    if (closes) socket.end();
    assert.deepEqual([reply.status, reply.statusText], [403, 'Not you']);
    assert.deepEqual([(await call.ended()).errorKind, String(call.body)], [error, 'no']);
  }
});

test('each needs its key in the rule, and the door can ask about a tunnel', async (t) => {
  for (const kind of ['ws', 'tunnel']) {
    const { client, params, url, port } = await startScene(t, kind, { keys: '' });
    assert.equal((await client.start(params).reply).error.data.kind, 'denied');
    assert.deepEqual(await client.caller.call('http/route', { url }), { tunnel: false });
    assert.deepEqual((await client.caller.call('http/ports')).ports, [port]);
  }
  const { client, url } = await startScene(t, 'tunnel');
  assert.deepEqual(await client.caller.call('http/route', { url }), { tunnel: true });
});

test('both go through an upstream proxy', async (t) => {
  const asked = [];
  const proxy = http.createServer().on('connect', (request, socket) => {
    asked.push(request.url);
    const upstream = net.connect(request.url.split(':')[1], '127.0.0.1', () => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(upstream).pipe(socket);
    });
    for (const end of [socket, upstream]) end.on('error', () => {});
  });
  const top = `proxy = "${(await listen(t, proxy)).url}"`;
  for (const kind of ['ws', 'wss', 'tunnel']) {
    const scene = await startScene(t, kind, { top });
    const { call, socket } = await scene.open();
    socket.write('hello');
    await call.until('the greeting', () => String(call.body) === 'hello');
    assert.equal(asked.pop(), `127.0.0.1:${scene.port}`);
  }
});

test('an upload goes on after a TLS origin has stalled it', async (t) => {
  const { call, socket } = await (await startScene(t, 'wss')).open();
  const bytes = randomBytes(16 << 20);
  const sending = call.upload(bytes);
  const hasBlocked = () => unsentTo([socket.localPort, socket.remotePort]) > 1 << 20;
  await waitUntil('full sockets', () => hasBlocked() && call.credit === 0);
  const received = [];
  socket.on('data', (piece) => received.push(piece)).resume();
  await Promise.all([sending, withDeadline('the end', once(socket, 'end'))]);
  assert.ok(Buffer.concat(received).equals(bytes));
});

test('a reset that a write meets first is not taken for a half-close', async (t) => {
  const scene = await startScene(t, 'tunnel');
  const { call, socket } = await scene.open({ windowBytes: 1 });
  socket.write('ab');
  await call.until('a byte', () => call.body.length > 0);
  socket.resetAndDestroy();
  call.delta('more');
  await scene.client.caller.call('environment/status');
  scene.client.caller.notify('http/request/credit', { requestId: call.requestId, bytes: 100 });
  assert.deepEqual([(await call.ended()).errorKind, call.hasEof], ['truncated', false]);
});
