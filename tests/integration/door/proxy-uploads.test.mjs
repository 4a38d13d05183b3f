// Bodies of any size through the proxy, the bridge and `fetch`.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { test } from 'node:test';

import { defer, tempDir } from '../../common/node/cleanup.mjs';
import { run, start } from '../../common/node/process.mjs';
import {
  floodUntilStalled,
  startProxy,
  startTlsOrigin,
  succeed,
  tlsThrough,
  transcribe,
} from '../../common/node/proxy.mjs';
import { serverBinary, startBridge, startOrigin, startServer } from '../../common/node/servers.mjs';
import { gate } from '../../common/node/wait.mjs';

const MiB = 1 << 20;
const sha = (bytes) => createHash('sha256').update(bytes).digest('hex');

// Answers with how the body was framed, and its digest.
function describeBody(request, response) {
  const hash = createHash('sha256');
  const framing = request.headers['content-length'] ?? request.headers['transfer-encoding'];
  request
    .on('data', (piece) => hash.update(piece))
    .on('end', () => response.end(`${framing} ${hash.digest('hex')}`));
}

// An origin whose first request the test handles itself.
async function startHeld(t) {
  const arrival = gate();
  const origin = await startOrigin(t, (request, response) => arrival.open([request, response]));
  return { ...origin, next: arrival.opened };
}

function beginPut(t, proxy, url, framing) {
  const socket = net.connect(proxy.port, '127.0.0.1');
  defer(t, () => socket.destroy());
  socket.write(`PUT ${url} HTTP/1.1\r\nhost: a\r\n${framing}\r\n\r\n`);
  return [socket, transcribe(socket)];
}

test('a body larger than a message keeps its bytes and its framing, by every way', async (t) => {
  const [plain, secure] = [await startOrigin(t, describeBody), await startTlsOrigin(t, describeBody)];
  const server = await startServer(t, ['--max-message-size', '64KiB', ...secure.caFlags]);
  const proxy = await startProxy(t, ['--server', server.url]);
  const bridge = await startBridge(t, secure.url, server.url);
  const input = randomBytes(9 * MiB + 1);
  const file = path.join(tempDir(t), 'body');
  fs.writeFileSync(file, input);
  const curl = (...args) => proxy.tool(['curl', '-sS', '--expect100-timeout', '600', ...args], { input });
  const ours = (...args) => run([serverBinary, 'fetch', '--server', server.url, ...args], { input });
  for (const [framing, send] of [
    [input.length, () => curl('-T', file, secure.url)],
    ['chunked', () => curl('-T', '-', secure.url)],
    [input.length, () => curl('-T', file, plain.url)],
    [input.length, () => curl('--noproxy', '*', '-T', file, bridge.url)],
    [input.length, () => ours('-T', file, secure.url)],
    [input.length, () => ours('--data-binary', `@${file}`, secure.url)],
    ['chunked', () => ours('-T', '-', secure.url)],
    ['chunked', () => ours('--data-binary', '@-', secure.url)],
  ]) {
    assert.equal((await succeed(send())).stdout, `${framing} ${sha(input)}`, `${send}`);
  }
});

test('a small body goes whole, and a connection carries one upload after another', async (t) => {
  const origin = await startTlsOrigin(t, describeBody);
  const proxy = await startProxy(t, origin.caFlags);
  const socket = await tlsThrough(t, proxy, origin.host);
  const transcript = transcribe(socket);
  const head = (framing) => `POST / HTTP/1.1\r\nhost: ${origin.host}\r\n${framing}\r\n\r\n`;
  socket.write(`${head('transfer-encoding: chunked')}1\r\na\r\n1\r\nb\r\n0\r\n\r\n`);
  await transcript.has(`2 ${sha('ab')}`);
  const bodies = [0, 1, 65536, 65537, 3 * MiB].map((size) => 'x'.repeat(size));
  for (const body of bodies) socket.write(head(`content-length: ${body.length}`) + body);
  for (const body of bodies) await transcript.has(`${body.length} ${sha(body)}`);
});

test('an origin that does not read holds its tool back, and no other', async (t) => {
  const [held, other] = [await startHeld(t), await startOrigin(t, describeBody)];
  const proxy = await startProxy(t);
  const size = 64 * MiB;
  const [socket, transcript] = beginPut(t, proxy, held.url, `content-length: ${size}`);
  const taken = await floodUntilStalled(socket, size);
  assert.ok(taken < size);
  assert.equal((await proxy.tool(['curl', '-sS', '-d', 'a', other.url])).stdout, `1 ${sha('a')}`);
  describeBody(...(await held.next));
  socket.write(Buffer.alloc(size - taken));
  await transcript.has(sha(Buffer.alloc(size)));
});

test('many uploads at once take turns on the connection, and all arrive', async (t) => {
  const origin = await startOrigin(t, describeBody);
  const proxy = await startProxy(t);
  const bodies = Array.from({ length: 30 }, (_, index) => randomBytes(300_000 + index));
  const transcripts = bodies.map((body) => {
    const [socket, transcript] = beginPut(t, proxy, origin.url, `content-length: ${body.length}`);
    socket.write(body);
    return transcript;
  });
  await Promise.all(bodies.map((body, index) => transcripts[index].has(sha(body))));
});

test('the origin never takes a cut upload for a whole one', async (t) => {
  const proxy = await startProxy(t);
  for (const cut of [(socket) => socket.end(), (socket) => socket.write('no chunk\r\n')]) {
    const origin = await startHeld(t);
    const [socket] = beginPut(t, proxy, origin.url, 'transfer-encoding: chunked');
    socket.write('4\r\nhalf\r\n');
    const [request] = await origin.next;
    await once(request, 'data');
    cut(socket);
    await assert.rejects(once(request, 'end'), { code: 'ECONNRESET' });
  }
});

test('an early answer or a refusal reaches a tool that reads only when it has sent all', async (t) => {
  const origin = await startOrigin(t, (_request, response) => response.writeHead(413).end('too much'));
  const proxy = await startProxy(t, ['--allow', `127.0.0.1:${origin.port}`]);
  const client = `
import sys, urllib.request
try: urllib.request.urlopen(sys.argv[1], bytes(32 << 20))
except urllib.error.HTTPError as error: print(error.code)`;
  for (const [url, status] of [
    [origin.url, 413],
    ['https://other.test', 403],
  ]) {
    assert.equal((await succeed(proxy.tool(['/usr/bin/python3', '-c', client, url]))).stdout, `${status}\n`);
  }
});

test('`fetch -T -` sends each piece as it comes, and hears an answer while stdin is silent', async (t) => {
  const [server, origin] = [await startServer(t), await startHeld(t)];
  const child = start(t, [serverBinary, 'fetch', '--server', server.url, '-f', '-T', '-', origin.url]);
  const [request, response] = await origin.next;
  for (const piece of ['one', 'two']) {
    child.process.stdin.write(piece);
    assert.equal(`${await once(request, 'data')}`, piece);
  }
  response.writeHead(401).end();
  assert.equal((await child.wait()).status, 22);
});

test('`fetch -L` still follows a 307 with a body from a pipe', async (t) => {
  const server = await startServer(t);
  const origin = await startOrigin(t, (request, response) => {
    if (request.url === '/here') return describeBody(request, response);
    return request.resume().on('end', () => response.writeHead(307, { location: '/here' }).end());
  });
  const input = randomBytes(9 * MiB);
  const { stdout } = await run(
    [serverBinary, 'fetch', '--server', server.url, '-L', '--data-binary', '@-', origin.url],
    { input },
  );
  assert.equal(stdout, `${input.length} ${sha(input)}`);
});
