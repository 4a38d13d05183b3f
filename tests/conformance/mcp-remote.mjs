// The mcp-remote example of docs/mcp.md, as written. It is here because mcp-remote needs Node 22.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';

import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';

import { defer } from '../common/node/cleanup.mjs';
import { MCP_TOKEN, example, startMcpExample } from '../common/node/manual-scene.mjs';
import { certificate, testAsEach } from '../common/node/run-scene.mjs';

testAsEach('a stdio host sees and calls only the allowed tools', async (t, caller) => {
  const mcp = await startMcpExample(t);
  const policy = caller.write('policy.toml', example('mcp.md', 'mcp_tools'));
  const settings = example('mcp.md', 'mcpServers').replace('/path/to/policy.toml', policy);
  const { command, args } = JSON.parse(settings).mcpServers.tools;

  // As after `npm install --global mcp-remote`.
  const prefix = path.join(caller.folder, 'global');
  caller.mount(path.join(import.meta.dirname, 'node_modules'), 'global/lib/node_modules');
  fs.symlinkSync('lib/node_modules/.bin', path.join(prefix, 'bin'));
  caller.write('.npmrc', `prefix=${prefix}\nupdate-notifier=false\n`);

  const [program, ...words] = [...caller.become, command, ...args];
  const options = caller.options({ env: { MCP_TOKEN, SSL_CERT_FILE: certificate.file } });
  const host = new Client({ name: 'host', version: '1.0.0' });
  await host.connect(new StdioClientTransport({ command: program, args: words, stderr: 'ignore', ...options }));
  defer(t, () => host.close());

  assert.deepEqual((await host.listTools()).tools.map(({ name }) => name), ['get_issue', 'search']);
  await assert.rejects(host.callTool({ name: 'delete_repo', arguments: {} }), /delete_repo/);
  assert.equal((await host.callTool({ name: 'search', arguments: {} })).content[0].text, 'search was called');
  assert.deepEqual(mcp.calls(), ['search']);
});
