// Ordinary responses that are easy to refuse or misread.
import assert from 'node:assert/strict';
import net from 'node:net';
import { test } from 'node:test';
import zlib from 'node:zlib';

import { connect } from '../../common/node/rpc.mjs';
import { listen, startOrigin, startServer } from '../../common/node/servers.mjs';

const TEXT = Buffer.from('plain text, '.repeat(20_000));
const valueOf = (result, name) => result.headers.find((header) => header.name === name)?.value;

// ask() makes the origin answer with exactly that head and body, and returns the call's result.
async function startScene(t) {
  let next;
  const heads = [];
  const origin = net.createServer((socket) =>
    socket.once('data', (head) => {
      heads.push(head.toString('latin1'));
      socket.end(next);
    }),
  );
  const { url } = await listen(t, origin);
  const client = await connect(t, (await startServer(t)).url);
  async function ask(head, body = '', params = {}) {
    next = Buffer.concat([Buffer.from(`HTTP/1.1 ${head}\r\nconnection: close\r\n\r\n`, 'latin1'), Buffer.from(body)]);
    const { result, error } = await client.caller.exchange('http/request', { method: 'GET', url, ...params });
    return error ? { error } : { ...result, body: Buffer.from(result.bodyBase64, 'base64') };
  }
  return { ask, heads };
}

test('header values and the reason phrase keep their bytes', async (t) => {
  const { ask, heads } = await startScene(t);
  const headers = [{ name: 'a', value: 'caf\xe9', latin1: true }, { name: 'b', value: '\xe9' }];
  const result = await ask('200 Tr\xe8s bien\r\nset-cookie: v=a\x02b\r\nx: caf\xe9\r\ny: \xc3\xa9', '', { headers });
  assert.deepEqual([result.statusText, result.statusTextLatin1], ['Très bien', true]);
  assert.deepEqual(result.headers.slice(0, 3), [
    { name: 'set-cookie', value: 'v=a\x02b' },
    { name: 'x', value: 'café', latin1: true },
    { name: 'y', value: 'é' },
  ]);
  assert.ok(heads[0].includes('a: caf\xe9\r\nb: \xc3\xa9\r\n'));
  assert.equal((await ask('200 OK\r\nx: a\rb')).error.data.kind, 'protocol');
  const wide = await ask('200 OK', '', { headers: [{ name: 'a', value: '€', latin1: true }] });
  assert.match(wide.error.message, /not Latin-1/);
});

test('br and deflate are decoded unless the caller named them', async (t) => {
  const { ask } = await startScene(t);
  for (const [coding, compress] of [['br', zlib.brotliCompressSync], ['deflate', zlib.deflateSync], ['deflate', zlib.deflateRawSync]]) {
    const head = `200 OK\r\ncontent-encoding: ${coding}\r\ncontent-md5: x\r\ndigest: y`;
    const body = compress(TEXT);
    const decoded = await ask(head, body);
    assert.ok(decoded.body.equals(TEXT));
    assert.deepEqual(decoded.headers.map(({ name }) => name), ['connection']);
    assert.equal((await ask(head, body.subarray(0, -2))).error.data.kind, 'decode');
    for (const params of [{ decompress: false }, { headers: [{ name: 'Accept-Encoding', value: `gzip, ${coding};q=0.5` }] }]) {
      const raw = await ask(head, body, params);
      assert.ok(raw.body.equals(body));
      assert.deepEqual([valueOf(raw, 'content-encoding'), valueOf(raw, 'digest')], [coding, 'y']);
    }
  }
});

test('a transfer coding is always undone', async (t) => {
  const { ask, heads } = await startScene(t);
  const chunked = (bytes) => Buffer.concat([Buffer.from(`${bytes.length.toString(16)}\r\n`), bytes, Buffer.from('\r\n0\r\n\r\n')]);
  const head = '200 OK\r\ntransfer-encoding: gzip, chunked';
  for (const decompress of [true, false]) {
    const result = await ask(head, chunked(zlib.gzipSync(TEXT)), { decompress });
    assert.ok(result.body.equals(TEXT));
    assert.equal(valueOf(result, 'transfer-encoding'), 'chunked');
  }
  const twice = await ask(`${head}\r\ncontent-encoding: br`, chunked(zlib.gzipSync(zlib.brotliCompressSync(TEXT))));
  assert.ok(twice.body.equals(TEXT));
  const half = zlib.gzipSync(TEXT).subarray(0, 200);
  assert.equal((await ask('200 OK\r\ntransfer-encoding: gzip', half)).error.data.kind, 'decode');
  assert.equal((await ask(head, chunked(zlib.gzipSync(TEXT)).subarray(0, -5))).error.data.kind, 'truncated');
  assert.doesNotMatch(heads[0], /^(te|connection):/im);
});

test('a part of a compressed body is left as it is', async (t) => {
  const { ask } = await startScene(t);
  const body = zlib.gzipSync(TEXT);
  const head = (last) => `206 Partial\r\ncontent-encoding: gzip\r\ncontent-range: bytes 0-${last}/${body.length}`;
  assert.ok((await ask(head(9), body.subarray(0, 10))).body.equals(body.subarray(0, 10)));
  assert.ok((await ask(head(body.length - 1), body)).body.equals(TEXT));
});

test("a redirect to another origin keeps MCP's headers, and logs a dropped credential", async (t) => {
  const target = await startOrigin(t, (request, response) => response.end(JSON.stringify(request.headers)));
  const first = await startOrigin(t, (_request, response) => response.writeHead(307, { location: target.url }).end());
  const server = await startServer(t);
  const names = ['mcp-protocol-version', 'mcp-method', 'mcp-name', 'mcp-session-id', 'authorization'];
  const headers = names.map((name) => ({ name, value: 'hush' }));
  const result = await (await connect(t, server.url)).fetch({ method: 'POST', url: first.url, headers });
  assert.deepEqual(names.filter((name) => name in JSON.parse(result.body)), names.slice(0, 3));
  await server.waitForStderr(`a redirect from ${first.url} to ${target.url} dropped authorization`);
  assert.doesNotMatch(server.stderr, /hush/);
});
