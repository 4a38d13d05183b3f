// What release 1.1.0 added to the promises. Lists here only ever grow.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { connectForCalls } from '../common/node/calls.mjs';
import { tempDir } from '../common/node/cleanup.mjs';
import { run } from '../common/node/process.mjs';
import { serverBinary, sourceDir, startOrigin, startServer, toolBinary } from '../common/node/servers.mjs';
import { converse } from './conversation.mjs';
import { CLIENT_FLAGS, testFlags } from './flags.mjs';

const here = (name) => path.join(sourceDir, 'tests/released', name);

testFlags({
  '': `--ws-jwks-file=f --ws-close-on-expiry --allow-upgrade --report-only --audit-starts --audit-mcp
    --http1.1 --record-overwrite --record-confirm --record-stable --match-ignore=form:a
    --replay-miss=fetch --fail-on-unused --threads=auto -c a=b --config=a=b --enable=a
    --disable=a --strict-config --linux-sandbox-pid-namespace=a --linux-sandbox-transparent-tcp
    --tcp-upstream-proxy=a:1 --proxy-private-ips-via-upstream`,
  check: '--allow-upgrade --report-only --upgrade --tunnel --mcp-tool=a --mcp-method=a',
  token: '--ws-shared-secret-file=f --sub=a --ttl=1h --ws-issuer=i --ws-audience=a',
  run: `--port=1 --forward=1 --publish=1 --hide=f --learn=f --no-isolation ${CLIENT_FLAGS}`,
  proxy: `--listen=127.0.0.1:0 --max-time=1 --idle-timeout=1 --max-connections=1 --ca-dir=f
    --proxy-auth-file=f --allow-unauthenticated ${CLIENT_FLAGS}`,
  fetch: `-b a=b --cookie=a=b -r 0-1 --range=0-1 --data-urlencode=a -G --get -F a=b --form=a=b
    --form-string=a=b --upload-file=f --connect-timeout=1 --retry=1 --retry-delay=1
    --retry-max-time=1 --retry-connrefused --retry-all-errors -O --remote-name --dump-header=f
    --write-out=a --fail-with-body -v --verbose`,
});
testFlags({ fetch: '-T f -D f -w a' }); // These may not stand beside their long forms.

test('a C++ program', async (t) => {
  const origin = await startOrigin(t, (request, response) => {
    const pieces = [];
    request.on('data', (piece) => pieces.push(piece)).on('end', () => response.end(Buffer.concat(pieces)));
  });
  const ran = await run([toolBinary('client_1_1'), serverBinary, origin.url]);
  assert.deepEqual([ran.status, ran.stdout], [0, '1 OK ab ac\n--allow a\n'], ran.stderr);
});

test('a TypeScript program', async () => {
  const cwd = path.join(sourceDir, 'client/node');
  const flags = '--strict --noEmit --skipLibCheck --module node16 --target es2022 --types node'.split(' ');
  const tsc = [process.execPath, 'node_modules/typescript/bin/tsc', ...flags];
  const checked = await run([...tsc, here('package_1_1.mts')], { cwd });
  assert.equal(checked.status, 0, checked.stdout);
  const exported = await import('../../client/node/dist/index.js');
  for (const name of ['cassette', 'createFetch', 'FetchFailure']) assert.equal(typeof exported[name], 'function');
});

test('the new fields of an audit line', async (t) => {
  const origin = await startOrigin(t, (_request, response) => response.end());
  const audit = path.join(tempDir(t), 'audit');
  const server = await startServer(t, ['--audit-log', audit, '--audit-starts', '--audit-mcp']);
  const bodyBase64 = btoa('{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo"}}');
  const headers = [{ name: 'content-type', value: 'application/json' }];
  await (await connectForCalls(t, server.url)).fetch({ method: 'POST', url: origin.url, headers, bodyBase64 });
  await server.stop();
  const [start, end] = fs.readFileSync(audit, 'utf8').trim().split('\n').map(JSON.parse);
  assert.deepEqual(
    [start.event, end.event, end.hop, end.mcp_method, end.mcp_tool],
    ['start', 'end', 1, 'tools/call', 'echo'],
  );
});

test('a policy with every new key', async () => {
  const check = async (words) =>
    (await run([serverBinary, 'check', '--policy', here('policy-1.1.toml'), '--skip-secret-values', ...words])).stdout;
  assert.equal(await check([]), 'valid: 3 allow, 1 deny, 3 secret\n');
  for (const [words, verdict] of [
    ['--mcp-tool get_issue POST https://mcp.example/v1/mcp', /^allowed.*`tools`.*MCP_TOKEN is sent in authorization/s],
    ['--mcp-method resources/read POST https://mcp.example/v1/mcp', /^allowed.*`tools`/],
    ['--mcp-tool get_secret POST https://mcp.example/v1/mcp', /^denied.*`no-secrets`/],
    ['--mcp-method prompts/get POST https://mcp.example/v1/mcp', /^denied.*`no-secrets`/],
    ['--upgrade https://live.example/', /^allowed.*`sockets`.*LIVE_KEY.*api_key.*user is sent in authorization/s],
    ['--tunnel https://db.example:5432', /^allowed.*`database`/],
  ]) {
    assert.match(await check(words.split(' ')), verdict);
  }
});

for (const name of ['recording-2.har', 'recording-2-stable.har']) {
  test(`${name} replays whole, for a caller with other ids`, async (t) => {
    const { origin } = new URL(JSON.parse(fs.readFileSync(here(name))).log.entries[0].request.url);
    const server = await startServer(t, ['--replay', here(name), '--fail-on-unused']);
    const client = await connectForCalls(t, server.url);
    const { hello, ...rest } = await converse(client, origin, 41);
    assert.deepEqual([hello[0], JSON.parse(hello[2]).id], [200, 41]);
    const question = 'data: {"jsonrpc":"2.0","id":"q","method":"elicitation/create"}\n\n';
    assert.deepEqual(rest, {
      beforeAnswer: question,
      answer: [202],
      greeting: [200, `${question}data: {"jsonrpc":"2.0","id":42,"result":{"text":"Hello, Ada"}}\n\n`],
      packed: [200, '\x00\xff\x01'],
      moved: [302, '/café'],
      cut: [200, 'part', 'truncated'],
    });
    client.socket.close();
    assert.equal((await server.stop()).status, 0, server.stderr);
  });
}
