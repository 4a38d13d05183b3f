// A lack of memory, a bad disk and a drain cost only what they must.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import net from 'node:net';
import https from 'node:https';
import path from 'node:path';
import { test } from 'node:test';

import { connectForCalls } from '../../common/node/calls.mjs';
import { makeCertificate } from '../../common/node/certificate.mjs';
import { tempDir } from '../../common/node/cleanup.mjs';
import { metricsOf, reload } from '../../common/node/policy.mjs';
import { run } from '../../common/node/process.mjs';
import { connect } from '../../common/node/rpc.mjs';
import { buildDir, listen, serverBinary, startOrigin, startServer } from '../../common/node/servers.mjs';
import { gate, waitUntil } from '../../common/node/wait.mjs';

const MiB = 1 << 20;
const metric = async (server, name) =>
  Number((await metricsOf(server)).match(new RegExp(`^exec_server_${name} (\\d+)`, 'm'))?.[1] ?? 0);
const linesOf = (file) => fs.readFileSync(file, 'utf8').split('\n').slice(0, -1).map(JSON.parse);
const hello = (t) => startOrigin(t, (_request, response) => response.end('hello'));
const stalled = (url) => ({ method: 'GET', url, streamRequest: false, windowBytes: 1 });

const isSanitized = /Sanitizer/.test(
  (await run([serverBinary, '--version'], { env: { ASAN_OPTIONS: 'help=1', TSAN_OPTIONS: 'help=1' } }).catch(
    (error) => ({ stderr: error.message }),
  )).stderr,
);

test('what cannot be allocated fails alone', { skip: isSanitized && 'sanitizers need the address space' }, async (t) => {
  const body = Buffer.alloc(40 * MiB);
  const origin = await startOrigin(t, (request, response) => {
    if (request.url === '/chunked') response.write('a');
    response.end(request.url === '/' ? 'small' : body);
  });
  const server = await startServer(t);
  const client = await connect(t, server.url);
  const isServing = async () => String((await client.fetch({ method: 'GET', url: origin.url })).body) === 'small';
  assert.ok(await isServing());
  const pid = server.process.pid;
  const size = Number(fs.readFileSync(`/proc/${pid}/status`, 'utf8').match(/VmSize:\s+(\d+)/)[1]) * 1024;
  // glibc has reserved up to 128 MiB for other threads, and may fall back on that.
  await run(['prlimit', `--pid=${pid}`, `--as=${size + 4 * MiB}`]);

  const results = await Promise.all(
    ['/sized', '/chunked', '/sized', '/sized'].map((at) => client.fetch({ method: 'GET', url: origin.url + at })),
  );
  const failures = results.filter((result) => result.error);
  assert.ok(failures.length > 0);
  for (const { error } of failures) assert.match(error.message, /out of memory/);
  await reload(server);
  assert.ok(await isServing());
});

test('decoders and heads count against --max-memory', async (t) => {
  // A zstd frame with an 8 MiB window, and then runs of one byte.
  const run128KiB = Buffer.from([0x02, 0x00, 0x10, 0x61]);
  const frame = Buffer.concat([Buffer.from('28b52ffd0068', 'hex'), ...Array(100).fill(run128KiB)]);
  const origin = await startOrigin(t, (request, response) => {
    if (request.url === '/zstd') return response.writeHead(200, { 'content-encoding': 'zstd' }).write(frame);
    return response.writeHead(200, { a: 'x'.repeat(90_000), b: 'x'.repeat(90_000) }).write('a');
  });
  for (const [at, count, cost] of [['/zstd', 6, 8 * MiB], ['/head', 120, 360_000]]) {
    const server = await startServer(t, ['--max-memory', '64MiB']);
    const client = await connectForCalls(t, server.url);
    let open = 0;
    for (let index = 0; index < count; ++index) {
      const call = client.start(stalled(origin.url + at));
      const { error } = await call.reply;
      if (!error) await call.until('a byte or the end', () => call.body.length > 0 || call.terminal);
      const kind = error?.data.kind ?? call.terminal?.errorKind;
      if (kind) assert.equal(kind, 'overloaded');
      else open += 1;
    }
    assert.ok(open > 0 && open < count && open * cost <= 32 * MiB, `${open} are open`);
    assert.ok((await metric(server, 'buffered_bytes')) >= open * cost);
  }
});

test('a message of the advertised size is taken, however small --max-memory is', async (t) => {
  const origin = await startOrigin(t, (request, response) => request.resume().on('end', () => response.end()));
  const client = await connect(t, (await startServer(t, ['--max-memory', '8MiB'])).url);
  const { maxMessageSize } = client.session.limits;
  const bodyBase64 = 'AAAA'.repeat((maxMessageSize - 200) >> 2);
  assert.ok(maxMessageSize > 3 * MiB);
  assert.equal((await client.fetch({ method: 'POST', url: origin.url, bodyBase64 })).status, 200);
});

