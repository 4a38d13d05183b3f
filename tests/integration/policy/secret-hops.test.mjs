// How a secret travels, and what becomes of the response to a hop that carried one.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';

import { WebSocket, WebSocketServer } from 'ws';

import { connectForCalls } from '../../common/node/calls.mjs';
import { ALLOW_LOOPBACK, reload, startWithPolicy } from '../../common/node/policy.mjs';
import { listen, startBridge, startOrigin } from '../../common/node/servers.mjs';

const TOKEN = 'tok-4f9a/1c7e+2b';
const startWithSecret = (t, keys = '', args = []) =>
  startWithPolicy(t, `${ALLOW_LOOPBACK}[[secret]]\nenv = "KEY"\nhosts = "127.0.0.1:*"\n${keys}`, {
    env: { KEY: TOKEN },
    args,
  });
const headerOf = ({ headers }, wanted) => headers.find(({ name }) => name === wanted)?.value;

test('a query secret replaces its parameter, and shows in no result, log or recording', async (t) => {
  const seen = [];
  const origin = await startOrigin(t, ({ url, headers }, response) => {
    seen.push([url, headers.authorization]);
    response.statusMessage = `at ${url}`;
    if (url.startsWith('/old')) response.writeHead(302, { location: url.replace('old', 'new') });
    response.end(`${url} ${decodeURIComponent(url)}`);
  });
  const scene = await startWithSecret(t, 'query = "api key"', [
    ...['--record', 'tape.har', '--log-level', 'debug'],
  ]);
  const { result } = await scene.client.caller.exchange('http/request', {
    method: 'GET',
    url: `${origin.url}/old?a=%2f&api%20key=placeholder&b`,
    requestId: 'r',
  });
  await scene.fetch(`${origin.url}/bare`);
  const sent = `api%20key=${encodeURIComponent(TOKEN)}`;
  assert.deepEqual(seen, [
    [`/old?a=%2f&b&${sent}`, undefined],
    [`/new?a=%2f&b&${sent}`, undefined],
    [`/bare?${sent}`, undefined],
  ]);
  await origin.stop();
  const failed = await scene.fetch(origin.url);
  await scene.server.stop();
  const shown = [JSON.stringify([result, failed]), atob(result.bodyBase64), scene.server.stderr];
  assert.match(scene.read('tape.har'), /\/bare/);
  assert.doesNotMatch(shown + scene.read('audit') + scene.read('tape.har'), /4f9a/);
});

for (const password of ['', 'x-oauth-basic']) {
  test(`with basic_password = "${password}" the secret is the user name`, async (t) => {
    let seen;
    const origin = await startOrigin(t, ({ headers }, response) => {
      seen = headers.authorization;
      response.end(`${seen} ${atob(seen.slice(6))}`);
    });
    const scene = await startWithSecret(t, `basic_password = "${password}"`);
    const { body } = await scene.fetch(origin.url);
    assert.equal(seen, `Basic ${btoa(`${TOKEN}:${password}`)}`);
    assert.match(`${body}`, new RegExp(`^Basic \\*+ \\*{16}:${password}$`));
  });
}

// Compresses when it may, as a CDN does. /stored is a file that is kept compressed.
async function startFileServer(t, file) {
  const offers = [];
  const origin = await startOrigin(t, ({ url, headers }, response) => {
    offers.push(headers['accept-encoding']);
    const isPacked = url === '/stored' || /gzip/.test(headers['accept-encoding']);
    const whole = isPacked ? gzipSync(file) : Buffer.from(file);
    const body = headers.range ? whole.subarray(2, 10) : whole;
    if (isPacked) response.setHeader('content-encoding', 'gzip');
    response.setHeader('content-md5', createHash('md5').update(body).digest('base64'));
    response.writeHead(headers.range ? 206 : 200, { 'content-length': body.length }).end(body);
  });
  return { ...origin, offers };
}

test('a caller that wants raw bytes is offered no encoding, and keeps the length', async (t) => {
  const origin = await startFileServer(t, 'x'.repeat(5000));
  const scene = await startWithSecret(t);
  for (const method of ['HEAD', 'GET']) {
    const answer = await scene.fetch(origin.url, { method, decompress: false });
    assert.equal(headerOf(answer, 'content-length'), '5000');
    assert.ok(headerOf(answer, 'content-md5'));
  }
  assert.deepEqual(origin.offers, [undefined, 'identity']);
  const stored = await scene.fetch(`${origin.url}/stored`, { method: 'HEAD', decompress: false });
  assert.equal(headerOf(stored, 'content-length'), `${gzipSync('x'.repeat(5000)).length}`);
});

