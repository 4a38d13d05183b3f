// For the suite's `auth/` scenarios with exec-server as the OAuth client: it logs in whenever an error
// says so, and the MCP client behind `bridge` has no token. Usage: client-with-login.mjs URL
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { promisify } from 'node:util';

import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

const MAX_LOGINS = 3;
const url = new URL(process.argv[2]);
const { EXEC_SERVER_BINARY: program, MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT } = process.env;
const context = JSON.parse(MCP_CONFORMANCE_CONTEXT ?? '{}');
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'exec-server-'));
process.on('exit', () => fs.rmSync(folder, { recursive: true }));
// The suite's login page redirects at once, so curl can be the browser.
const options = { cwd: folder, env: { PATH: process.env.PATH, XDG_STATE_HOME: folder, BROWSER: 'curl -L' } };

const needsNoUser = scenario.includes('client-credentials');
const clientId = scenario.endsWith('cimd') ? 'https://conformance-test.local/client-metadata.json' : context.client_id;
const clientFlags = [clientId && `--client-id=${clientId}`, context.client_secret && '--client-secret-file=secret'].filter(Boolean);
fs.writeFileSync(path.join(folder, 'secret'), context.client_secret ?? '');
fs.writeFileSync(
  path.join(folder, 'policy.toml'),
  `[[allow]]\nhosts = "${url.host}"\n[[secret]]\noauth = "${url}"\n${needsNoUser ? `client_id = "${clientId}"\nfile = "secret"` : ''}`,
);

async function listening(...args) {
  const child = spawn(program, args, { ...options, stdio: ['ignore', 'pipe', 'inherit'] });
  process.on('exit', () => child.kill());
  return `${(await once(child.stdout, 'data'))[0]}`.trim();
}

async function callEveryTool() {
  const bridge = await listening('bridge', '--to', url.origin, '--server', await listening('--policy', 'policy.toml'));
  const client = new Client({ name: 'conformance', version: '1.0.0' });
  await client.connect(new StreamableHTTPClientTransport(new URL(url.pathname, bridge)));
  for (const { name } of (await client.listTools()).tools) await client.callTool({ name, arguments: {} });
}

for (let count = 0; ; ++count) {
  try {
    await callEveryTool();
    process.exit(0);
  } catch (error) {
    const [, target, scope] = error.message.match(/run: exec-server login (\S+)(?: --scope='?([^'\n]+))?/) ?? [];
    if (!target || count === MAX_LOGINS) throw error;
    await promisify(execFile)(program, ['login', target, ...clientFlags, ...(scope ? ['--scope', scope] : [])], options);
  }
}