test('audit lines that the disk does not take are counted, and fail the exit status', async (t) => {
  const origin = await hello(t);
  const server = await startServer(t, ['--audit-log', '/dev/full']);
  const client = await connect(t, server.url);
  for (let count = 0; count < 3; ++count) await client.fetch({ method: 'GET', url: origin.url });
  await waitUntil('the count', async () => (await metric(server, 'audit_lines_lost_total')) === 3);
  assert.equal((await server.stop()).status, 1);
  assert.match(server.stderr, /the audit log lost 3 lines/);
});

test('each hop of a redirect is counted and audited for itself', async (t) => {
  const closed = await listen(t, net.createServer());
  await closed.stop();
  const origin = await startOrigin(t, (_request, response) => response.writeHead(307, { location: closed.url }).end());
  const folder = tempDir(t);
  const [policy, audit] = ['policy.toml', 'audit'].map((name) => path.join(folder, name));
  fs.writeFileSync(policy, `mode = "report"\n[[allow]]\nhosts = ["127.0.0.1:${closed.port}"]`);
  const server = await startServer(t, ['--policy', policy, '--audit-log', audit]);
  const { error } = await (await connect(t, server.url)).fetch({ method: 'POST', url: origin.url, bodyBase64: btoa('body') });
  assert.deepEqual(error.data, { kind: 'connect', sent: true });
  assert.match(await metricsOf(server), /reported_denials_total\{rule="none"\} 1\n/);
  await server.stop();
  assert.deepEqual(linesOf(audit).map((line) => [line.decision, line.request_bytes]), [['would_deny', 4], ['allowed', 0]]);
});

test('--audit-starts puts a stream on record while it is open', async (t) => {
  const origin = await startOrigin(t, (_request, response) => response.write('a'));
  const audit = path.join(tempDir(t), 'audit');
  const server = await startServer(t, ['--audit-log', audit, '--audit-starts']);
  const client = await connectForCalls(t, server.url);
  await client.start(stalled(origin.url)).reply;
  const start = await waitUntil('a line', () => linesOf(audit)[0]);
  assert.deepEqual([start.event, start.hop, start.decision, start.status], ['start', 1, 'allowed', undefined]);
  client.socket.terminate();
  const end = await waitUntil('another', () => linesOf(audit)[1]);
  assert.deepEqual([end.event, end.hop, end.status], ['end', 1, 200]);
});

test('a drain ends a silent event stream, once nothing else is in flight beside it', async (t) => {
  const answer = gate();
  const origin = await startOrigin(t, async (request, response) => {
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(':\n\n');
    if (request.method === 'POST') response.end(await answer.opened);
  });
  const server = await startServer(t, ['--drain-timeout', '1h']);
  const [busy, idle] = [await connectForCalls(t, server.url), await connectForCalls(t, server.url)];
  const open = async (client, method) => {
    const call = client.start({ method, url: origin.url, streamRequest: false });
    await call.reply;
    return call;
  };
  const [beside, work, alone] = [await open(busy, 'GET'), await open(busy, 'POST'), await open(idle, 'GET')];
  server.process.kill('SIGTERM');
  assert.equal((await alone.ended()).errorKind, 'shutdown');
  assert.deepEqual([beside.terminal, work.terminal], [undefined, undefined]);
  answer.open('done');
  assert.equal((await work.ended()).error, null);
  assert.equal((await beside.ended()).errorKind, 'shutdown');
  assert.equal((await server.wait()).status, 0);
});

test('a second signal ends a server whose disk is stuck', async (t) => {
  const origin = await hello(t);
  const env = { LD_PRELOAD: path.join(buildDir, 'tests/libstuck_disk.so') };
  const server = await startServer(t, ['--record', path.join(tempDir(t), 'a.har')], { env });
  await (await connect(t, server.url)).fetch({ method: 'GET', url: origin.url });
  assert.equal((await server.stop()).status, 1);
  assert.match(server.stderr, /gave up waiting for the disk/);
});

test('roots that came through a pipe outlive a reload', async (t) => {
  const certificate = await makeCertificate(t);
  const { port } = await listen(t, https.createServer(certificate, (_request, response) => response.end()));
  const fifo = path.join(tempDir(t), 'roots');
  await run(['mkfifo', fifo]);
  const written = fs.promises.writeFile(fifo, certificate.cert);
  const server = await startServer(t, ['--ca-file', fifo]);
  await written;
  assert.doesNotMatch(await reload(server), /failed/);
  const client = await connect(t, server.url);
  assert.equal((await client.fetch({ method: 'GET', url: `https://127.0.0.1:${port}` })).status, 200);
});

test('connectTimeoutMs bounds the handshake, and not the wait for an answer', async (t) => {
  const sockets = [];
  const silent = await listen(t, net.createServer((socket) => sockets.push(socket.on('error', () => {}))));
  const client = await connect(t, (await startServer(t)).url);
  const params = { method: 'GET', connectTimeoutMs: 500, timeoutMs: 1500 };
  const [handshake, answer] = await Promise.all(
    ['https', 'http'].map((scheme) => client.fetch({ ...params, url: `${scheme}://127.0.0.1:${silent.port}` })),
  );
  assert.match(handshake.error.message, /\(connectTimeoutMs\), connecting to/);
  assert.match(answer.error.message, /\(timeoutMs\), waiting for the response/);
});
