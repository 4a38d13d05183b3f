// `exec-server fetch` beside the real curl, against the reference, and against a faulty server.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';

import { tempDir } from '../common/node/cleanup.mjs';
import { run } from '../common/node/process.mjs';
import { startScriptedServer } from '../common/node/scripted-server.mjs';
import { serverBinary, startOrigin, startReference, startServer } from '../common/node/servers.mjs';

const runFetch = (serverUrl, args, options) =>
  run([serverBinary, 'fetch', '--server', serverUrl, ...args], options);

test('the same flags send the same request as curl', async (t) => {
  const server = await startServer(t);
  const origin = await startOrigin(t, async (request, response) => {
    const { method, url, headers } = request;
    const body = (await buffer(request)).toString('latin1');
    response.end(JSON.stringify({ method, url, body, ...headers, 'user-agent': undefined }));
  });
  const cwd = tempDir(t);
  fs.writeFileSync(path.join(cwd, 'body'), 'a=1\r\n&b=\xff\n', 'latin1');
  fs.writeFileSync(path.join(cwd, 'headers'), 'X-A: 1\r\nX-B: 2\r\n');

  for (const flags of [
    [],
    ['-XDELETE'],
    ['-d', 'a=1', '-d', 'b c'],
    ['-d', ''],
    ['-d', '-1'],
    ['-d', '[1,2]'],
    ['-d', '@body'],
    ['-d', '@-'],
    ['--data-binary', '@body', '-X', 'PUT'],
    ['--data-binary', '@-'],
    ['--data-raw', '@body'],
    ['--json', '[{"a":', '--json', '1}]'],
    ['--json', '[]', '-H', 'accept: text/event-stream'],
    ['-d', 'x', '-H', 'Content-Type:'],
    ['-H', 'X-Two: 1', '-H', 'X-Two: a;b', '-H', 'X-Empty;'],
    ['-H', '@headers'],
  ]) {
    const args = ['-sS', ...flags, `${origin.url}/path?q=1`];
    const options = { cwd, input: 'from\nstdin\n' };
    const [ours, curl] = await Promise.all([
      runFetch(server.url, args, options),
      run(['curl', ...args], options),
    ]);
    assert.equal(ours.status, 0, `${flags}: ${ours.stderr}`);
    assert.deepEqual(JSON.parse(ours.stdout), JSON.parse(curl.stdout), `${flags}`);
  }
});

test('it works against the reference', async (t) => {
  const reference = await startReference(t);
  const origin = await startOrigin(t, async (request, response) => {
    const body = await buffer(request);
    if (request.url === '/echo') response.end(body);
    if (request.url === '/moved') response.writeHead(307, { location: '/echo' }).end();
    if (request.url === '/gzip') response.writeHead(200, { 'content-encoding': 'gzip' }).end(gzipSync('text'));
    if (request.url === '/cut') response.write('half', () => response.destroy());
  });
  const get = (target, args = [], options = {}) =>
    runFetch(reference.url, [...args, origin.url + target], options);

  // In base64, this is more than the reference takes in one frame.
  const input = randomBytes(13 << 20);
  const echoed = await get('/moved', ['-L', '--data-binary', '@-'], { input });
  assert.equal(echoed.status, 0, echoed.stderr);
  assert.ok(echoed.bytes.equals(input));
  assert.match((await get('/moved', ['-I'])).stdout, /^HTTP\/1.1 307 /);
  assert.equal((await get('/gzip')).stdout, 'text');
  assert.equal((await get('/cut')).status, 18);
  assert.equal((await get('/hung', ['-m', '0.05'])).status, 28);
});

test('a server that breaks the protocol is never taken for a whole body', async (t) => {
  const cases = {
    '`seq` 3 where 2 was due': (peer) => [peer.reply(), peer.delta(1, 'a'), peer.delta(3, 'c')],
    '`seq` 1 where 2 was due': (peer) => [peer.reply(), peer.delta(1, 'a'), peer.delta(1, 'a')],
    'before the reply': (peer) => peer.delta(1, 'a'),
    'answered twice': (peer) => [peer.reply(), peer.reply()],
    'not base64': (peer) => [peer.reply(), peer.delta(1, '', { deltaBase64: '!' })],
    'not an HTTP header': (peer) => peer.reply([{ name: 'a', value: 'b\r\nc: d' }]),
    'not JSON': (peer) => peer.socket.send('{'),
    unreadable: (peer) => peer.send({ id: -1, error: { code: -32600, message: 'unreadable' } }),
    'code 1000: bye': (peer) => [peer.reply(), peer.socket.close(1000, 'bye')],
  };
  for (const [reason, script] of Object.entries(cases)) {
    const { status, stderr } = await runFetch(await startScriptedServer(t, script), ['localhost']);
    assert.equal(status, 121, `${reason}: ${stderr}`);
    assert.ok(stderr.includes(reason), stderr);
  }
});
