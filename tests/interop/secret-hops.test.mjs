// How a secret travels, and what becomes of the response to a hop that carried one.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';

import { ALLOW_LOOPBACK, startWithPolicy } from './support/policy.mjs';
import { startOrigin } from './support/servers.mjs';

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
