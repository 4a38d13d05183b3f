// Runs each scenario of the MCP conformance suite, and counts its checks. scripts/test-conformance
// starts this in a network of its own. With DIRECT=1 nothing goes through exec-server.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { after, test } from 'node:test';

import { tempDir } from '../common/node/cleanup.mjs';
import { run } from '../common/node/process.mjs';
import { serverBinary, startBridge, startOrigin, startServer } from '../common/node/servers.mjs';
import { serveMcp } from './server.mjs';

const isDirect = process.env.DIRECT === '1';
const totals = Object.fromEntries(['server', 'client', 'login'].map((name) => [name, { scenarios: 0, checks: 0 }]));

const conformance = (...args) =>
  run([process.execPath, 'node_modules/.bin/conformance', ...args], {
    cwd: import.meta.dirname,
    env: { EXEC_SERVER_BINARY: serverBinary },
  });

async function expectToPass(t, side, args, total = side) {
  const folder = tempDir(t);
  const { status, stdout, stderr } = await conformance(side, ...args, '--output-dir', folder);
  const reports = fs
    .readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith('checks.json'))
    .map((name) => JSON.parse(fs.readFileSync(path.join(folder, name), 'utf8')));
  const checks = reports.flat().filter((check) => check.status !== 'INFO');
  assert.deepEqual(checks.filter((check) => check.status !== 'SUCCESS'), []);
  assert.ok(status === 0 && checks.length > 0, stdout + stderr);
  totals[total].scenarios += reports.length;
  totals[total].checks += checks.length;
}

test('every server scenario, through `bridge`', async (t) => {
  const { url } = await startOrigin(t, serveMcp);
  const front = isDirect ? url : (await startBridge(t, url, (await startServer(t)).url)).url;
  await expectToPass(t, 'server', ['--suite', 'all', '--url', `${front}/mcp`]);
});

const { stdout: list } = await conformance('list', '--client');
const clientScenarios = [...list.matchAll(/^ {2}- (\S+)/gm)].map(([, name]) => name);
assert.ok(clientScenarios.length > 0, list);
for (const scenario of clientScenarios) {
  test(`client scenario ${scenario}, through \`run\``, (t) => {
    const command = isDirect ? 'node client.mjs' : './client-through-run';
    return expectToPass(t, 'client', ['--scenario', scenario, '--command', command]);
  });
}

// These two are optional, and need a signing key or an identity provider's token.
const NOT_OFFERED = ['auth/client-credentials-jwt', 'auth/cross-app-access-complete-flow'];
for (const scenario of clientScenarios.filter((name) => name.startsWith('auth/') && !NOT_OFFERED.includes(name))) {
  test(`client scenario ${scenario}, with \`login\``, { skip: isDirect }, (t) =>
    expectToPass(t, 'client', ['--scenario', scenario, '--command', 'node client-with-login.mjs'], 'login'),
  );
}

after(() => {
  for (const [side, { scenarios, checks }] of Object.entries(totals)) {
    console.log(`Passed ${scenarios} ${side} scenarios, with ${checks} checks.`);
  }
});
