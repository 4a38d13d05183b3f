// Real curl, as a shell script would use it on /rpc.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';

import { run, start } from '../common/node/process.mjs';
import { startHeldOrigin, startOrigin, startServer } from '../common/node/servers.mjs';
import { withDeadline } from '../common/node/wait.mjs';

const call = (params, id = 1) => ({ jsonrpc: '2.0', id, method: 'http/request', params });

async function startScene(t, handler = (request, response) => request.pipe(response)) {
  const origin = await startOrigin(t, handler);
  const server = await startServer(t);
  return { url: origin.url, rpc: `${server.httpUrl}/rpc` };
}

test('one call works as typed', async (t) => {
  const { url, rpc } = await startScene(t, (_request, response) => response.end('hello'));
  const { stdout } = await run(['curl', '--json', JSON.stringify(call({ method: 'GET', url })), rpc]);
  const { jsonrpc, id, result } = JSON.parse(stdout);
  assert.deepEqual([jsonrpc, id, result.status, atob(result.bodyBase64)], ['2.0', 1, 200, 'hello']);
});

test('a large call works with Expect, and chunked from a pipe', async (t) => {
  const { url, rpc } = await startScene(t);
  const bodyBase64 = Buffer.alloc(2_000_000, 'upload').toString('base64');
  const input = JSON.stringify(call({ method: 'POST', url, bodyBase64 }));
  for (const [options, sign] of [
    [['--json', '@-'], '< HTTP/1.1 100 Continue'],
    [['-X', 'POST', '-T', '-', '-H', 'Content-Type: application/json'], '> Transfer-Encoding: chunked'],
  ]) {
    const { stdout, stderr } = await run(['curl', '-sv', ...options, rpc], { input });
    assert.ok(stderr.includes(sign), stderr);
    assert.ok(JSON.parse(stdout).result.bodyBase64 === bodyBase64, 'the body was altered');
  }
});

test('batches share one connection', async (t) => {
  const { url, rpc } = await startScene(t);
  const batch = JSON.stringify(['a', 'b'].map((id) => call({ method: 'GET', url }, id)));
  const { stdout } = await run(['curl', '--json', batch, '-w', '\t%{num_connects}\t', rpc, rpc]);
  const [first, opened, second, openedAgain] = stdout.split('\t');
  assert.deepEqual([opened, openedAgain], ['1', '0']);
  for (const replies of [first, second]) {
    const outcomes = JSON.parse(replies).map(({ id, result }) => `${id} ${result.status}`);
    assert.deepEqual(outcomes.sort(), ['a 200', 'b 200']);
  }
});

test('a stream is live, and stopping curl cancels it', async (t) => {
  const origin = await startHeldOrigin(t);
  const rpc = `${(await startServer(t)).httpUrl}/rpc`;
  const message = call({ method: 'GET', url: origin.url, requestId: 'r', streamResponse: true });
  const curl = start(t, ['curl', '-sN', '--json', JSON.stringify(message), rpc]);
  async function nextEvent() {
    const line = await curl.readLine();
    return line.startsWith('data:') ? JSON.parse(line.slice(5)) : nextEvent();
  }

  const response = await origin.response();
  response.writeHead(200).flushHeaders();
  assert.equal((await nextEvent()).result.status, 200);
  response.write('live');
  assert.equal(atob((await nextEvent()).params.deltaBase64), 'live');

  const closed = once(response, 'close');
  curl.process.kill('SIGINT');
  await withDeadline('the origin to be closed', closed);
});

test('-d without a JSON content type is told what is wrong', async (t) => {
  const { rpc } = await startScene(t);
  const { status, stdout } = await run(['curl', '--fail-with-body', '-d', '{}', rpc]);
  assert.equal(status, 22);
  assert.match(JSON.parse(stdout).error.message, /application\/json/);
});
