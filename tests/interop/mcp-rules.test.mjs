// Rules for MCP tools, as the real SDKs and the real Codex CLI meet them.
import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';

import { defer } from '../common/node/cleanup.mjs';
import { startCodex } from '../common/node/codex.mjs';
import { connectMcpClient } from '../common/node/mcp-client.mjs';
import { startMcpServer, textResult } from '../common/node/mcp-server.mjs';
import { metricsOf, reload, startWithPolicy } from '../common/node/policy.mjs';
import { run } from '../common/node/process.mjs';
import { serverBinary, startBridge, startOrigin } from '../common/node/servers.mjs';
import { gate } from '../common/node/wait.mjs';

const RULES = `
[[allow]]
name = "reading"
hosts = "127.0.0.1:*"
mcp_tools = ["get_*", "echo"]

[[deny]]
name = "no-secrets"
hosts = "127.0.0.1"
mcp_tools = ["get_secret"]
`;

function addTools(mcp) {
  for (const name of ['get_issue', 'get_secret', 'delete_repo']) {
    mcp.registerTool(name, {}, () => textResult(`ran ${name}`));
  }
  mcp.registerResource('note', 'note://1', {}, ({ href }) => ({
    contents: [{ uri: href, text: 'a note' }],
  }));
}

const namesIn = ({ tools }) => tools.map(({ name }) => name).sort();
const toolsCalled = ({ requests }) =>
  requests.filter(({ message }) => message?.method === 'tools/call').map((x) => x.message.params.name);

async function startSdkScene(t, policy, { args, ...mcpOptions } = {}) {
  const mcp = await startMcpServer(t, { addTools, ...mcpOptions });
  const scene = await startWithPolicy(t, policy, { args });
  const bridge = await startBridge(t, new URL(mcp.url).origin, scene.server.url);
  const { client } = await connectMcpClient(`${bridge.url}/mcp`);
  defer(t, () => client.close());
  return { ...scene, mcp, sdk: client };
}

for (const jsonResponses of [false, true]) {
  test(`the SDK sees and calls only allowed tools, in ${jsonResponses ? 'JSON' : 'events'}`, async (t) => {
    const { sdk, mcp, server, audit, read } = await startSdkScene(t, RULES, { jsonResponses });
    assert.deepEqual(namesIn(await sdk.listTools()), ['echo', 'get_issue']);
    await assert.rejects(sdk.callTool({ name: 'get_secret' }), {
      code: -32602,
      message: /the MCP tool `get_secret` at \S+ is denied by the policy's rule `no-secrets`/,
    });
    await assert.rejects(sdk.callTool({ name: 'delete_repo' }), /rule `reading` allows this server/);
    assert.equal((await sdk.readResource({ uri: 'note://1' })).contents[0].text, 'a note');
    const answer = await sdk.callTool({ name: 'echo', arguments: { text: 'private words' } });
    assert.deepEqual(answer, textResult('private words'));
    assert.deepEqual(toolsCalled(mcp), ['echo']);

    const lines = await audit((line) => line.mcp_tool === 'echo');
    assert.deepEqual(
      lines.filter((x) => x.mcp_tool).map((x) => [x.mcp_method, x.mcp_tool, x.decision, x.rule]),
      [
        ['tools/call', 'get_secret', 'denied', 'no-secrets'],
        ['tools/call', 'delete_repo', 'denied', 'reading'],
        ['tools/call', 'echo', 'allowed', 'reading'],
      ],
    );
    assert.doesNotMatch(read('audit'), /private words/);
    assert.match(await metricsOf(server), /^exec_server_denials_total{rule="no-secrets"} 1$/m);
  });
}

test('Codex sees and calls only allowed tools, and its session outlives a refusal', async (t) => {
  const mcp = await startMcpServer(t, { addTools });
  const { server, write } = await startWithPolicy(t, RULES);
  const codex = await startCodex(t, { environment: { url: server.url }, mcp: { url: mcp.url } });
  assert.deepEqual(await codex.listTools(), ['echo', 'get_issue']);
  assert.equal(await codex.callTool('get_issue'), 'ran get_issue');
  const sessions = () => mcp.requests.filter(({ message }) => message?.method === 'initialize');
  const { length } = sessions();

  write('policy.toml', RULES.replace('["get_secret"]', '["get_*"]'));
  await reload(server);
  await assert.rejects(codex.callTool('get_issue'), /rule `no-secrets`/);
  await assert.rejects(codex.callTool('delete_repo'));
  assert.equal(await codex.callTool('echo', { text: 'still here' }), 'still here');
  assert.deepEqual(toolsCalled(mcp), ['get_issue', 'echo']);
  assert.equal(sessions().length, length);
});

test('so does a program under `run` that uses the SDK and knows of no proxy', async (t) => {
  const mcp = await startMcpServer(t, { addTools });
  const { at } = await startWithPolicy(t, RULES.replace(':*', `:${mcp.port}`));
  const program = `
    import { connectMcpClient } from '${new URL('../common/node/mcp-client.mjs', import.meta.url)}';
    const { client } = await connectMcpClient('${mcp.url}');
    for (const { name } of (await client.listTools()).tools) console.log(name);
    await client.callTool({ name: 'get_secret' }).catch(({ code }) => console.log(code));
    await client.callTool({ name: 'get_issue' });
    await client.close();`;
  const { status, stdout, stderr } = await run([
    ...[serverBinary, 'run', '--policy', at('policy.toml'), '--'],
    ...[process.execPath, '--input-type=module', '--eval', program],
  ]);
  if (status === 125 && /namespace/.test(stderr)) return t.skip('user namespaces are refused');
  assert.equal(stdout, 'echo\nget_issue\n-32602\n', stderr);
  assert.deepEqual(toolsCalled(mcp), ['get_issue']);
});

