// One table of ordinary requests, sent to us and to the real `codex exec-server`. The answers, and
// what the origin received, must agree but for what docs/compatibility.md lists.
import assert from 'node:assert/strict';
import http from 'node:http';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import zlib from 'node:zlib';

import { connect } from '../common/node/rpc.mjs';
import { listen, startReference, startServer } from '../common/node/servers.mjs';

const everyByte = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const large = Buffer.alloc(3_000_001, everyByte);
// "compressed by zstd", as `zstd` writes it. Node 18 has no zstd.
const zstdFrame = Buffer.from('KLUv/SASkQAAY29tcHJlc3NlZCBieSB6c3Rk', 'base64');

const headers = (...pairs) => pairs.map(([name, value]) => ({ name, value }));
const withBody = (method, body) => ({ method, bodyBase64: Buffer.from(body).toString('base64') });

// Each row has what differs from a plain GET of `/` that is answered with 200 and "ok":
// `scheme`, `userinfo`, `path`, `params`, whether it `fails`, and the origin's `status`,
// `replyHeaders`, `pieces` (chunked) or `raw` bytes.
const fetches = {
  'plain GET': {},
  'query and fragment': { path: '/a/b?x=1&y=%20+#fragment' },
  'URL to normalise': { path: '/a b/./c/%2e%2E/é\\d|^?q=a b\'"{}' },
  'bare question mark': { path: '/?' },
  'JSON POST': {
    params: {
      ...withBody('POST', '{"a":1}'),
      headers: headers(['Content-Type', 'application/json'], ['Accept', 'text/event-stream']),
    },
  },
  'binary PUT': { params: withBody('PUT', everyByte) },
  'large PATCH': { params: withBody('PATCH', large) },
  'GET with a body': { params: withBody('GET', 'text') },
  DELETE: { params: { method: 'DELETE' }, status: 204 },
  HEAD: { params: { method: 'HEAD' }, replyHeaders: ['Content-Length', '2'] },
  PURGE: { params: { method: 'PURGE' } },
  'repeated and empty request headers': {
    params: { headers: headers(['B', '1'], ['A', ''], ['b', '2'], ['User-Agent', 'é']) },
  },
  'own Host and Accept-Encoding': {
    params: { headers: headers(['Host', 'virtual.test'], ['Accept-Encoding', 'identity']) },
  },
  userinfo: { userinfo: 'us%40er:pass@' },
  'null body and timeout': { params: { bodyBase64: null, timeoutMs: null, unknown: 1 } },
  'repeated and empty response headers': {
    replyHeaders: ['Set-Cookie', 'a=1', 'X-Empty', '', 'Set-Cookie', 'b=2'],
  },
  'not modified': { status: 304 },
  unauthorized: { status: 401, replyHeaders: ['WWW-Authenticate', 'Basic'], userinfo: 'a:b@' },
  'server error': { status: 503 },
  'empty body': { pieces: [] },
  'large binary body': { pieces: [large] },
  'event stream': { pieces: ['data: 1\n\n', 'data: 2\n\n', 'data: 3\n\n'] },
  gzip: { replyHeaders: ['Content-Encoding', 'gzip'], pieces: [zlib.gzipSync(large)] },
  zstd: { replyHeaders: ['Content-Encoding', 'zstd'], pieces: [zstdFrame] },
  'brotli that the caller asked for': {
    params: { headers: [{ name: 'Accept-Encoding', value: 'br' }] },
    replyHeaders: ['Content-Encoding', 'br'],
    pieces: [zlib.brotliCompressSync('text')],
  },
  'body that ends with the connection': { raw: 'HTTP/1.0 200 OK\r\n\r\nto the end' },
  'early hints': {
    raw: 'HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.0 200 OK\r\nX-A: b\r\n\r\nok',
  },
  'stopped redirect': {
    params: { redirectPolicy: 'stop' },
    status: 302,
    replyHeaders: ['Location', '/moved'],
  },
  'policy as an object, and a header as an array': {
    params: { redirectPolicy: { stop: null }, headers: [['a', 'b']] },
    status: 302,
    replyHeaders: ['Location', '/moved'],
  },
  'redirect without a location': { status: 302 },
  'endless redirect': { status: 302, replyHeaders: ['Location', '/'], fails: true },
  'cut body': { raw: 'HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart', fails: true },
  'not HTTP': { raw: 'hello\r\n\r\n', fails: true },
  'zero timeout': { params: { timeoutMs: 0 }, fails: true },
  'bad method': { params: { method: 'A B' }, fails: true },
  'bad URL': { params: { url: 'no scheme' }, fails: true },
  'other scheme': { scheme: 'ftp', fails: true },
  'bad base64': { params: { bodyBase64: 'YQ' }, fails: true },
  'bad header': { params: { headers: headers(['a', 'b\r\nc']) }, fails: true },
};
for (const status of [300, 301, 302, 303, 307, 308]) {
  for (const method of ['POST', 'PUT']) {
    fetches[`${method} redirected by ${status}`] = {
      params: { ...withBody(method, 'text'), headers: headers(['Content-Type', 'a/b']) },
      status,
      replyHeaders: ['Location', '/moved'],
    };
  }
}

