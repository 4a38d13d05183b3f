// No call breaks or blocks another.
import assert from 'node:assert/strict';

import { connect } from '../../common/node/rpc.mjs';
import { startServer } from '../../common/node/servers.mjs';
import { gate, waitUntil, withDeadline } from '../../common/node/wait.mjs';
import { KiB, MiB, cancel, http2Row, row, versionsOf } from './scene.mjs';

row('clients that call at the same time have a connection each', async ({ start }) => {
  const scene = await start();
  const calls = [scene.client, await scene.addClient()].map((client) => client.stream('/hold'));
  await Promise.all(calls.map((call) => call.reply));
  assert.equal(scene.relay.pipes.length, 2);
});

http2Row('a client does not get the idle connection of another', async ({ start }) => {
  const scene = await start();
  const other = await scene.addClient();
  for (const client of [scene.client, other, scene.client, other]) await client.expectEcho();
  assert.equal(scene.sessions.length, 2);
});

row('a stalled upload blocks no other call, not even of its own client', async ({ start }) => {
  const arrival = gate();
  const scene = await start(() => arrival.open());
  const stalled = scene.client.upload('/');
  await withDeadline('the upload', arrival.opened);
  scene.relay.pipes[0].near.unpipe();
  stalled.delta(Buffer.alloc(64 * KiB));
  await scene.client.expectEcho();
  await (await scene.addClient()).expectEcho();
});

row('a stalled handshake blocks no other call for long', async ({ start }) => {
  const scene = await start();
  scene.relay.onPipe = () => scene.relay.pipes.length === 1;
  const stalled = scene.client.stream('/hold');
  await waitUntil('the handshake', () => scene.relay.pipes.length === 1);
  await (await scene.addClient()).expectEcho();
  await Promise.all(['a', 'b', 'c'].map((text) => scene.client.expectEcho(text)));
  cancel(stalled);
  assert.deepEqual((await stalled.reply).error.data, { kind: 'cancelled', sent: false });
});

row('calls that fail or are cancelled spare the one beside them', async ({ start }) => {
  const beside = gate();
  const handlers = {
    '/beside': (response) => beside.open(response.writeHead(200)),
    '/reset': (response) => response.write('part', () => response.destroy(new Error('cut'))),
    '/bulk': (response) => response.end(Buffer.alloc(4 * MiB)),
    '/silent': () => {},
    '/garbled': (response) => response.writeHead(200, { 'content-encoding': 'gzip' }).write('no gzip'),
  };
  const { client } = await start((request, response) => handlers[request.url](response));
  const call = client.stream('/beside');
  const response = await withDeadline('the first call', beside.opened);
  for (let round = 0; round < 10; ++round) {
    const bulk = client.stream('/bulk', { windowBytes: 1 });
    await bulk.reply;
    cancel(bulk);
  }
  assert.equal((await client.get('/reset')).error.data.kind, 'truncated');
  assert.equal((await client.get('/garbled')).error.data.kind, 'decode');
  assert.equal((await client.get('/silent', { timeoutMs: 100 })).error.data.kind, 'timeout');
  response.end('whole');
  assert.deepEqual([(await call.ended()).error, String(call.body)], [null, 'whole']);
});

const headersOf = (size) =>
  Array.from({ length: Math.ceil(size / 10_000) }, (_, index) => ({ name: `x-${index}`, value: '~'.repeat(10_000) }));

for (const size of [20_000, 40_000, 70_000, 250_000]) {
  row(`${size} bytes of request headers arrive`, async ({ start }) => {
    const count = (request, response) => response.end(String(request.rawHeaders.join('').split('~').length - 1));
    const { client } = await start(count, { origin: { settings: { maxHeaderListSize: MiB } } });
    for (const params of [{}, { method: 'POST', bodyBase64: btoa('body') }, { method: 'DELETE' }]) {
      const { error, body } = await client.get('/', { headers: headersOf(size), ...params });
      assert.deepEqual([error, String(body)], [undefined, String(size)]);
    }
  });
}

row('200,000 bytes of response headers arrive', async ({ protocol, start }) => {
  const headers = Object.fromEntries(headersOf(200_000).map(({ name, value }) => [name, value]));
  const answer = (_request, response) => response.writeHead(200, headers).end();
  const scene = await start(answer, { origin: { maxSendHeaderBlockLength: MiB } });
  const result = await scene.client.post('/', '');
  assert.equal(result.headers?.filter(({ value }) => value.length === 10_000).length, 20);
  assert.deepEqual(versionsOf(scene), [protocol.version]);
});

row('a URL of 60,000 bytes arrives', async ({ start }) => {
  const { client } = await start((request, response) => response.end(String(request.url.length)));
  const { error, body } = await client.get(`/${'~'.repeat(59_999)}`);
  assert.deepEqual([error, String(body)], [undefined, '60000']);
});

http2Row('--http1.1 and no flag at all speak HTTP/1.1 to an origin that has both', async ({ t, start }) => {
  const scene = await start();
  for (const flags of [[], ['--http1.1']]) {
    const server = await startServer(t, [...flags, ...scene.serverFlags.slice(1)]);
    assert.equal((await (await connect(t, server.url)).fetch({ method: 'GET', url: `${scene.url}/echo` })).status, 200);
  }
  assert.deepEqual(versionsOf(scene), ['1.1']);
});

http2Row('a burst shares one connection', async ({ start }) => {
  const scene = await start();
  await Promise.all(Array.from({ length: 80 }, (_, index) => scene.client.expectEcho(`<${index}>`)));
  assert.equal(scene.relay.pipes.length, 1);
});

http2Row('an origin that speaks nothing else gets large and streamed bodies over HTTP/2', async ({ start }) => {
  const scene = await start(undefined, { origin: { allowHTTP1: false } });
  await scene.client.expectEcho('a'.repeat(MiB));
  const call = scene.client.upload('/echo');
  await call.upload(Buffer.from('streamed'));
  assert.deepEqual([(await call.ended()).error, String(call.body)], [null, 'streamed']);
  assert.deepEqual([versionsOf(scene), scene.sessions.length], [['2.0'], 1]);
});
