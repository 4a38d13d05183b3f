// Uploads through the door to a server without the extension `upload`, which takes whole bodies.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';

import { defer } from '../../common/node/cleanup.mjs';
import { transcribe } from '../../common/node/proxy.mjs';
import { startScriptedServer } from '../../common/node/scripted-server.mjs';
import { startBridge, startOrigin, startReference } from '../../common/node/servers.mjs';
import { waitUntil } from '../../common/node/wait.mjs';

const MiB = 1 << 20;
const answer = (peer) => [peer.reply(), peer.delta(1, 'ok', { done: true })];

function announce(t, bridge, framing) {
  const socket = net.connect(new URL(bridge.url).port, '127.0.0.1');
  defer(t, () => socket.destroy());
  socket.write(`PUT / HTTP/1.1\r\nhost: localhost\r\nexpect: 100-continue\r\n${framing}\r\n\r\n`);
  return Object.assign(transcribe(socket), { socket });
}

test('a body of unknown length reaches the origin through the reference', async (t) => {
  const origin = await startOrigin(t, async (request, response) => response.end(await buffer(request)));
  const bridge = await startBridge(t, origin.url, (await startReference(t)).url);
  const pieces = ['a', 'b', 'c'].map((letter) => Buffer.alloc(MiB, letter));
  const response = await fetch(bridge.url, {
    method: 'PUT',
    body: new Blob(pieces).stream(),
    duplex: 'half',
  });
  assert.ok(Buffer.from(await response.arrayBuffer()).equals(Buffer.concat(pieces)));
});

test('a body that cannot fit is 413, and disturbs nothing else', async (t) => {
  const peers = [];
  const bridge = await startBridge(
    t,
    'http://a.test',
    await startScriptedServer(t, (peer) => peers.push(peer)),
  );
  const other = fetch(bridge.url);
  await announce(t, bridge, `content-length: ${48 * MiB + 1}`).has('HTTP/1.1 413 ');
  const chunked = announce(t, bridge, 'transfer-encoding: chunked');
  chunked.socket.write(`${(49 * MiB).toString(16)}\r\n`);
  chunked.socket.write(Buffer.alloc(49 * MiB));
  await chunked.has('limit of 64MiB');
  assert.equal(peers.length, 1);
  answer(peers[0]);
  assert.equal(await (await other).text(), 'ok');
});

test('bodies share one budget, and their memory is given back', async (t) => {
  const bridge = await startBridge(t, 'http://a.test', await startScriptedServer(t, answer));
  const uploads = [];
  for (let count = 0; count < 6; ++count) {
    uploads.push(announce(t, bridge, `content-length: ${44 * MiB}`));
    await uploads.at(-1).has('100 Continue');
  }
  await uploads.pop().has('limit of 256MiB');
  for (const upload of uploads) {
    assert.doesNotMatch(upload.text, /502/);
    upload.socket.destroy();
  }
  const put = () => fetch(bridge.url, { method: 'PUT', body: Buffer.alloc(44 * MiB) });
  await waitUntil('the budget to be free', async () => (await put()).ok);

  const proc = (name) => fs.readFileSync(`/proc/${bridge.process.pid}/${name}`, 'utf8');
  // A sanitizer's allocator keeps what is freed.
  if (/__[at]san_init/.test(proc('exe'))) return;
  await waitUntil(
    'the memory to be given back',
    () => /RssAnon:\s+(\d+)/.exec(proc('status'))[1] < 16 * 1024,
  );
});