// By name, and in wire order within a name: the reference keeps no more order than that.
const sorted = (list) => [...list].sort((a, b) => a.name.localeCompare(b.name));

// Answers by `origin.row`, and keeps what it received in `origin.seen`.
async function startTableOrigin(t) {
  const origin = {};
  const server = http.createServer(async (request, response) => {
    const received = [];
    for (let at = 0; at < request.rawHeaders.length; at += 2) {
      received.push({ name: request.rawHeaders[at].toLowerCase(), value: request.rawHeaders[at + 1] });
    }
    origin.seen.push({
      line: `${request.method} ${request.url} HTTP/${request.httpVersion}`,
      // The reference adds a Referer to a redirected request.
      headers: sorted(received.filter(({ name }) => name !== 'referer')),
      body: await buffer(request),
    });
    const row = request.url === '/moved' ? {} : origin.row;
    if (row.raw) {
      request.socket.end(row.raw);
      return;
    }
    response.sendDate = false;
    response.writeHead(row.status ?? 200, row.replyHeaders ?? []);
    for (const piece of row.pieces ?? ['ok']) response.write(piece);
    response.end();
  });
  return Object.assign(origin, await listen(t, server));
}

// The texts of failures are our own, so only their codes are compared.
async function outcome(client, origin, row, streamResponse) {
  Object.assign(origin, { row, seen: [] });
  const { scheme = 'http', userinfo = '', path = '/' } = row;
  const url = `${scheme}://${userinfo}127.0.0.1:${origin.port}${path}`;
  const answer = await client.fetch({ method: 'GET', url, requestId: 'r', streamResponse, ...row.params });
  if (answer.error) return { failed: true, code: answer.error.code, seen: origin.seen };
  const { status, body, streamError } = answer;
  return { failed: streamError !== null, status, headers: sorted(answer.headers), body, seen: origin.seen };
}

test('we answer as the reference does', async (t) => {
  const origin = await startTableOrigin(t);
  const ours = await connect(t, (await startServer(t)).url);
  const theirs = await connect(t, (await startReference(t)).url);

  for (const [name, row] of Object.entries(fetches)) {
    await t.test(name, async () => {
      for (const streamed of [false, true]) {
        const expected = await outcome(theirs, origin, row, streamed);
        assert.equal(expected.failed, row.fails ?? false, 'the row does not do what it says');
        assert.deepEqual(await outcome(ours, origin, row, streamed), expected);
      }
    });
  }

  await t.test('other methods', async () => {
    for (const method of ['environment/status', 'initialize', 'initialized', 'no/such']) {
      const params = method === 'initialize' ? { clientName: 'again' } : {};
      const [mine, expected] = await Promise.all(
        [ours, theirs].map(({ caller }) => caller.exchange(method, params)),
      );
      assert.deepEqual(Object.keys(mine).sort(), Object.keys(expected).sort());
      assert.deepEqual(mine.result ?? mine.error.code, expected.result ?? expected.error.code);
    }
  });

  await t.test('a stream id that is in use', async (t) => {
    const silent = await listen(t, net.createServer((socket) => {
      socket.on('error', () => {}).once('data', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
    }));
    const params = { method: 'GET', url: silent.url, requestId: 'held', streamResponse: true };
    const errors = [];
    for (const { caller } of [ours, theirs]) {
      await caller.call('http/request', params);
      errors.push((await caller.exchange('http/request', params)).error);
    }
    assert.equal(errors[1].code, -32602);
    assert.deepEqual(errors[0], errors[1]);
  });
});
