// The flag --report-only.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { reload, startWithPolicy } from '../../common/node/policy.mjs';
import { run } from '../../common/node/process.mjs';
import { connect } from '../../common/node/rpc.mjs';
import { serverBinary, startOrigin, startServer } from '../../common/node/servers.mjs';

const POLICY = `mode = "enforce"
allow = { hosts = "127.0.0.1:*", paths = "/open" }
secret = { name = "KEY", file = "token", hosts = "127.0.0.1:*", paths = "/open" }`;
const WOULD_DENY = 'would deny, but report mode lets it through';

const startScene = (t) =>
  startWithPolicy(t, POLICY, { args: ['--report-only'], files: { token: 'the-token' } });
const startSite = (t) =>
  startOrigin(t, ({ headers }, response) => response.end(headers.authorization ? 'key' : 'none'));

test('it overrides the file’s mode, also after a reload, and sends no secret further', async (t) => {
  const { url } = await startSite(t);
  const { fetch, audit, server } = await startScene(t);
  assert.equal(`${(await fetch(`${url}/open`)).body}`, 'key');
  assert.equal(`${(await fetch(`${url}/closed`)).body}`, 'none');
  await server.waitForStderr(WOULD_DENY);
  await reload(server);
  assert.equal(`${(await fetch(`${url}/last`)).body}`, 'none');
  const lines = await audit((line) => JSON.stringify(line).includes('/last'));
  assert.deepEqual(
    lines.map(({ decision }) => decision),
    ['allowed', 'would_deny', 'would_deny'],
  );
});

test('with no policy, it reports every request', async (t) => {
  const { url } = await startSite(t);
  const server = await startServer(t, ['--report-only']);
  const client = await connect(t, server.url);
  assert.equal((await client.fetch({ method: 'GET', url, requestId: 'r' })).status, 200);
  await server.waitForStderr('no rule allows this host');
});

test('`check` says what would be denied, and still fails', async () => {
  const words = [serverBinary, 'check', '--allow', 'a.test', '--report-only', 'https://b.test/'];
  const { status, stdout } = await run(words);
  assert.equal(status, 1);
  assert.ok(stdout.startsWith(WOULD_DENY), stdout);
});
