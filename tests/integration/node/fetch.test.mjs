// The package's fetch and Node's own, on one table of requests. The caller and the origin must
// see the same from both.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import zlib from 'node:zlib';

import { fetchThrough, SERVERS } from '../../common/node/node-package.mjs';
import { startOrigin } from '../../common/node/servers.mjs';

const ALL_BYTES = Uint8Array.from({ length: 256 }, (_, i) => i);
const LARGE = Buffer.alloc(3 << 20, ALL_BYTES);
const CODERS = { gzip: zlib.gzipSync, br: zlib.brotliCompressSync, deflate: zlib.deflateSync };
// docs/node.md lists these differences.
const FRAMING = ['connection', 'keep-alive', 'transfer-encoding', 'content-length'];
const OWN_DEFAULTS = ['accept-encoding', 'accept-language', 'sec-fetch-mode'];

const digest = (bytes, algorithm = 'sha256') =>
  createHash(algorithm).update(bytes).digest('base64');
const asBytes = (text) => Buffer.from(text).toString('latin1');
const without = (entries, names) => entries.filter(([name]) => !names.includes(name)).sort();
const streamOf = (...chunks) => Readable.toWeb(Readable.from(chunks.map((c) => Buffer.from(c))));
const to = (status, location) => `/?status=${status}&location=${encodeURIComponent(location)}`;
const post = (body, more) => ({ method: 'POST', body, duplex: 'half', ...more });

function form() {
  const data = new FormData();
  data.append('name', 'Zoë');
  data.append('file', new Blob([ALL_BYTES], { type: 'image/png' }), 'a "b".png');
  return data;
}

// It answers as the query says, and adds what it got to `seen`.
const originFor = (seen) => async (request, response) => {
  const body = await buffer(request).catch(() => undefined);
  if (!body) return;
  const boundary = /boundary=(.*)/.exec(request.headers['content-type'])?.[1];
  const settle = (text) => (boundary ? text.replaceAll(boundary, 'BOUNDARY') : text);
  const headers = without(Object.entries(request.headers), [...FRAMING, ...OWN_DEFAULTS]);
  seen.push({
    line: `${request.method} ${request.url}`,
    headers: headers.map(([name, value]) => [name, settle(value)]),
    body: digest(settle(body.toString('latin1'))),
  });

  const query = Object.fromEntries(new URL(request.url, 'http://a').searchParams);
  const { status = 200, phrase, coding, hops, large, empty, fault, raw, ...rest } = query;
  response.sendDate = false;
  let answer = large ? LARGE : Buffer.from(empty ? '' : 'héllo');
  const coders = raw ? { ...CODERS, deflate: zlib.deflateRawSync } : CODERS;
  for (const name of coding?.split(', ') ?? []) answer = coders[name]?.(answer) ?? answer;
  if (coding) response.setHeader('content-encoding', coding);
  for (const [name, value] of Object.entries(rest)) response.setHeader(name, value.split('|'));
  if (hops > 0) return response.writeHead(302, { location: `/?hops=${hops - 1}` }).end();
  response.writeHead(status, phrase);
  if (fault === 'cut') return response.write(answer, () => response.destroy());
  response.end(answer);
};

