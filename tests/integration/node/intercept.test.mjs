// Cassettes that catch the process's own HTTP, and discard().
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http, { get } from 'node:http';
import https from 'node:https';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import zlib from 'node:zlib';

import WebSocket from 'ws';

import { fetchThrough, openCassette } from '../../common/node/node-package.mjs';
import { harPath, writeHar } from '../../common/node/recording.mjs';
import { startOrigin, startServer } from '../../common/node/servers.mjs';

delete process.env.CI;
delete process.env.EXEC_SERVER_CASSETTE_MODE;

const intercept = true;
const earlyFetch = globalThis.fetch;
const { get: earlyGet } = http;
const read = async (request) => text((await once(request, 'response'))[0]);

test('every way of asking is recorded and replayed, and let go at the end', async (t) => {
  let count = 0;
  const origin = await startOrigin(t, async (request, response) => {
    if (request.url === '/moved') return response.writeHead(302, { location: '/there' }).end();
    const body = `${++count} ${request.url} ${await text(request)}`;
    return response.setHeader('content-encoding', 'gzip').end(zlib.gzipSync(body));
  });
  const askAll = async () => [
    await (await fetch(`${origin.url}/global`)).text(),
    await (await earlyFetch(`${origin.url}/early`, { method: 'POST', body: 'é' })).text(),
    await (await earlyFetch(`${origin.url}/moved`)).text(),
    await read(http.request(`${origin.url}/request`, { method: 'PUT' }).end('sent')),
    await read(get(`${origin.url}/named`)),
  ];
  const file = harPath(t);
  for (const mode of ['record', 'replay']) {
    const tape = await openCassette(t, file, { intercept, mode });
    assert.deepEqual(await askAll(), ['1 /global ', '2 /early é', '3 /there ', '4 /request sent', '5 /named ']);
    await tape.close();
  }
  assert.equal(await (await fetch(`${origin.url}/after`)).text(), '6 /after ');
  assert.equal(globalThis.fetch, earlyFetch);
});

test('in replay nothing reaches the origin, and a miss that is caught fails close()', async (t) => {
  const origin = await startOrigin(t, () => assert.fail('the origin was reached'));
  const stubs = writeHar(t, [
    { request: { method: 'GET', url: `https://127.0.0.1:${origin.port}/` }, response: { status: 200, content: { text: 'stub' } } },
    { request: { method: 'GET', url: `${origin.url}/down` }, response: { _failure: 'connect' } },
  ]);
  const tape = await openCassette(t, stubs, { intercept });
  assert.equal(await read(https.get(`https://127.0.0.1:${origin.port}/`)), 'stub');
  await assert.rejects(read(http.get(`${origin.url}/down`)), { code: 'ECONNREFUSED' });
  await assert.rejects(read(http.get(`${origin.url}/other`)), /no recorded answer/);
  await assert.rejects(earlyFetch(`${origin.url}/other`), ({ cause }) => cause.kind === 'replay_miss');
  await assert.rejects(once(new WebSocket(origin.url), 'open'), /only `exec-server run` records/);
  await assert.rejects(tape.close(), /no recorded answer for GET .*\/other/);
});

test('a request is neither changed nor let past', async (t) => {
  const seen = [];
  const origin = await startOrigin(t, async (request, response) => response.end(String(seen.push(request.url + (await text(request))))));
  const tape = await openCassette(t, harPath(t), { intercept });
  await read(http.get({ host: '127.0.0.1', port: origin.port, path: '//other.example/a' }));
  const waiting = http.request(`${origin.url}/b`, { method: 'PUT', headers: { expect: '100-continue' } });
  await read(waiting.on('continue', () => waiting.end(' sent')));
  await assert.rejects(read(http.request(origin.url, { headers: { 'content-length': 1 } }).end('a')), /GET with a body/);
  await assert.rejects(read(earlyGet(origin.url)), /cannot be intercepted/);
  await assert.rejects(tape.close(), /cannot be intercepted/);
  assert.deepEqual(seen, ['//other.example/a', '/b sent']);
});

test('one cassette intercepts at a time, and the other kinds work beside it', async (t) => {
  const origin = await startOrigin(t, (_request, response) => response.end('live'));
  const server = await startServer(t);
  const first = await openCassette(t, harPath(t), { intercept });
  await assert.rejects(openCassette(t, harPath(t), { intercept }), /is still intercepting/);
  const second = await openCassette(t, harPath(t));
  for (const ask of [second.fetch, fetchThrough(t, server.url)]) assert.equal(await (await ask(origin.url)).text(), 'live');
  assert.deepEqual(first.requests, []);
});

for (const options of [{ mode: 'record' }, { mode: 'extend' }, { mode: 'extend', stable: false }]) {
  test(`discard() keeps the old file, with ${JSON.stringify(options)}`, async (t) => {
    const origin = await startOrigin(t, (_request, response) => response.end('new'));
    const file = writeHar(t, [{ request: { method: 'GET', url: `${origin.url}/old` }, response: { status: 200 } }]);
    const before = fs.readFileSync(file, 'utf8');
    const tape = await openCassette(t, file, options);
    assert.equal(await (await tape.fetch(origin.url)).text(), 'new');
    await tape.discard();
    await tape.close();
    assert.equal(fs.readFileSync(file, 'utf8'), before);
    assert.deepEqual(fs.readdirSync(path.dirname(file)), ['tape.har']);
  });
}
