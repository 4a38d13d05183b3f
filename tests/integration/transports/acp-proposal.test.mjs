// Where /acp meets ACP's proposal and its SDK, and where docs/transports.md says that it differs.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';

import { createHttpStream } from '@agentclientprotocol/sdk/experimental/http-client';
import { createWebSocketStream } from '@agentclientprotocol/sdk/experimental/ws-client';
import { WebSocket } from 'ws';

import { defer } from '../../common/node/cleanup.mjs';
import { startOrigin, startServer } from '../../common/node/servers.mjs';
import { withDeadline } from '../../common/node/wait.mjs';

const MiB = 1024 * 1024;
const INITIALIZE = { jsonrpc: '2.0', id: 0, method: 'initialize', params: { clientName: 'acp' } };

const post = (url, message, headers = {}) =>
  fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify(message),
  });

async function initializeOverWebSocket(t, url, isBinary = false) {
  const socket = new WebSocket(url);
  defer(t, () => socket.terminate());
  const [[upgrade]] = await Promise.all([once(socket, 'upgrade'), once(socket, 'open')]);
  socket.send(JSON.stringify(INITIALIZE), { binary: isBinary });
  const [reply] = await withDeadline('a reply', once(socket, 'message'));
  return { id: upgrade.headers['acp-connection-id'], result: JSON.parse(reply).result };
}

// Makes one call through a stream of the SDK, and resolves with the reply.
async function callThrough(t, stream, params) {
  const [writer, reader] = [stream.writable.getWriter(), stream.readable.getReader()];
  defer(t, () => writer.close().catch(() => {}));
  await writer.write(INITIALIZE);
  await withDeadline('a reply', reader.read());
  await writer.write({ jsonrpc: '2.0', method: 'initialized' });
  await writer.write({ jsonrpc: '2.0', id: 1, method: 'http/request', params });
  return (await withDeadline('a reply', reader.read())).value;
}

test('initialize gives the connection id in its result too, and the limit of a POST', async (t) => {
  const server = await startServer(t);
  const response = await post(`${server.httpUrl}/acp`, INITIALIZE);
  const { result } = await response.json();
  assert.match(result.connectionId, /^[\da-f-]{36}$/);
  assert.equal(result.connectionId, response.headers.get('acp-connection-id'));
  assert.equal(result.limits.maxMessageSize, 16 * MiB);
});

test('a WebSocket at /acp gets an id of its own, and one at / gets none', async (t) => {
  const server = await startServer(t);
  const first = await initializeOverWebSocket(t, `${server.url}/acp`);
  const second = await initializeOverWebSocket(t, `${server.url}/acp`, true);
  assert.match(first.id, /^[\da-f-]{36}$/);
  assert.notEqual(first.id, second.id);
  for (const { id, result } of [first, second]) assert.equal(result.connectionId, id);
  assert.equal(first.result.limits.maxMessageSize, 64 * MiB);

  const status = { id: 1, method: 'environment/status' };
  const refusal = await post(`${server.httpUrl}/acp`, status, { 'acp-connection-id': first.id });
  assert.equal(refusal.status, 404);

  const plain = await initializeOverWebSocket(t, server.url);
  assert.deepEqual([plain.id, plain.result.connectionId], [undefined, undefined]);
});

test("the SDK's WebSocket client makes a call", async (t) => {
  const server = await startServer(t);
  const origin = await startOrigin(t, (_request, response) => response.end('hello'));
  const stream = createWebSocketStream(`${server.url}/acp`, { WebSocket });
  const { result } = await callThrough(t, stream, { method: 'GET', url: origin.url });
  assert.equal(atob(result.bodyBase64), 'hello');
});

test('a web page may send Acp-Protocol-Version', async (t) => {
  const server = await startServer(t, ['--allow-origin', 'https://app.example']);
  const headers = { origin: 'https://app.example' };
  const response = await fetch(`${server.httpUrl}/acp`, { method: 'OPTIONS', headers });
  assert.match(response.headers.get('access-control-allow-headers'), /Acp-Protocol-Version/);
});

test("a reply over the SDK's 32 MiB needs either setting that the manual gives", async (t) => {
  const origin = await startOrigin(t, (_request, response) => response.end(Buffer.alloc(25 * MiB)));
  const call = async (flags, options) => {
    const server = await startServer(t, flags);
    const stream = createHttpStream(`${server.httpUrl}/acp`, options);
    return callThrough(t, stream, { method: 'GET', url: origin.url });
  };
  await assert.rejects(call([], {}), { name: 'MessageTooLargeError' });
  const { result } = await call([], { maxMessageBytes: 64 * MiB });
  assert.equal(Buffer.byteLength(result.bodyBase64, 'base64'), 25 * MiB);
  const { error } = await call(['--max-response-size', '23MiB'], {});
  assert.equal(error.data.kind, 'too_large');
});
