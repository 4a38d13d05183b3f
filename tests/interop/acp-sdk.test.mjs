// The Agent Client Protocol's official HTTP client, carrying our methods over /acp.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';

import { createHttpStream } from '@agentclientprotocol/sdk/experimental/http-client';

import { startHeldOrigin, startServer } from '../common/node/servers.mjs';
import { withDeadline } from '../common/node/wait.mjs';

// An initialised stream. `traffic` lists the SDK's HTTP requests as "METHOD LANE STATUS".
async function openStream(t) {
  const server = await startServer(t);
  const traffic = [];
  const stream = createHttpStream(`${server.httpUrl}/acp`, {
    async fetch(url, init) {
      const response = await fetch(url, init);
      const lane = new Headers(init.headers).get('acp-session-id') ?? '-';
      traffic.push(`${init.method} ${lane} ${response.status}`);
      return response;
    },
  });
  const writer = stream.writable.getWriter();
  const reader = stream.readable.getReader();
  const send = (message) => writer.write({ jsonrpc: '2.0', ...message });
  const receive = async () => (await withDeadline('a message', reader.read())).value;

  await send({ id: 0, method: 'initialize', params: { clientName: 'acp-sdk' } });
  assert.ok((await receive()).result.extensions.includes('cancel'));
  await send({ method: 'initialized', params: {} });
  return { send, receive, close: () => writer.close(), traffic };
}

test('the SDK initialises, streams a body on a lane, and closes', async (t) => {
  const origin = await startHeldOrigin(t);
  const { send, receive, close, traffic } = await openStream(t);
  const params = { method: 'GET', url: origin.url, requestId: 'r', streamResponse: true };
  await send({ id: 1, method: 'http/request', params: { ...params, sessionId: 'lane' } });

  const response = await origin.response();
  response.writeHead(200).flushHeaders();
  const reply = await receive();
  assert.deepEqual([reply.id, reply.result.status], [1, 200]);
  for (const [index, piece] of ['one', 'two'].entries()) {
    response.write(piece);
    const delta = (await receive()).params;
    assert.deepEqual([delta.seq, atob(delta.deltaBase64)], [index + 1, piece]);
  }
  response.end();
  const last = (await receive()).params;
  assert.deepEqual([last.seq, last.done, last.error], [3, true, null]);

  await close();
  for (const request of ['GET - 200', 'GET lane 200', 'POST lane 202', 'DELETE - 202']) {
    assert.ok(traffic.includes(request), `${request} is not in ${traffic}`);
  }
});

test('the SDK cancels a call on a lane', async (t) => {
  const origin = await startHeldOrigin(t);
  const { send, receive, close } = await openStream(t);
  const params = { method: 'GET', url: origin.url, sessionId: 'lane' };
  await send({ id: 'call', method: 'http/request', params });
  const closed = once(await origin.response(), 'close');

  await send({ method: '$/cancel_request', params: { requestId: 'call' } });
  const { id, error } = await receive();
  assert.deepEqual([id, error.code], ['call', -32800]);
  await withDeadline('the origin to be closed', closed);
  await close();
});