const isOldNode = Number.parseInt(process.versions.node) < 20 && 'this SDK needs Node 20';
test('so does the SDK of revision 2026-07-28', { skip: isOldNode }, async (t) => {
  const { Client, StreamableHTTPClientTransport } = await import('@modelcontextprotocol/client');
  const { McpServer, createMcpHandler } = await import('@modelcontextprotocol/server');
  t.mock.method(console, 'warn', () => {}); // about the name that needs base64 in a header
  const handler = createMcpHandler(() => {
    const mcp = new McpServer({ name: 'tools', version: '1' });
    for (const name of ['get_é', 'get_secret']) mcp.registerTool(name, {}, () => textResult(name));
    return mcp;
  });
  const names = [];
  const origin = await startOrigin(t, async (request, response) => {
    const { method, headers } = request;
    names.push(headers['mcp-name']);
    const body = await buffer(request);
    const answer = await handler.fetch(new Request(origin.url, { method, headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    Readable.from(answer.body ?? []).pipe(response);
  });
  const { server } = await startWithPolicy(t, RULES);
  const bridge = await startBridge(t, origin.url, server.url);
  const client = new Client({ name: 'c', version: '1' }, { versionNegotiation: { mode: 'auto' } });
  await client.connect(new StreamableHTTPClientTransport(new URL(bridge.url)));
  defer(t, () => client.close());

  assert.deepEqual(namesIn(await client.listTools()), ['get_é']);
  await assert.rejects(client.callTool({ name: 'get_secret' }), /rule `no-secrets`/);
  assert.equal((await client.callTool({ name: 'get_é' })).content[0].text, 'get_é');
  assert.deepEqual(names.filter(Boolean), [`=?base64?${Buffer.from('get_é').toString('base64')}?=`]);
});

test('`mcp_methods` allows those methods and what a session needs', async (t) => {
  const policy = '[[allow]]\nhosts = "127.0.0.1:*"\nmcp_methods = "resources/read"';
  const { sdk } = await startSdkScene(t, policy);
  await sdk.ping();
  assert.equal((await sdk.listResources()).resources.length, 1);
  assert.equal((await sdk.readResource({ uri: 'note://1' })).contents[0].text, 'a note');
  assert.deepEqual(namesIn(await sdk.listTools()), []);
  await assert.rejects(sdk.callTool({ name: 'get_issue' }), /MCP tool `get_issue`/);
  await assert.rejects(sdk.getPrompt({ name: 'p' }), { code: -32601, message: /`prompts\/get`/ });
});

test('report mode changes nothing, and says what it would deny', async (t) => {
  const { sdk, server, audit } = await startSdkScene(t, `mode = "report"\n${RULES}`);
  assert.equal((await sdk.listTools()).tools.length, 4);
  assert.deepEqual(await sdk.callTool({ name: 'get_secret' }), textResult('ran get_secret'));
  await audit((x) => x.decision === 'would_deny' && x.rule === 'no-secrets' && x.mcp_tool);
  await server.waitForStderr('the MCP tool `get_secret`');
});

test('a reload ends a running call of a tool that it denies', async (t) => {
  const entered = gate();
  const intercept = (message) => message?.method === 'tools/call' && (entered.open(), true);
  const mcp = await startMcpServer(t, { intercept });
  const scene = await startWithPolicy(t, RULES);
  const body = JSON.stringify({ id: 1, method: 'tools/call', params: { name: 'echo' } });
  const call = scene.fetch(mcp.url, { method: 'POST', bodyBase64: btoa(body) });
  await entered.opened;
  scene.write('policy.toml', RULES.replace('get_secret', 'echo'));
  await reload(scene.server);
  assert.match((await call).error.message, /the MCP tool `echo`.*rule `no-secrets`/);
});

for (const args of [[], ['--audit-mcp']]) {
  test(`with no such rule, ${args[0] ? '--audit-mcp logs calls' : 'no call is logged'}`, async (t) => {
    const { sdk, audit } = await startSdkScene(t, 'allow.hosts = "127.0.0.1:*"', { args });
    await sdk.callTool({ name: 'delete_repo' });
    const lines = await audit((_, index) => index === 2);
    assert.deepEqual(
      lines.slice(0, 3).map((line) => [line.mcp_method, line.mcp_tool]),
      args.length === 0
        ? Array(3).fill([undefined, undefined])
        : [
            ['initialize', null],
            ['notifications/initialized', null],
            ['tools/call', 'delete_repo'],
          ],
    );
  });
}

test('`check --mcp-tool` gives the verdict, and a block that allows only that tool', async (t) => {
  const { at, write } = await startWithPolicy(t, RULES);
  const url = 'http://127.0.0.1:1/mcp';
  const check = (...args) => run([serverBinary, 'check', '--policy', at('policy.toml'), ...args]);
  assert.equal((await check()).stdout, 'valid: 1 allow, 1 deny, 0 secret\n');
  assert.equal(
    (await check('--mcp-tool', 'get_issue', url)).stdout,
    `allowed: the MCP tool \`get_issue\` at ${url} by rule \`reading\`\n`,
  );
  assert.match((await check('--mcp-tool', 'get_secret', url)).stdout, /^denied.*`no-secrets`/);
  assert.equal((await check('--mcp-method', 'resources/read', url)).status, 0);
  assert.equal((await check('--mcp-method', 'tools/call', url)).status, 2);
  const { status, stdout } = await check('--mcp-tool', 'merge', url);
  assert.equal(status, 1);
  write('policy.toml', RULES + stdout.slice(stdout.indexOf('[[allow]]')));
  assert.equal((await check('--mcp-tool', 'merge', url)).status, 0);
  assert.equal((await check('--mcp-tool', 'merge_all', url)).status, 1);
});
