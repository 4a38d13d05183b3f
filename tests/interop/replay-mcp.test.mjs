// Sessions of the real MCP SDKs are recorded once, and replayed with other ids and in another order.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import zlib from 'node:zlib';

import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema, ElicitResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';

import { isStandingStream, startMcpServer, textResult } from '../common/node/mcp-server.mjs';
import { harPath, readLog, startTape, withTape } from '../common/node/recording.mjs';
import { startBridge, startOrigin } from '../common/node/servers.mjs';
import { gate, waitUntil } from '../common/node/wait.mjs';

const QUESTION = {
  message: 'Your name?',
  requestedSchema: { type: 'object', properties: { name: { type: 'string' } } },
};
const firstText = ({ content }) => content[0].text;

// `pair` ends only once two calls of it are under way. `count` counts within its session.
function addTools(mcp) {
  let count = 0;
  let waiting = 0;
  const both = gate();
  mcp.registerTool('count', {}, () => textResult(String(++count)));
  mcp.registerTool(
    'pair',
    { inputSchema: { name: z.string() } },
    async ({ name }, { _meta, sendNotification }) => {
      if (++waiting === 2) both.open();
      await both.opened;
      const params = { progressToken: _meta.progressToken, progress: 1, message: name };
      await sendNotification({ method: 'notifications/progress', params });
      return textResult(name);
    },
  );
  mcp.registerTool('greet', {}, async ({ sendRequest }) => {
    const { content } = await sendRequest(
      { method: 'elicitation/create', params: QUESTION },
      ElicitResultSchema,
    );
    return textResult(`Hello, ${content.name}`);
  });
  // This one asks on the standing stream.
  mcp.registerTool('ask', {}, async () =>
    textResult((await mcp.server.elicitInput(QUESTION)).content.name),
  );
}

// Runs `use(url)` against a bridge to `origin`, under these server flags.
const bridged = (t, origin, flags, use) =>
  withTape(t, flags, async (_ask, { server }) => {
    const bridge = await startBridge(t, origin, server.url);
    const outcome = await use(new URL(bridge.url));
    await bridge.stop();
    return outcome;
  });

// A client of the SDK whose ids start at `firstId`, once its standing stream is open.
async function connectClient(url, { name = 'interop', firstId = 0 } = {}) {
  const client = new Client({ name, version: '1.0.0' }, { capabilities: { elicitation: {} } });
  const heard = [];
  const listening = gate();
  client._requestMessageId = firstId;
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
    heard.push(params.message);
    return { action: 'accept', content: { name: 'Ada' } };
  });
  const watched = (target, init) =>
    fetch(target, init).finally(() => init.method === 'GET' && listening.open());
  await client.connect(new StreamableHTTPClientTransport(url, { fetch: watched }));
  await listening.opened;
  const call = async (tool, args) => {
    const onprogress = ({ message }) => heard.push(`${args.name} hears ${message}`);
    return firstText(
      await client.callTool({ name: tool, arguments: args }, undefined, { onprogress }),
    );
  };
  return { client, call, heard };
}

for (const flags of [[], ['--record-stable']]) {
  test(`progress, questions and parallel calls replay with other ids, one by one ${flags}`, async (t) => {
    const mcp = await startMcpServer(t, { addTools });
    const file = harPath(t);
    await bridged(t, mcp.url, ['--record', file, ...flags], async (url) => {
      const { client, call } = await connectClient(url);
      await Promise.all([
        call('ask'),
        call('greet'),
        call('pair', { name: 'a' }),
        call('pair', { name: 'b' }),
      ]);
      await client.close();
    });
    await mcp.stop();
    await readLog(file);
    await bridged(t, mcp.url, ['--replay', file, '--fail-on-unused'], async (url) => {
      const { client, call, heard } = await connectClient(url, { firstId: 98 });
      assert.equal(await call('ask'), 'Ada');
      assert.deepEqual(heard.splice(0), ['Your name?']);
      assert.equal(await call('pair', { name: 'b' }), 'b');
      assert.equal(await call('greet'), 'Hello, Ada');
      assert.equal(await call('pair', { name: 'a' }), 'a');
      assert.deepEqual(heard, ['b hears b', 'Your name?', 'a hears a']);
      await client.close();
    });
  });
}