// Each row gives the arguments of fetch, from the URLs of two origins.
const TABLE = {
  'a GET': (a) => [`${a}/a b/é?q=1 2#part`],
  'a URL object': (a) => [new URL('/x/../y', a)],
  'a Request': (a) => [new Request(a, post('text', { headers: { 'x-a': '1' } }))],
  'a Request and init': (a) => [new Request(a, post('text')), { method: 'PUT' }],
  'a Request with a stream': (a) => [new Request(a, post(streamOf('a', 'b')))],
  HEAD: (a) => [a, { method: 'HEAD' }],
  'a method in lower case': (a) => [a, { method: 'delete' }],
  'a method of its own': (a) => [a, { method: 'PURGE' }],
  'a POST without a body': (a) => [a, { method: 'POST' }],
  'repeated and empty headers': (a) => [
    a,
    {
      headers: [
        ['x-a', '1'],
        ['X-A', '2'],
        ['x-b', ''],
      ],
    },
  ],
  'a UTF-8 header': (a) => [a, { headers: { 'x-a': asBytes('€') } }],
  'its own defaults': (a) => [a, { headers: { 'user-agent': 'me', accept: 'text/plain' } }],
  'a conditional request': (a) => [`${a}/?status=304`, { headers: { 'if-none-match': '"1"' } }],
  'cache: no-store': (a) => [a, { cache: 'no-store' }],
  'cache: no-cache': (a) => [a, { cache: 'no-cache' }],
  'a string': (a) => [a, post('Zoë')],
  'an empty string': (a) => [a, post('')],
  'part of an array': (a) => [a, post(ALL_BYTES.subarray(3, 200))],
  'an ArrayBuffer': (a) => [a, post(ALL_BYTES.slice().buffer)],
  URLSearchParams: (a) => [a, post(new URLSearchParams({ a: 'b c&' }))],
  'a Blob': (a) => [a, post(new Blob([ALL_BYTES], { type: 'a/b' }))],
  FormData: (a) => [a, post(form())],
  'a stream': (a) => [a, post(streamOf('one', 'two'))],
  'a stream with a length': (a) => [a, post(streamOf('ab'), { headers: { 'content-length': 2 } })],
  'an empty stream': (a) => [a, post(streamOf())],
  'a Node stream': (a) => [a, post(Readable.from([Buffer.from('a'), Buffer.from('b')]))],
  'large bodies': (a) => [`${a}/?large=1`, post(LARGE)],
  'an empty answer': (a) => [`${a}/?empty=1`],
  ...Object.fromEntries(
    [201, 204, 205, 300, 404, 500, 999].map((n) => [`status ${n}`, (a) => [`${a}/?status=${n}`]]),
  ),
  'two cookies': (a) => [`${a}/?set-cookie=a%3D1|b%3D2&x-a=1|2`],
  ...Object.fromEntries(
    ['gzip', 'br', 'deflate', 'other'].map((coding) => [
      `the coding ${coding}`,
      (a) => [`${a}/?coding=${coding}`],
    ]),
  ),
  'a large coded body': (a) => [`${a}/?coding=deflate&large=1`],
  'raw deflate': (a) => [`${a}/?coding=deflate&raw=1`, { headers: { 'accept-encoding': 'deflate' } }],
  'a coding on no bytes': (a) => [`${a}/?content-encoding=br&empty=1`],
  ...Object.fromEntries(
    [301, 302, 303, 307, 308].flatMap((status) =>
      ['POST', 'PUT'].map((method) => [
        `${status} after ${method}`,
        (a) => [a + to(status, '/next#part'), { method, body: 'text' }],
      ]),
    ),
  ),
  '303 after HEAD': (a) => [a + to(303, '/'), { method: 'HEAD' }],
  '303 after a stream': (a) => [a + to(303, '/'), post(streamOf('a'))],
  '307 after a Request': (a) => [new Request(a + to(307, '/'), post(new URLSearchParams('a=1')))],
  '307 after a large Blob': (a) => [a + to(307, '/'), post(new Blob([LARGE]))],
  'a redirect to another origin': (a, b) => [
    a + to(302, b),
    { headers: { authorization: 'Bearer x', 'x-kept': '1' } },
  ],
  'a redirect within the origin': (a) => [a + to(302, '/'), { headers: { authorization: 'x' } }],
  'a redirect with no Location': (a) => [`${a}/?status=302`],
  'redirect: manual': (a) => [a + to(302, '/'), { redirect: 'manual' }],
  '20 redirects': (a) => [`${a}/?hops=20`],
  'the right digest': (a) => [a, { integrity: `sha256-${digest('héllo')}` }],
  'a data URL': () => ['data:text/plain,hi'],
};

// The reference drops such headers, and has no reason phrase.
const OUR_TABLE = {
  'a Latin-1 header': (a) => [`${a}/?x-a=é`, { headers: { 'x-a': 'é' } }],
  'a UTF-8 header in the answer': (a) => [`${a}/?x-a=${encodeURIComponent(asBytes('€'))}`],
  'a reason phrase': (a) => [`${a}/?status=418&phrase=No Coffee`],
};

