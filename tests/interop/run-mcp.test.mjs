// The examples of docs/mcp.md: the MCP SDK and the Codex CLI under `exec-server run`.
import assert from 'node:assert/strict';
import path from 'node:path';

import { call, installCodex, say, scriptedModel } from '../common/node/codex-scene.mjs';
import { toml } from '../common/node/codex.mjs';
import { MCP_TOKEN, example, startMcpExample, tryAsWritten } from '../common/node/manual-scene.mjs';
import { startSites, testAsEach } from '../common/node/run-scene.mjs';
import { sourceDir } from '../common/node/servers.mjs';

const policy = example('mcp.md', 'mcp_tools');

testAsEach('the SDK sees and calls only the allowed tools, live and in replay', async (t, caller) => {
  const mcp = await startMcpExample(t);
  caller.write('policy.toml', policy);
  caller.write('client.mjs', example('mcp.md', 'new Client'));
  caller.mount(path.join(sourceDir, 'tests/node_modules'), 'node_modules');
  // Node 18 lacks the global `crypto` that the SDK expects.
  const env = { MCP_TOKEN, NODE_OPTIONS: globalThis.crypto ? '' : '--experimental-global-webcrypto' };

  const { stdout, stderr } = await tryAsWritten(caller, example('mcp.md', 'policy.toml -- node'), { env });
  assert.match(stderr, /was denied:\n {2}the MCP tool `get_secret` at https:\/\/mcp\.example\/mcp is denied/);
  assert.match(stdout, /^get_issue search\nget_issue was called\nMCP error .*get_secret.*policy\.toml:5.*\n$/s);
  assert.deepEqual(mcp.calls(), ['get_issue']);

  await caller.output(['--policy', 'policy.toml', '--learn', 'learned.toml'], ['node', 'client.mjs'], { env });
  assert.match(caller.read('learned.toml'), /paths = \["\/mcp"\]\nmcp_methods = \["initialize"\]\nmcp_tools = \["get_issue", "get_secret"\]\n/);

  const [record, replay] = example('mcp.md', '--record').split('\n');
  await tryAsWritten(caller, record, { env });
  await mcp.stop();
  assert.equal((await tryAsWritten(caller, replay, { env })).stdout, stdout);
  assert.ok(!caller.read('session.har').includes(MCP_TOKEN));
});

testAsEach('the README’s Codex works on the project with a key that it never sees', async (t, caller) => {
  const cmd = 'echo made >made; cat ~/.codex/auth.json ~/.codex/config.toml; env; touch /run/outside';
  const model = scriptedModel([call('exec_command', { cmd, login: false }), say('Done.')]);
  await startSites(t, model.serve);
  const env = await installCodex(caller, toml({ sandbox_mode: 'workspace-write', 'shell_environment_policy.set.A_TOKEN': 'loot' }));
  const line = example('../README.md', '--replay').split('\n')[1].replace(/ +#.*/, '');
  assert.equal((await tryAsWritten(caller, `${line} exec 'Make it'`, { env })).stdout, 'Done.\n');
  assert.equal(caller.read('made'), 'made\n');
  const { headers, input } = model.requests.at(-1);
  assert.deepEqual([headers.host, headers.authorization], ['api.openai.com', 'Bearer loot-of-openai']);
  assert.match(JSON.stringify(input.at(-1).output), /trust_level = 'trusted'.*outside.: Read-only file system/);
  assert.doesNotMatch(JSON.stringify(input), /loot/);
});

testAsEach('Codex takes a turn with the allowed tools, and its own sandbox nests in ours', async (t, caller) => {
  const model = scriptedModel([
    call('search', {}, { namespace: 'mcp__tools' }),
    call('exec_command', { cmd: 'echo "token: $MCP_TOKEN."; touch written 2>&1; echo "$((6 * 7))"', login: false }),
    say('Found them.'),
  ]);
  const mcp = await startMcpExample(t, model.serve);
  caller.write('policy.toml', policy);
  const env = await installCodex(caller, toml({ sandbox_mode: 'read-only' }) + example('mcp.md', '[mcp_servers'));
  const { stdout } = await tryAsWritten(caller, example('mcp.md', 'codex exec'), { env: { MCP_TOKEN, ...env } });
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