test('two sessions are kept apart, and a second recording leaves the file as it was', async (t) => {
  const mcp = await startMcpServer(t, { addTools, jsonResponses: true });
  const file = harPath(t);
  const converse = (names) => async (url) => {
    const sessions = {};
    const counts = { one: [], two: [] };
    for (const name of names) {
      sessions[name] ??= await connectClient(url, { name });
      counts[name].push(await sessions[name].call('count'));
    }
    for (const { client } of Object.values(sessions)) await client.close();
    return counts;
  };
  const record = ['--record', file, '--record-stable', '--record-overwrite'];
  const live = await bridged(t, mcp.url, record, converse(['one', 'one', 'two', 'one', 'two']));
  const read = () => fs.readFileSync(file, 'utf8').replace(/127\.0\.0\.1:\d+/g, '');
  const first = read();
  await bridged(t, mcp.url, record, converse(['two', 'one', 'two', 'one', 'one']));
  assert.equal(read(), first);
  await mcp.stop();
  assert.deepEqual(live, { one: ['1', '2', '3'], two: ['1', '2'] });
  assert.deepEqual(
    await bridged(t, mcp.url, ['--replay', file], converse(['two', 'two', 'one', 'one', 'one'])),
    live,
  );
});

test('adding to a recording opens a live session, or says why it cannot', async (t) => {
  let isDown = false;
  const intercept = (_message, _request, response) => isDown && response.writeHead(404).end();
  const mcp = await startMcpServer(t, { intercept });
  const file = harPath(t);
  const add = ['--replay', file, '--record', file];
  const echo = (texts) => async (url) => {
    const { client, call } = await connectClient(url);
    try {
      return await Promise.all(texts.map((text) => call('echo', { text })));
    } finally {
      await client.close();
    }
  };
  await bridged(t, mcp.url, add, echo(['a']));
  const stale = mcp.requests.find(isStandingStream).headers['mcp-session-id'];
  mcp.requests.length = 0;
  assert.deepEqual(await bridged(t, mcp.url, add, echo(['a', 'b', 'c'])), ['a', 'b', 'c']);
  assert.deepEqual(
    mcp.requests.map(({ message }) => message.method),
    ['initialize', 'notifications/initialized', 'tools/call', 'tools/call'],
  );
  assert.ok(mcp.requests.every(({ headers }) => headers['mcp-session-id'] !== stale));

  isDown = true;
  const before = fs.readFileSync(file, 'utf8');
  const { server, finish } = await startTape(t, add);
  const bridge = await startBridge(t, mcp.url, server.url);
  await assert.rejects(
    echo(['d'])(new URL(bridge.url)),
    /its MCP session is a recorded one.*status 404/,
  );
  await bridge.stop();
  assert.notEqual(await finish(), 0);
  assert.equal(fs.readFileSync(file, 'utf8'), before);
  assert.deepEqual(await bridged(t, mcp.url, ['--replay', file], echo(['c', 'a', 'b'])), [
    'c',
    'a',
    'b',
  ]);
});

test("a live session's question gets its answer, though a recorded one had the same id", async (t) => {
  const mcp = await startMcpServer(t, { addTools });
  const file = harPath(t);
  const add = ['--replay', file, '--record', file];
  for (const [flags, run] of [
    [add, 1],
    [add, 2],
    [['--replay', file], 2],
    [['--replay', file], 1],
  ]) {
    await bridged(t, mcp.url, flags, async (url) => {
      const { client, call } = await connectClient(url);
      assert.equal(await call('greet', { run }), 'Hello, Ada');
      await client.close();
    });
  }
});

test('a batch of revision 2025-03-26 gets the ids of its caller, and no other byte changes', async (t) => {
  const reply = (a, b) =>
    `[ {"result":{"id":1}, "jsonrpc":"2.0","id" : ${b}},\n{"jsonrpc":"2.0","id":${a},"result":1.50} ]`;
  const { url } = await startOrigin(t, (request, response) => {
    if (request.url !== '/gzip') return response.end(reply(1, 2));
    response.writeHead(200, { 'content-encoding': 'gzip' }).end(zlib.gzipSync(reply(1, 2)));
  });
  const batch = (...ids) =>
    JSON.stringify(ids.map((id, i) => ({ jsonrpc: '2.0', id, method: `m${i}` })));
  const file = harPath(t);
  await withTape(t, ['--record', file], async (ask) => {
    for (const path of ['/', '/gzip'])
      await ask(url + path, { body: batch(1, 2), decompress: false });
  });
  await withTape(t, ['--replay', file], async (ask) => {
    const { text, header } = await ask(url, { body: batch('a "long" one', 1) });
    assert.equal(text, reply('"a \\"long\\" one"', 1));
    assert.equal(header('content-length'), String(text.length));
    assert.equal((await ask(`${url}/gzip`, { body: batch(2, 1) })).text, reply(2, 1));
  });
});

