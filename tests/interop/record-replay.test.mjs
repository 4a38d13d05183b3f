// Real MCP clients hold a conversation that is recorded, and hold it again with the origin gone.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { ElicitRequestSchema, ElicitResultSchema } from '@modelcontextprotocol/sdk/types.js';
import validate from 'har-validator';

import { tempDir } from '../common/node/cleanup.mjs';
import { startCodex } from '../common/node/codex.mjs';
import { connectMcpClient } from '../common/node/mcp-client.mjs';
import { startMcpServer, textResult } from '../common/node/mcp-server.mjs';
import { connect } from '../common/node/rpc.mjs';
import { sourceDir, startBridge, startOrigin, startServer } from '../common/node/servers.mjs';

async function readValidHar(file) {
  const har = JSON.parse(fs.readFileSync(file, 'utf8'));
  await validate.har(structuredClone(har)).catch(({ errors }) => {
    assert.fail(JSON.stringify(errors));
  });
  return har.log.entries;
}

// Holds `converse(server)` live and then from the recording. Resolves with both outcomes.
async function recordAndReplay(t, origin, converse) {
  const file = path.join(tempDir(t), 'conversation.har');
  const run = async (flag) => {
    const server = await startServer(t, [flag, file]);
    const outcome = await converse(server);
    assert.equal((await server.stop()).status, 0, server.stderr);
    assert.doesNotMatch(server.stderr, /after waiting/);
    return outcome;
  };
  const live = await run('--record');
  await origin.stop();
  return { live, replayed: await run('--replay'), entries: await readValidHar(file) };
}

test('Codex holds the same conversation after the MCP server has stopped', async (t) => {
  let count = 0;
  const mcp = await startMcpServer(t, {
    addTools: (tools) => tools.registerTool('count', {}, () => textResult(String(++count))),
  });
  const text = 'plain, é, 漢 and 🙂 '.repeat(2000);
  const { live, replayed, entries } = await recordAndReplay(t, mcp, async (server) => {
    const codex = await startCodex(t, {
      environment: { url: server.url },
      mcp: { url: mcp.url, bearer_token_env_var: 'TOKEN' },
      env: { TOKEN: `token-for-${server.process.pid}` },
    });
    const outcome = [
      await codex.listTools(),
      await codex.callTool('echo', { text }),
      await codex.callTool('count'),
      await codex.callTool('count'),
    ];
    await codex.stop();
    return outcome;
  });
  assert.deepEqual(live, [['count', 'echo'], text, '1', '2']);
  assert.deepEqual(replayed, live);
  assert.match(mcp.requests.at(-1).headers.authorization, /token-for-/);
  assert.doesNotMatch(JSON.stringify(entries), /token-for-/);
});

test('through the bridge, a tool that asks a question waits for the answer', async (t) => {
  const question = {
    method: 'elicitation/create',
    params: {
      message: 'Your name?',
      requestedSchema: { type: 'object', properties: { name: { type: 'string' } } },
    },
  };
  const mcp = await startMcpServer(t, {
    addTools: (tools) =>
      tools.registerTool('greet', {}, async ({ sendRequest }) => {
        const { content } = await sendRequest(question, ElicitResultSchema);
        return textResult(`Hello, ${content.name}`);
      }),
  });
  const { live, replayed } = await recordAndReplay(t, mcp, async (server) => {
    const bridge = await startBridge(t, mcp.url, server.url);
    const events = [];
    const { client } = await connectMcpClient(bridge.url, { elicitation: {} });
    client.setRequestHandler(ElicitRequestSchema, async ({ params }) => {
      // A whole round trip, in which a result that did not wait would arrive.
      await client.ping();
      events.push(params.message);
      return { action: 'accept', content: { name: 'Ada' } };
    });
    events.push((await client.callTool({ name: 'greet' })).content[0].text);
    await client.close();
    await bridge.stop();
    return events;
  });
  assert.deepEqual(live, ['Your name?', 'Hello, Ada']);
  assert.deepEqual(replayed, live);
});

test('odd URLs, binary bodies and failures make valid HAR', async (t) => {
  const origin = await startOrigin(t, (request, response) => {
    if (request.url === '/reset') request.socket.destroy();
    else request.pipe(response);
  });
  const { live, replayed, entries } = await recordAndReplay(t, origin, async (server) => {
    const { fetch, socket } = await connect(t, server.url);
    const outcome = [];
    for (const target of ['/a|b/[c]^%zz?q={"é"}`\\&%', '/reset']) {
      outcome.push(await fetch({ method: 'POST', url: origin.url + target, bodyBase64: '/wAB' }));
    }
    socket.close();
    return outcome;
  });
  assert.deepEqual(live[0].body, Buffer.from([255, 0, 1]));
  assert.deepEqual(replayed, live);
  assert.equal(entries[1].response.status, 0);
});

test('the recording of format version 1 is valid HAR', async () => {
  const entries = await readValidHar(path.join(sourceDir, 'tests/fixtures/har/version-1.har'));
  assert.ok(entries.length > 0);
});
