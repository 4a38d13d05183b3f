// Other people's tools, pointed at `exec-server bridge`.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { test } from 'node:test';

import { CreateMessageRequestSchema } from '@modelcontextprotocol/sdk/types.js';

import { defer, tempDir } from '../common/node/cleanup.mjs';
import { startEverything } from '../common/node/everything.mjs';
import { commitFile, git, makeRepository } from '../common/node/git.mjs';
import { connectMcpClient } from '../common/node/mcp-client.mjs';
import { startScriptedServer } from '../common/node/scripted-server.mjs';
import { startBridge, startOrigin, startReference, startServer } from '../common/node/servers.mjs';
import { gate, waitUntil } from '../common/node/wait.mjs';

// For a scripted server, which fetches nothing.
const UNUSED_BASE = 'http://localhost/';

for (const [name, start] of [
  ['our server', startServer],
  ['the reference', (t) => startReference(t, ['--concurrent-requests', '16'])],
]) {
  test(`the MCP SDK talks to server-everything through ${name}`, async (t) => {
    const [everything, server] = await Promise.all([startEverything(t), start(t)]);
    const bridge = await startBridge(t, everything, server.url);
    const { client, transport } = await connectMcpClient(bridge.url, { sampling: {} });
    defer(t, () => client.close());
    const call = async (tool, args, options) =>
      (await client.callTool({ name: tool, arguments: args }, undefined, options)).content[0].text;

    assert.ok((await client.listTools()).tools.some((tool) => tool.name === 'echo'));
    assert.equal(await call('echo', { message: 'grüß dich' }), 'Echo: grüß dich');

    const steps = [];
    const onprogress = ({ progress }) => steps.push(progress);
    await call('trigger-long-running-operation', { duration: 1.5, steps: 3 }, { onprogress });
    // The SDK drops a notification that reaches it in the same read as the result.
    assert.deepEqual(steps, [1, 2, 3].slice(0, Math.max(steps.length, 1)));

    // The call cannot end until its own stream has delivered this request.
    client.setRequestHandler(CreateMessageRequestSchema, () => ({
      model: 'none',
      role: 'assistant',
      content: { type: 'text', text: 'answered in mid-call' },
    }));
    assert.match(await call('trigger-sampling-request', { prompt: '?' }), /answered in mid-call/);

    const headers = { 'mcp-session-id': transport.sessionId, accept: 'text/event-stream' };
    await transport.terminateSession();
    assert.match(await (await fetch(bridge.url, { headers })).text(), /No valid session ID/);
  });
}

test('git clones and pushes', async (t) => {
  const content = randomBytes(2 << 20);
  const repository = await makeRepository(t, 'data', content);
  const origin = await startOrigin(t, repository.serve);
  const bridge = await startBridge(t, `${origin.url}/repo`, (await startServer(t)).url);
  const clone = tempDir(t);
  await git(clone, 'clone', bridge.url, '.');
  assert.ok(fs.readFileSync(path.join(clone, 'data')).equals(content));

  // Above 1 MiB, git sends a pack in chunks.
  await commitFile(clone, 'more', randomBytes(2 << 20));
  await git(clone, 'push', 'origin', 'HEAD:refs/heads/pushed');
  assert.equal(
    await git(repository.folder, 'rev-parse', 'pushed'),
    await git(clone, 'rev-parse', 'HEAD'),
  );
});

test('a tool that hangs up does not cost the connection to the reference', async (t) => {
  const streams = [];
  const origin = await startOrigin(t, (_request, response) => {
    streams.push(response);
    response.write('open');
  });
  const bridge = await startBridge(t, origin.url, (await startReference(t)).url);
  const kept = await fetch(bridge.url);
  await (await fetch(bridge.url)).body.cancel();
  const later = await fetch(bridge.url);
  for (const stream of streams) stream.end(' and whole');
  assert.equal(await kept.text(), 'open and whole');
  assert.equal(await later.text(), 'open and whole');
});

test('without windows, a tool that stops reading is cut off at the limit', async (t) => {
  const server = await startScriptedServer(t, async ({ reply, delta }) => {
    reply();
    for (let seq = 1; seq <= 96; ++seq) await delta(seq, Buffer.alloc(1 << 20));
  });
  const bridge = await startBridge(t, UNUSED_BASE, server);
  const request = http.get(bridge.url);
  await once(request, 'response');
  await bridge.waitForStderr('more than 64MiB behind');
  request.destroy();
});

test('a body that is longer than its length does not become the next response', async (t) => {
  const headArrived = gate();
  const server = await startScriptedServer(t, async ({ reply, delta }) => {
    reply([{ name: 'content-length', value: '2' }]);
    await headArrived.opened;
    delta(1, 'okHTTP/1.1 200 OK\r\n\r\n', { done: true });
  });
  const response = await fetch((await startBridge(t, UNUSED_BASE, server)).url);
  headArrived.open();
  await assert.rejects(response.text());
});

test('once a server is shutting down, new requests take a new connection', async (t) => {
  const sockets = new Set();
  const server = await startScriptedServer(t, ({ socket, fail, reply, delta }) => {
    if (sockets.add(socket).size === 1) {
      fail({ kind: 'shutdown', sent: false, retryAfterMs: 1500 });
    } else {
      reply();
      delta(1, 'fresh', { done: true });
    }
  });
  const bridge = await startBridge(t, UNUSED_BASE, server);
  const { status, headers } = await fetch(bridge.url);
  assert.deepEqual(
    [status, headers.get('exec-server-error-kind'), headers.get('retry-after')],
    [502, 'shutdown', '2'],
  );
  assert.equal(await (await fetch(bridge.url)).text(), 'fresh');
  const [retired] = sockets;
  await waitUntil('the old connection to close', () => retired.readyState === retired.CLOSED);
});
