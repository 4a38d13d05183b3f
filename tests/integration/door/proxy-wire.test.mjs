// The exact bytes that pass through `exec-server proxy`, and how it refuses.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';

import {
  askRaw,
  connectThrough,
  startProxy,
  startTlsOrigin,
  tlsThrough,
  transcribe,
} from '../../common/node/proxy.mjs';
import { listen, startOrigin } from '../../common/node/servers.mjs';
import { gate } from '../../common/node/wait.mjs';

test('bytes pass unchanged, both ways', async (t) => {
  const packed = gzipSync('text').toString('latin1');
  const lines = [
    'HTTP/1.1 299 Tr\xe8s bien',
    'date: then',
    'x-latin: caf\xe9',
    'x-utf8: caf\xc3\xa9',
    'set-cookie: v=a\x02b',
    'set-cookie: w',
    'content-encoding: gzip',
    `content-length: ${packed.length}`,
  ];
  let seen;
  const origin = await listen(
    t,
    net.createServer(async (socket) => {
      seen = transcribe(socket);
      await seen.has(packed);
      socket.end(`${lines.join('\r\n')}\r\nkeep-alive: timeout=5\r\n\r\n${packed}`, 'latin1');
    }),
  );
  const proxy = await startProxy(t);
  const sent = [
    'x-latin: caf\xe9',
    'x-utf8: caf\xc3\xa9',
    'origin: https://page.test',
    `content-length: ${packed.length}`,
  ];
  const hops = 'Host: other.test\r\nProxy-Connection: keep-alive\r\nConnection: close';
  const answer = await askRaw(
    proxy,
    `PUT ${origin.url}/@a%2fb?c HTTP/1.1\r\n${hops}\r\n${sent.join('\r\n')}\r\n\r\n${packed}`,
  );
  assert.equal(answer, `${lines.join('\r\n')}\r\nconnection: close\r\n\r\n${packed}`);
  const received = seen.text.replace(/^[\w-]+:/gm, (name) => name.toLowerCase()).split('\r\n');
  for (const line of ['PUT /@a%2fb?c HTTP/1.1', `host: 127.0.0.1:${origin.port}`, ...sent])
    assert.ok(received.includes(line), line);
  assert.doesNotMatch(seen.text, /proxy-|accept-encoding/i);
});

test('inside a CONNECT it speaks TLS or plain HTTP, and answers a pipeline in order', async (t) => {
  const echo = (request, response) => response.end(`<${request.url}>`);
  const [plain, secure] = [await startOrigin(t, echo), await startTlsOrigin(t, echo)];
  const proxy = await startProxy(t, secure.caFlags);
  const pipeline = (host) =>
    ['1', '2', '3']
      .map((n) => `GET /${n} HTTP/1.1\r\nhost: ${host}\r\n${n === '3' ? 'connection: close\r\n' : ''}\r\n`)
      .join('');
  const inOrder = /<\/1>HTTP.*<\/2>HTTP.*<\/3>$/s;

  const socket = await tlsThrough(t, proxy, secure.host);
  const transcript = transcribe(socket);
  socket.write(pipeline(secure.host));
  assert.equal(await transcript.ended, 'end');
  assert.match(transcript.text, inOrder);
  // Without waiting for the answer to the CONNECT.
  const host = `127.0.0.1:${plain.port}`;
  assert.match(
    await askRaw(proxy, `CONNECT ${host} HTTP/1.1\r\nhost: ${host}\r\n\r\n${pipeline(host)}`),
    inOrder,
  );
});

test('a Host that is not the host of the CONNECT gets nowhere', async (t) => {
  let requests = 0;
  const origin = await startTlsOrigin(t, (_request, response) => response.end(`${++requests}`));
  const proxy = await startProxy(t, ['--allow', origin.host, ...origin.caFlags]);
  for (const [connect, target, host] of [
    [origin.host, '/', 'other.test'],
    [origin.host, 'https://other.test/', origin.host],
    ['other.test:443', '/', origin.host],
  ]) {
    const socket = await tlsThrough(t, proxy, connect);
    socket.write(`GET ${target} HTTP/1.1\r\nhost: ${host}\r\n\r\n`);
    await transcribe(socket).has('HTTP/1.1 403 ');
  }
  assert.equal(requests, 0);
});

test('a refusal has its reason in the phrase and the body, as JSON if that is accepted', async (t) => {
  const proxy = await startProxy(t, ['--allow', 'other.test']);
  const ask = async (accept) =>
    (await askRaw(proxy, `GET http://a.test/ HTTP/1.0\r\naccept: ${accept}\r\n\r\n`)).split('\r\n\r\n');
  const [head, text] = await ask('*/*');
  assert.match(head, /^HTTP\/1.1 403 Forbidden [^\n]*no rule allows this host[^\n]*--allow (http:..)?a.test/);
  assert.match(head, /exec-server-error-kind: denied/);
  assert.match(text, /\n\[\[allow\]\]\n/);
  const { error, kind, allowFlag } = JSON.parse((await ask('application/vnd.api+json; q=1, */*'))[1]);
  assert.deepEqual([`${error}\n`, kind], [text, 'denied']);
  assert.match(allowFlag, /^--allow (http:..)?a.test$/);
  await proxy.waitForStderr('answered 403');
  assert.match(await askRaw(proxy, 'GET / HTTP/1.0\r\n\r\n'), /^HTTP\/1.1 400 .*this is a proxy/);
});

test('a cut body never looks whole, and a tool that hangs up cancels its fetch', async (t) => {
  const hungUp = gate();
  const origin = await startTlsOrigin(t, (request, response) => {
    if (request.url === '/cut') return response.write('half', () => response.destroy());
    return response.on('close', hungUp.open).write('first');
  });
  const proxy = await startProxy(t, origin.caFlags);
  for (const version of ['--http1.1', '--http1.0']) {
    const { status, stdout } = await proxy.tool(['curl', '-s', version, `${origin.url}/cut`]);
    assert.deepEqual([status, stdout], [56, 'half']);
  }
  const socket = await tlsThrough(t, proxy, origin.host);
  socket.write(`GET /events HTTP/1.1\r\nhost: ${origin.host}\r\n\r\n`);
  await transcribe(socket).has('first');
  socket.destroy();
  await hungUp.opened;
});

test('a connection that ends at any step gives its place back', async (t) => {
  const origin = await startTlsOrigin(t, (_request, response) => response.end('hello'));
  const proxy = await startProxy(t, ['--max-connections', '1', ...origin.caFlags]);
  const held = await connectThrough(t, proxy, origin.host);
  assert.match(await askRaw(proxy, `CONNECT ${origin.host} HTTP/1.0\r\n\r\n`), /503 .*--max-connections 1/);
  await once(held.end().resume(), 'close');
  for (const bytes of ['', '\x16\x03\x01\x02', '\x16garbage that is no hello', 'GET / HT']) {
    const socket = net.connect(proxy.port, '127.0.0.1');
    const transcript = transcribe(socket);
    socket.write(`CONNECT ${origin.host} HTTP/1.0\r\n\r\n`);
    await transcript.has('HTTP/1.1 200 ');
    socket.end(bytes, 'latin1');
    await transcript.ended;
  }
  assert.equal((await proxy.tool(['curl', '-sS', origin.url])).stdout, 'hello');
});
