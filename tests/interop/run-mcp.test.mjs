// The examples of docs/mcp.md: the MCP SDK and the Codex CLI under `exec-server run`.
import assert from 'node:assert/strict';
import path from 'node:path';
import { json } from 'node:stream/consumers';

import { OFFLINE_SETTINGS, toml } from '../common/node/codex.mjs';
import { MCP_TOKEN, example, startMcpExample, tryAsWritten } from '../common/node/manual-scene.mjs';
import { testAsEach } from '../common/node/run-scene.mjs';
import { codexBinary, sourceDir } from '../common/node/servers.mjs';

const policy = example('mcp.md', 'mcp_tools');

testAsEach('the SDK sees and calls only the allowed tools, live and in replay', async (t, caller) => {
  const mcp = await startMcpExample(t);
  caller.write('policy.toml', policy);
  caller.write('client.mjs', example('mcp.md', 'new Client'));
  caller.mount(path.join(sourceDir, 'tests/node_modules'), 'node_modules');
  // Node 18 lacks the global `crypto` that the SDK expects.
  const env = { MCP_TOKEN, NODE_OPTIONS: globalThis.crypto ? '' : '--experimental-global-webcrypto' };

  const { stdout, stderr } = await tryAsWritten(caller, example('mcp.md', 'policy.toml -- node'), { env });
  assert.match(stderr, /was denied:\n {2}an MCP call to https:\/\/mcp\.example\/mcp,/);
  assert.match(stdout, /^get_issue search\nget_issue was called\nMCP error .*get_secret.*policy\.toml:5.*\n$/s);
  assert.deepEqual(mcp.calls(), ['get_issue']);

  const [record, replay] = example('mcp.md', '--record').split('\n');
  await tryAsWritten(caller, record, { env });
  await mcp.stop();
  assert.equal((await tryAsWritten(caller, replay, { env })).stdout, stdout);
  assert.ok(!caller.read('session.har').includes(MCP_TOKEN));
});

// A model that gives each of `items` in turn. `requests` has what Codex sent it.
function scriptedModel(items) {
  const requests = [];
  async function serve(request, response) {
    if (request.method !== 'POST') return response.writeHead(404).end();
    const item = items[requests.push(await json(request)) - 1];
    const events = [
      { type: 'response.created', response: { id: 'response' } },
      { type: 'response.output_item.done', item },
      { type: 'response.completed', response: { id: 'response' } },
    ];
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    return response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(''));
  }
  return { requests, serve };
}

testAsEach('Codex takes a turn with the allowed tools, and its own sandbox nests in ours', async (t, caller) => {
  const call = (name, args, more) => ({
    type: 'function_call',
    call_id: name,
    name,
    arguments: JSON.stringify(args),
    ...more,
  });
  const model = scriptedModel([
    call('search', {}, { namespace: 'mcp__tools' }),
    call('exec_command', { cmd: 'echo "token: $MCP_TOKEN."; touch written 2>&1; echo "$((6 * 7))"', login: false }),
    { type: 'message', role: 'assistant', content: [{ type: 'output_text', text: 'Found them.' }] },
  ]);
  const mcp = await startMcpExample(t, model.serve);
  caller.write('policy.toml', policy);
  caller.write(
    '~/.codex/config.toml',
    toml({ ...OFFLINE_SETTINGS, 'model_providers.none.base_url': 'https://api.example/v1' }) +
      toml({ sandbox_mode: 'read-only' }) +
      example('mcp.md', '[mcp_servers'),
  );
  await caller.runPlain(['git', 'init']);

  const PATH = `${path.dirname(codexBinary())}:${caller.options().env.PATH}`;
  const { stdout } = await tryAsWritten(caller, example('mcp.md', 'codex exec'), { env: { MCP_TOKEN, PATH } });
  assert.equal(stdout, 'Found them.\n');
  const offered = model.requests.at(-1).tools.find(({ name }) => name === 'mcp__tools').tools;
  assert.deepEqual(offered.map(({ name }) => name).sort(), ['get_issue', 'search']);
  assert.deepEqual(mcp.calls(), ['search']);

  const [search, shell] = model.requests
    .at(-1)
    .input.filter(({ type }) => type === 'function_call_output')
    .map(({ output }) => JSON.stringify(output));
  assert.match(search, /search was called/);
  assert.match(shell, /Read-only file system\\n42/);
  assert.ok(!JSON.stringify(model.requests).includes(MCP_TOKEN));
});
