// Unmodified tools in a network namespace that has only its own loopback and the server's socket.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

import { tempDir } from '../common/node/cleanup.mjs';
import { makeRepository } from '../common/node/git.mjs';
import { startMcpServer } from '../common/node/mcp-server.mjs';
import { run } from '../common/node/process.mjs';
import { serverBinary, startOrigin, startServer } from '../common/node/servers.mjs';

const TOKEN = 'token-that-the-sandbox-never-sees';
const guest = fileURLToPath(new URL('../common/node/sandbox-guest.mjs', import.meta.url));
const sandbox = [
  'unshare',
  process.getuid() === 0 ? '-n' : '-rn',
  ...['sh', '-c', 'PATH=$PATH:/usr/sbin; ip link set lo up && exec "$@"', 'sh'],
];

const trial = await run([...sandbox, 'true']);
const skip = trial.status !== 0 && `no network namespace can be made here: ${trial.stderr.trim()}`;

test('curl, git and an MCP client reach what the policy allows, and no more', { skip }, async (t) => {
  const repository = await makeRepository(t, 'README', 'private code');
  let trespasses = 0;
  const forbidden = await startOrigin(t, (_request, response) => response.end(`${++trespasses}`));
  const allowed = await startOrigin(t, (request, response) => {
    const { url, headers } = request;
    if (url === '/admin') ++trespasses;
    if (headers.authorization !== `Bearer ${TOKEN}`) response.writeHead(401).end();
    else if (url === '/away') response.writeHead(302, { location: forbidden.url }).end();
    else if (url.startsWith('/repo/')) repository.serve(request, response);
    else response.end(`you sent ${headers.authorization}`);
  });
  const mcp = await startMcpServer(t);

  const folder = tempDir(t);
  const hosts = [allowed, mcp].map(({ port }) => `"127.0.0.1:${port}"`);
  const policy = path.join(folder, 'policy.toml');
  fs.writeFileSync(
    policy,
    `[[allow]]
     hosts = [${hosts}]
     paths = ["/whoami", "/away", "/repo/", "/mcp"]
     [[secret]]
     env = "API_TOKEN"
     hosts = [${hosts}]`,
  );
  const server = await startServer(t, ['--listen', `unix://${folder}/socket`, '--policy', policy], {
    env: { API_TOKEN: TOKEN },
  });

  const { status, stdout, stderr } = await run(
    [...sandbox, process.execPath, guest, serverBinary, allowed.url, forbidden.url, mcp.url],
    { cwd: tempDir(t), env: { EXEC_SERVER_URL: server.url } },
  );
  assert.equal(status, 0, stderr);
  const seen = JSON.parse(stdout);
  assert.equal(seen.direct, 7);
  assert.match(seen.curl, /^you sent .+ 200$/);
  assert.equal(seen.git, 'private code');
  assert.equal(seen.mcp, 'hi');
  assert.ok(mcp.requests.every(({ headers }) => headers.authorization === `Bearer ${TOKEN}`));

  assert.match(seen.otherPath, / 403$/);
  assert.match(seen.otherOrigin, / 403$/);
  assert.equal(seen.redirected, 120);
  assert.equal(trespasses, 0);
  assert.ok(!stdout.includes(TOKEN), stdout);
});