// Both must reject with a TypeError, and ours must give this kind.
const FAILURES = {
  'a relative URL': ['invalid_request', () => ['/path']],
  'another scheme': ['invalid_request', () => ['ftp://127.0.0.1/']],
  'credentials in the URL': ['invalid_request', (a) => [a.replace('//', '//u:p@')]],
  'a GET with a body': ['invalid_request', (a) => [a, { body: 'x' }]],
  'a newline in a header': ['invalid_request', (a) => [a, { headers: { a: 'b\nc: d' } }]],
  'redirect: error': ['redirect', (a) => [a + to(302, '/'), { redirect: 'error' }]],
  '21 redirects': ['too_many_redirects', (a) => [`${a}/?hops=21`]],
  'a redirect to a file': ['protocol', (a) => [a + to(302, 'file:///none')]],
  'a redirect to no URL': ['protocol', (a) => [a + to(302, 'http://[')]],
  '307 after a stream': ['redirect', (a) => [a + to(307, '/'), post(streamOf('a'))]],
  'a short stream': [
    'request_body',
    (a) => [a, post(streamOf('a'), { headers: { 'content-length': 2 } })],
  ],
  'a damaged coding': ['decode', (a) => [`${a}/?content-encoding=deflate`]],
  'a cut body': ['truncated', (a) => [`${a}/?fault=cut`]],
  'the wrong digest': [
    'integrity',
    (a) => [a, { integrity: `sha256-${digest('héllo')} sha512-${digest('x', 'sha512')}` }],
  ],
};

// In Node 18, a clone of any response that is not read keeps the process alive.
const copyOf = (response) => (process.version.startsWith('v18.') ? response : response.clone());

async function describe(response, hasPhrase) {
  const { status, ok, url, redirected, statusText } = copyOf(response);
  return {
    ...{ status, ok, url, redirected },
    isResponse: response instanceof Response,
    statusText: hasPhrase && statusText,
    headers: without([...response.headers], [...FRAMING, 'content-encoding']),
    body: response.body && digest(Buffer.from(await response.arrayBuffer())),
  };
}

for (const [serverName, start] of Object.entries(SERVERS)) {
  test(`through ${serverName}`, async (t) => {
    const isOurs = serverName === 'exec-server';
    const ours = fetchThrough(t, (await start(t)).url);
    const seen = [];
    const [a, b] = [await startOrigin(t, originFor(seen)), await startOrigin(t, originFor(seen))];
    const observe = async (fetch, row) => {
      seen.length = 0;
      const response = await describe(await fetch(...row(a.url, b.url)), isOurs);
      return { response, seen: [...seen] };
    };

    for (const [name, row] of Object.entries({ ...TABLE, ...(isOurs && OUR_TABLE) })) {
      await t.test(name, async () => {
        assert.deepEqual(await observe(ours, row), await observe(globalThis.fetch, row));
      });
    }
    // Node 18's own fetch undoes them in the wrong order.
    await t.test('two codings', async () => {
      assert.equal(await (await ours(`${a.url}/?coding=gzip, br`)).text(), 'héllo');
    });
    // The server leaves alone a coding that the caller has named.
    await t.test('deflate with and without its zlib wrapper, alone or in a series', async () => {
      const init = { headers: { 'accept-encoding': 'deflate, br' } };
      for (const coding of ['deflate', 'deflate, br', 'br, deflate', 'deflate, deflate']) {
        for (const raw of ['', '1']) {
          const url = `${a.url}/?coding=${coding}&raw=${raw}`;
          assert.equal(await (await ours(url, init)).text(), 'héllo');
          assert.ok(LARGE.equals(Buffer.from(await (await ours(`${url}&large=1`, init)).arrayBuffer())));
        }
      }
    });
    for (const [name, [kind, row]] of Object.entries(FAILURES)) {
      await t.test(name, async () => {
        await assert.rejects(observe(globalThis.fetch, row), TypeError);
        const error = await observe(ours, row).catch((thrown) => thrown);
        assert.ok(error instanceof TypeError);
        assert.equal(error.cause.kind, kind);
      });
    }
  });
}