test('a range is asked for plainly, and part of a compressed file passes as it is', async (t) => {
  const origin = await startFileServer(t, 'abcdefghijklmnop');
  const scene = await startWithSecret(t);
  const headers = [
    { name: 'range', value: 'bytes=2-9' },
    { name: 'accept-encoding', value: 'gzip' },
  ];
  assert.equal(`${(await scene.fetch(origin.url, { headers, decompress: false })).body}`, 'cdefghij');
  const part = await scene.fetch(`${origin.url}/stored`, { headers, decompress: false });
  assert.deepEqual(part.body, gzipSync('abcdefghijklmnop').subarray(2, 10));
  assert.equal(headerOf(part, 'content-encoding'), 'gzip');
});

test('a body that had to be decoded loses its digest', async (t) => {
  const origin = await startFileServer(t, `<${TOKEN}>`);
  const scene = await startWithSecret(t);
  const answer = await scene.fetch(`${origin.url}/stored`, { decompress: false });
  assert.equal(`${answer.body}`, `<${'*'.repeat(16)}>`);
  assert.equal(headerOf(answer, 'content-md5'), undefined);
});

test('a WebSocket has the secret on its handshake, and no message waits or breaks', async (t) => {
  const server = http.createServer();
  const arrival = once(new WebSocketServer({ server, perMessageDeflate: true }), 'connection');
  const origin = await listen(t, server);
  const scene = await startWithSecret(t, '', ['--allow', '127.0.0.1:*', '--allow-upgrade']);
  const client = await connectForCalls(t, scene.server.url);
  const call = client.start({
    method: 'GET',
    url: origin.url,
    upgrade: 'websocket',
    headers: [
      { name: 'sec-websocket-key', value: btoa('0123456789abcdef') },
      { name: 'sec-websocket-version', value: '13' },
      { name: 'sec-websocket-extensions', value: 'permessage-deflate' },
    ],
  });
  assert.equal((await call.reply).result.status, 101);
  const [socket, { headers }] = await arrival;
  assert.equal(headers.authorization, `Bearer ${TOKEN}`);
  for (const text of [`it ends in ${TOKEN.slice(0, 5)}`, `<${TOKEN}>`]) {
    socket.send(text);
    const frame = Buffer.from(`\x81${String.fromCharCode(text.length)}${text.replace(TOKEN, '*'.repeat(16))}`, 'latin1');
    await call.until('a whole frame', () => call.body.length >= frame.length);
    assert.deepEqual(Buffer.concat(call.pieces.splice(0)), frame);
  }

  scene.write('policy.toml', 'deny.hosts = "127.0.0.1"');
  await reload(scene.server);
  assert.match((await call.ended()).error, /denied by the policy's rule/);
});

test('a message in fragments is scrubbed whole', async (t) => {
  const server = http.createServer();
  new WebSocketServer({ server }).on('connection', (socket) => {
    for (const letter of `é ${TOKEN}`) socket.send(letter, { fin: false });
    socket.send(' end');
  });
  const scene = await startWithSecret(t, '', ['--allow', '127.0.0.1:*', '--allow-upgrade']);
  const socket = new WebSocket((await startBridge(t, (await listen(t, server)).url, scene.server.url)).url);
  assert.equal(`${(await once(socket, 'message'))[0]}`, `é ${'*'.repeat(16)} end`);
  socket.terminate();
});

test('a hundred secrets are all scrubbed from a large body', async (t) => {
  const tokens = Array.from({ length: 100 }, (_, i) =>
    createHash('sha256').update(`${i}`).digest('base64'),
  );
  const withGaps = (texts) => texts.join('plain text, '.repeat(2000));
  const origin = await startOrigin(t, ({ headers }, response) =>
    response.end(withGaps(tokens.map((_, i) => headers[`x-key-${i}`]))),
  );
  const blocks = tokens.map(
    (_, i) => `[[secret]]\nenv = "K${i}"\nheader = "x-key-${i}"\nhosts = "127.0.0.1:*"\n`,
  );
  const scene = await startWithPolicy(t, ALLOW_LOOPBACK + blocks.join(''), {
    env: Object.fromEntries(tokens.map((token, i) => [`K${i}`, token])),
  });
  const { body } = await scene.fetch(origin.url, { streamResponse: true });
  assert.ok(`${body}` === withGaps(tokens.map(() => '*'.repeat(44))));
});
