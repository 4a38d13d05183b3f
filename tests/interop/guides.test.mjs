// The commands of the three guides that need only curl and Node, as written. `api.example` stands for example.com.
import assert from 'node:assert/strict';

import { MCP_TOKEN, example, startMcpExample, tryAsWritten } from '../common/node/manual-scene.mjs';
import { startSites, testAsEach } from '../common/node/run-scene.mjs';

const local = (script) => script.replaceAll('example.com', 'api.example');

testAsEach('sandbox.md: one host, and then a secret with check and the audit log', async (t, caller) => {
  const { requests } = await startSites(t);
  assert.equal((await tryAsWritten(caller, local(example('sandbox.md', '--allow example.com')))).stdout, 'GET api.example/');

  caller.write('policy.toml', example('sandbox.md', 'GIT_TOKEN'));
  const { stdout } = await tryAsWritten(caller, example('sandbox.md', '--audit-log'), { env: { GIT_TOKEN: 'a-git-token' } });
  assert.match(stdout, /^allowed.*"decision":"allowed".*"secrets":\["GIT_TOKEN"\]/s);
  assert.equal(requests.at(-1).headers.authorization, `Basic ${btoa('x-access-token:a-git-token')}`);
});

testAsEach('testing.md: a page is replayed with the origin gone, and stubs give a fault', async (t, caller) => {
  const { stop } = await startSites(t);
  const [record, replay] = local(example('testing.md', 'page.har')).split('\n');
  await tryAsWritten(caller, record);
  await stop();
  assert.equal((await tryAsWritten(caller, replay)).stdout, 'GET api.example/');

  caller.write('faults.har', example('testing.md', '_failure'));
  const { stdout, stderr } = await tryAsWritten(caller, example('testing.md', '--replay faults.har'));
  assert.equal(stdout, '{"id":7}');
  assert.match(stderr, /503/);
});

testAsEach('testing.md: a recording for git is stable, and fails when it is stale', async (t, caller) => {
  await startSites(t);
  const [record, inCi, extend] = example('testing.md', '--fail-on-unused').split('\n');
  caller.write('.npmrc', 'update-notifier=false\n');
  caller.write('package.json', JSON.stringify({ scripts: { test: 'node test.mjs' } }));
  // It ignores the status, so only `run` can fail it.
  const askFor = (...cities) =>
    caller.write(
      'test.mjs',
      `for (const city of ${JSON.stringify(cities)})
         await fetch('https://api.example/weather', { method: 'POST', body: JSON.stringify({ city }) }).then((r) => r.text());`,
    );
  const attempt = () => caller.runPlain(['sh', '-c', inCi]);

  askFor('Rome');
  await tryAsWritten(caller, record);
  const recorded = caller.read('api.har');
  await tryAsWritten(caller, record);
  assert.equal(caller.read('api.har'), recorded);
  await tryAsWritten(caller, inCi);

  askFor('Oslo');
  const missed = await attempt();
  assert.equal(missed.status, 125);
  assert.ok(missed.stderr.includes(example('testing.md', 'the nearest').trim().replace('\n', ' ')), missed.stderr);

  askFor('Rome', 'Oslo');
  await tryAsWritten(caller, extend);
  await tryAsWritten(caller, inCi);
  askFor('Rome');
  assert.equal((await attempt()).status, 125);
});

testAsEach('mcp.md: check, and a refused call through a shared server', async (t, caller) => {
  const mcp = await startMcpExample(t);
  const env = { MCP_TOKEN };
  caller.write('policy.toml', example('mcp.md', 'mcp_tools'));
  assert.match((await tryAsWritten(caller, example('mcp.md', 'exec-server check'), { env })).stdout, /^allowed/);

  await caller.startPlain(example('mcp.md', '--listen').trim().split(' '), { env }).readLine();
  const { result } = JSON.parse((await tryAsWritten(caller, example('mcp.md', '/rpc'))).stdout);
  assert.equal(result.status, 200);
  assert.match(JSON.parse(atob(result.bodyBase64)).error.message, /get_secret.* is denied/);
  assert.deepEqual(mcp.requests, []);
});
