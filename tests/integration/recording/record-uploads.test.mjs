// Streamed uploads, upgrades, tunnels and odd heads, through a recording.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import fs from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';

import { connectForCalls } from '../../common/node/calls.mjs';
import { harPath, readLog, startTape, withTape, writeHar } from '../../common/node/recording.mjs';
import { listen, startOrigin } from '../../common/node/servers.mjs';

const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');
const startDigester = (t) =>
  startOrigin(t, async (request, response) => response.end(digest(await buffer(request))));

// Resolves with the response's text, or with the error.
async function upload(t, server, url, bytes) {
  const { start, socket } = await connectForCalls(t, server.url);
  const call = start({ method: 'PUT', url });
  await call.upload(bytes);
  const { error } = await call.reply;
  if (!error) await call.ended();
  socket.close();
  return error ?? call.body.toString();
}

test('a streamed upload is recorded, and matches as a whole body does', async (t) => {
  const { url } = await startDigester(t);
  const file = harPath(t);
  // The same in each run, since random bytes now and then spell the name of a credential.
  const noise = createHash('shake128', { outputLength: 3 << 20 }).digest();
  const [large, small] = [noise, Buffer.from('{"a":1,"b":2}')];
  await withTape(t, ['--record', file], async (ask, { server }) => {
    assert.equal(await upload(t, server, url, large), digest(large));
    await ask(url, { method: 'PUT', body: small });
  });
  const { ask, server } = await startTape(t, ['--replay', file, '--replay-repeat']);
  assert.equal(await upload(t, server, url, Buffer.from('{"b":2,"a":1}')), digest(small));
  assert.equal(await upload(t, server, url, large), digest(large));
  assert.equal((await ask(url, { method: 'PUT', body: large })).text, digest(large));
  assert.match((await upload(t, server, url, large.subarray(1))).message, /the body differs/);
});

test('an upload that no stub answers is fetched whole', async (t) => {
  const { url } = await startDigester(t);
  const file = writeHar(t, [{ request: { method: 'GET', url }, response: { status: 503 } }]);
  const bytes = randomBytes(2 << 20);
  await withTape(t, ['--replay', file, '--replay-miss', 'fetch'], async (_ask, { server }) => {
    assert.equal(await upload(t, server, url, bytes), digest(bytes));
  });
});

test('an upload that was answered early matches any body', async (t) => {
  const { url } = await startOrigin(t, (_request, response) =>
    response.writeHead(413, { connection: 'close' }).end('no'),
  );
  const file = harPath(t);
  await withTape(t, ['--record', file], async (_ask, { server }) => {
    const { start, socket } = await connectForCalls(t, server.url);
    const call = start({ method: 'PUT', url });
    call.delta('the start');
    await call.ended();
    socket.close();
  });
  const reply = await withTape(t, ['--replay', file], (ask) =>
    ask(url, { method: 'PUT', body: 'the start, and more' }),
  );
  assert.equal(reply.status, 413);
});

test('an upgrade that is no WebSocket, and a tunnel, are marked as not recorded', async (t) => {
  const origin = http.createServer().on('upgrade', (_request, socket) => {
    socket.end(
      'HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n\r\nraw',
    );
    socket.resume();
  });
  const { url } = await listen(t, origin);
  const { port } = await listen(
    t,
    net.createServer((socket) => socket.end('raw').resume()),
  );
  const policy = `${harPath(t)}.toml`;
  fs.writeFileSync(
    policy,
    `[[allow]]\nhosts = '${new URL(url).host}'\nupgrade = true\n[[allow]]\nhosts = '127.0.0.1:${port}'\ntunnel = true\n`,
  );
  const open = async (_ask, { server }) => {
    const { start, socket } = await connectForCalls(t, server.url);
    const outcomes = [];
    for (const params of [
      { method: 'GET', url, upgrade: 'websocket' },
      { method: 'CONNECT', url: `https://127.0.0.1:${port}`, tunnel: true },
    ]) {
      const call = start(params);
      const { error } = await call.reply;
      if (!error) {
        call.delta('', { done: true });
        await call.ended();
      }
      outcomes.push(error?.message.replace(/.*was not recorded: /, '') ?? call.body.toString());
    }
    socket.close();
    return outcomes;
  };
  const file = harPath(t);
  const flags = ['--policy', policy, '--replay', file];
  assert.deepEqual(await withTape(t, [...flags, '--record', file], open), ['raw', 'raw']);
  assert.deepEqual(await withTape(t, [...flags, '--record', file], open), ['raw', 'raw']);
  assert.equal((await readLog(file)).entries.length, 2);
  const offline = await startTape(t, flags);
  assert.deepEqual(await open(offline.ask, offline), ['a frame is compressed, or uses another extension', 'it is a tunnel']);
});

test('the reason phrase and the bytes of headers come back as they were', async (t) => {
  const head =
    'HTTP/1.1 418 Th\xe9i\xe8re\r\nx-a: a\x02b\r\nx-b: caf\xe9\r\nx-c: caf\xc3\xa9\x01\r\ncontent-length: 0\r\n\r\n';
  const { url } = await listen(
    t,
    net.createServer((socket) => socket.once('data', () => socket.end(head, 'latin1'))),
  );
  const file = harPath(t);
  const get = (_ask, { caller }) => caller.call('http/request', { method: 'GET', url });
  const live = await withTape(t, ['--record', file], get);
  assert.deepEqual([live.statusText, live.statusTextLatin1], ['Théière', true]);
  assert.deepEqual(await withTape(t, ['--replay', file], get), live);
  assert.equal((await readLog(file))._formatVersion, 3);
});
