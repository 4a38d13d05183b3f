// What release 1.0.0 promised to programs and files. Lists here only ever grow.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { tempDir } from '../common/node/cleanup.mjs';
import { run } from '../common/node/process.mjs';
import { connect } from '../common/node/rpc.mjs';
import {
  serverBinary,
  sourceDir,
  startOrigin,
  startServer,
  toolBinary,
} from '../common/node/servers.mjs';
import { CLIENT_FLAGS, testFlags, words } from './flags.mjs';

testFlags({
  '': `--listen=stdio --tls-cert=f --tls-key=f --socket-mode=0660 --exit-on-stdin-close
    --ws-auth=capability-token --ws-token-file=f --ws-token-sha256=00 --ws-shared-secret-file=f
    --ws-issuer=i --ws-audience=a --ws-max-clock-skew-seconds=1 --allow-unauthenticated
    --allow-origin=https://a.test --policy=f --allow=a.test --audit-log=f --ca-file=f --http2
    --record=f --redact=n --replay=f --match=method,url,body,header:a --match-ignore=port
    --match-ignore=query:a --match-ignore=/a --replay-repeat --replay-timing=recorded
    --max-message-size=1MiB --max-response-size=1MB --max-memory=1G --max-requests=1
    --max-connections=1 --concurrent-requests=1 --max-request-time=1s --rate-limit=1/s
    --drain-timeout=1m --adopt-sessions --log-level=off --log-format=json`,
  check: '--policy=f --allow=a.test --client=c --address=10.0.0.1 --skip-secret-values GET a.test',
  bridge: `--to=http://a.test --listen=127.0.0.1:0 --max-time=1 --idle-timeout=1
    --max-connections=1 ${CLIENT_FLAGS}`,
  fetch: `-X GET --request=GET -H a:b --header=a:b -A a --user-agent=a -u a:b --user=a:b -d a
    --data=a --data-binary=a --data-raw=a --json=1 -I --head -L --location --compressed -m 1
    --max-time=1 --output=f -i --include -f --fail -N --no-buffer --no-progress-meter -s --silent
    -S --show-error ${CLIENT_FLAGS}`,
});

test('a C++ program', async (t) => {
  const origin = await startOrigin(t, (_request, response) => response.end('hello'));
  const ran = await run([toolBinary('client_1_0'), serverBinary, `${origin.url}/`]);
  assert.equal(ran.status, 0, ran.stderr);
  assert.deepEqual(ran.stdout.split('\n'), [
    ...['200 hello 1 5 0', 'hello', '200 hello', 'hello', '200hello', '10', '1111'],
    'unknown timeout dns connect tls proxy protocol truncated decode too_many_redirects ' +
      'too_large overloaded cancelled denied replay_miss shutdown invalid_request configuration ' +
      'unavailable disconnected 1',
    '',
  ]);
});

test('the metrics and the fields of an audit line', async (t) => {
  const origin = await startOrigin(t, (_request, response) => response.end('hello'));
  const audit = path.join(tempDir(t), 'audit');
  const server = await startServer(t, ['--audit-log', audit]);
  const client = await connect(t, server.url);
  assert.equal((await client.fetch({ method: 'GET', url: origin.url })).status, 200);

  const metrics = await (await fetch(`${server.httpUrl}/metrics`)).text();
  for (const name of words(`requests_total denials_total reported_denials_total http_refusals_total
    request_latency_seconds request_body_bytes_total response_body_bytes_total
    reload_failures_total audit_lines_lost_total open_connections open_sessions open_requests
    open_streams paused_transfers buffered_bytes draining`)) {
    assert.ok(metrics.includes(`# TYPE exec_server_${name} `), name);
  }

  await server.stop();
  const line = JSON.parse(fs.readFileSync(audit, 'utf8'));
  for (const field of words(`time client session method url from_redirect address decision rule
    secrets status request_bytes response_bytes duration_ms error_kind`)) {
    assert.ok(field in line, field);
  }
});

test('a policy file of version 1', async () => {
  const policy = path.join(sourceDir, 'tests/released/policy-1.toml');
  const check = (...request) =>
    run([serverBinary, 'check', '--policy', policy, '--skip-secret-values', ...request]);
  assert.equal((await check()).stdout, 'valid: 1 allow, 1 deny, 2 secret\n');

  const allowed = await check('--client', 'ci', 'https://api.example/repos/acme/app');
  assert.equal(allowed.status, 0);
  assert.match(allowed.stdout, /by rule `reads`/);
  assert.match(allowed.stdout, /API_TOKEN is sent in x-api-key/);
  assert.match(allowed.stdout, /git is sent in authorization if the client names it/);

  const denied = await check('--client', 'ci', 'https://api.example/repos/acme/admin');
  assert.equal(denied.status, 1);
  assert.match(denied.stdout, /rule `no-admin`/);
});