const skip = parseInt(process.versions.node) < 20 && 'version 2 of the SDK needs Node 20';
test(
  'revision 2026-07-28 replays its subscription, progress and repeated call',
  { skip },
  async (t) => {
    const sdk = {
      ...(await import('@modelcontextprotocol/server')),
      ...(await import('@modelcontextprotocol/client')),
    };
    const handler = sdk.createMcpHandler(() => {
      const mcp = new sdk.McpServer(
        { name: 'tools', version: '1' },
        { capabilities: { tools: { listChanged: true } } },
      );
      mcp.registerTool('change', {}, async ({ mcpReq }) => {
        await mcpReq.notify({
          method: 'notifications/progress',
          params: { progressToken: mcpReq._meta.progressToken, progress: 1 },
        });
        handler.notify.toolsChanged();
        return textResult('changed');
      });
      mcp.registerTool('greet', {}, ({ mcpReq }) => {
        const answer = sdk.acceptedContent(mcpReq.inputResponses, 'who');
        return answer
          ? textResult(answer.name)
          : sdk.inputRequired({ inputRequests: { who: sdk.inputRequired.elicit(QUESTION) } });
      });
      return mcp;
    });
    t.after(() => handler.close());
    const origin = await startOrigin(t, async (request, response) => {
      const { method, headers } = request;
      const answer = await handler.fetch(
        new Request(origin.url, { method, headers, body: request, duplex: 'half' }),
      );
      response.writeHead(answer.status, Object.fromEntries(answer.headers));
      for await (const piece of answer.body ?? []) response.write(piece);
      response.end();
    });
    const converse = (tools, firstId) => async (url) => {
      const client = new sdk.Client(
        { name: 'interop', version: '1' },
        { capabilities: { elicitation: {} }, versionNegotiation: { mode: { pin: '2026-07-28' } } },
      );
      const heard = [];
      client.setRequestHandler('elicitation/create', () => ({
        action: 'accept',
        content: { name: 'Ada' },
      }));
      client.setNotificationHandler('notifications/tools/list_changed', ({ params }) =>
        heard.push(params._meta['io.modelcontextprotocol/subscriptionId']),
      );
      await client.connect(new sdk.StreamableHTTPClientTransport(url));
      client._nextListenId = client._requestMessageId = firstId;
      await client.listen({ toolsListChanged: true });
      for (const name of tools) {
        heard.push(
          firstText(await client.callTool({ name }, { onprogress: () => heard.push('progress') })),
        );
        if (name === 'change')
          await waitUntil('the notification', () => heard.includes(`listen:${firstId}`));
      }
      await client.close();
      return [...new Set(heard)].sort();
    };
    const file = harPath(t);
    const live = await bridged(t, origin.url, ['--record', file], converse(['greet', 'change'], 0));
    assert.deepEqual(live, ['Ada', 'changed', 'listen:0', 'progress']);
    await origin.stop();
    const replayed = await bridged(
      t,
      origin.url,
      ['--replay', file],
      converse(['change', 'greet'], 40),
    );
    assert.deepEqual(replayed, ['Ada', 'changed', 'listen:40', 'progress']);
  },
);

for (const flags of [[], ['--record-stable']]) {
  test(`a client may pause, and cancel a call before it ends its session ${flags}`, async (t) => {
    const addSlowTools = (mcp) => {
      addTools(mcp);
      mcp.registerTool('never', {}, async ({ _meta, sendNotification }) => {
        await sendNotification({ method: 'notifications/progress', params: { progressToken: _meta.progressToken, progress: 1 } });
        await gate().opened;
      });
    };
    const mcp = await startMcpServer(t, { addTools: addSlowTools });
    const file = harPath(t);
    const converse = (pause) => async (url) => {
      const { client, call } = await connectClient(url);
      const errors = [];
      client.onerror = (error) => errors.push(error.message);
      assert.equal(await call('count'), '1');
      await sleep(pause);
      assert.equal(await call('ask'), 'Ada');
      const cancel = new AbortController();
      await assert.rejects(client.callTool({ name: 'never' }, undefined, { signal: cancel.signal, onprogress: () => cancel.abort() }));
      await sleep(pause / 4); // the SDK would open a stream that had ended again after 1 s
      assert.equal(await call('count'), '2');
      assert.deepEqual(errors, []);
      await client.transport.terminateSession();
      await client.close();
    };
    await bridged(t, mcp.url, ['--record', file, ...flags], converse(0));
    await mcp.stop();
    await bridged(t, mcp.url, ['--replay', file, '--fail-on-unused'], converse(6000));
  });
}
