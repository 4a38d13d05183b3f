// MCP's old transport, and what the audit log and the metrics say of calls.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';

import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { SSEClientTransport } from '@modelcontextprotocol/sdk/client/sse.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';

import { defer } from '../common/node/cleanup.mjs';
import { connectMcpClient } from '../common/node/mcp-client.mjs';
import { startMcpServer, textResult } from '../common/node/mcp-server.mjs';
import { ALLOW_LOOPBACK, metricsOf, startWithPolicy } from '../common/node/policy.mjs';
import { run } from '../common/node/process.mjs';
import { sourceDir, startBridge, startOrigin } from '../common/node/servers.mjs';
import { gate, waitUntil } from '../common/node/wait.mjs';

const ONLY_READING = '[[allow]]\nhosts = "127.0.0.1:*"\npaths = "/sse"\nmcp_tools = "read"\n';
const POLICIES = {
  'a deny rule': `${ALLOW_LOOPBACK}[[deny]]\nhosts = "127.0.0.1"\npaths = "/sse"\nmcp_tools = "erase"`,
  'an allow rule': ONLY_READING,
  'an allow rule beside one for the endpoint': `${ONLY_READING}${ALLOW_LOOPBACK}paths = "/messages"`,
};

for (const [name, policy] of Object.entries(POLICIES)) {
  test(`on the old transport, ${name} covers the endpoint, and refuses on the stream`, async (t) => {
    const called = [];
    let transport;
    const origin = await startOrigin(t, (request, response) => {
      if (request.method === 'POST') return transport.handlePostMessage(request, response);
      const mcp = new McpServer({ name: 'old', version: '1' });
      for (const tool of ['read', 'erase']) mcp.registerTool(tool, {}, () => textResult(`${called.push(tool)}`));
      return mcp.connect((transport = new SSEServerTransport('/messages', response)));
    });
    const scene = await startWithPolicy(t, policy, { args: ['--threads', '2'] });
    const bridge = await startBridge(t, origin.url, scene.server.url);
    const client = new Client({ name: 'agent', version: '1' });
    defer(t, () => client.close());
    await client.connect(new SSEClientTransport(new URL(`${bridge.url}/sse`)));
    assert.deepEqual((await client.listTools()).tools.map((tool) => tool.name), ['read']);
    await assert.rejects(client.callTool({ name: 'erase' }), /MCP tool `erase` .* is denied/);
    await client.callTool({ name: 'read' });

    const bodyBase64 = btoa('{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"erase"}}');
    for (const respelt of ['/messages/?', '/messages?a=1&', '/MESSAGES?']) {
      const url = `${origin.url}${respelt}sessionId=${transport.sessionId}`;
      assert.match(await scene.fetch(url, { method: 'POST', bodyBase64 }).then(({ body, error }) => `${body ?? error.message}`), /denied/);
    }
    assert.deepEqual(called, ['read']);
  });
}

const RULE = '[[allow]]\nname = "tools"\nhosts = "127.0.0.1:*"\nmcp_tools = "*"\n';
const isCall = (line) => line.mcp_method === 'tools/call';

for (const jsonResponses of [false, true]) {
  test(`each call has its outcome, with ${jsonResponses ? 'JSON' : 'streamed'} replies`, async (t) => {
    const begun = gate();
    const mcp = await startMcpServer(t, {
      jsonResponses,
      addTools(server) {
        server.registerTool('fail', {}, () => ({ ...textResult('no'), isError: true }));
        server.registerTool('hang', {}, () => new Promise(begun.open));
      },
    });
    const scene = await startWithPolicy(t, RULE);
    const { client } = await connectMcpClient(`${(await startBridge(t, new URL(mcp.url).origin, scene.server.url)).url}/mcp`);
    await client.callTool({ name: 'echo', arguments: { text: '"error" "isError":true' } });
    await client.callTool({ name: 'fail' });
    await assert.rejects(client.getPrompt({ name: 'none' }));
    client.callTool({ name: 'hang' }).catch(() => {});
    await begun.opened;
    await client.close();
    const lines = (await scene.audit((line) => line.mcp_tool === 'hang')).filter((line) => line.mcp_outcome);
    assert.deepEqual(lines.map((line) => `${line.mcp_tool ?? line.mcp_method} ${line.mcp_outcome}`).sort(), [
      'echo ok', 'fail tool_error', 'hang cancelled', 'initialize ok', 'prompts/get rpc_error',
    ]);
    const counts = await waitUntil('the metric', async () => (await metricsOf(scene.server)).match(/^exec_server_mcp_calls.*cancelled.*\n(.*\n){3}/m));
    assert.match(counts[0], /\{rule="tools",outcome="ok"\} 2\n/);
  });
}

test('a line has the trace id of a valid traceparent, and nothing of another', async (t) => {
  const origin = await startOrigin(t, (_request, response) => response.end());
  const scene = await startWithPolicy(t, ALLOW_LOOPBACK);
  const id = '4bf92f3577b34da6a3ce929d0e0e4736';
  for (const [path, value] of [['/a', `00-${id}-00f067aa0ba902b7-01`], ['/b', 'a secret']])
    await scene.fetch(origin.url + path, { headers: [{ name: 'traceparent', value }] });
  assert.deepEqual((await scene.audit(({ url }) => url.endsWith('/b'))).map((line) => line.trace_id), [id, undefined]);
});

const python = `${sourceDir}/build-python/bin/python`;
const skip = !fs.existsSync(python) && 'the Python SDKs are not installed, as scripts/lint would';

test("Python's client hangs up after each reply, which is no error", { skip }, async (t) => {
  // The stream never ends by itself, so the client always leaves first.
  const intercept = (message, _request, response) => {
    if (message?.method === 'tools/call') response.end = () => response;
  };
  const mcp = await startMcpServer(t, { intercept });
  const scene = await startWithPolicy(t, RULE);
  const bridge = await startBridge(t, new URL(mcp.url).origin, scene.server.url);
  const { status, stderr } = await run([python, '-c', `
import asyncio
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
async def main():
    async with streamable_http_client("${bridge.url}/mcp") as (read, write, _), ClientSession(read, write) as session:
        await session.initialize()
        for _ in range(28):
            await session.call_tool("echo", {"text": "a"})
asyncio.run(main())`]);
  assert.equal(status, 0, stderr);
  const lines = await scene.audit((_line, _index, all) => all.filter(isCall).length === 28);
  assert.deepEqual(lines.filter(isCall).map((line) => [line.mcp_outcome, line.error_kind]), Array(28).fill(['ok', null]));
});
