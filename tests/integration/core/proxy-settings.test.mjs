// Upstream proxies, named as people name them.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import { test } from 'node:test';

import { connect } from '../../common/node/rpc.mjs';
import { listen, startOrigin, startServer } from '../../common/node/servers.mjs';

async function fetchWith(t, env, url) {
  const client = await connect(t, (await startServer(t, [], { env })).url);
  return `${(await client.fetch({ method: 'GET', url, requestId: 'r' })).body}`;
}

test('a domain user and a password with punctuation reach the proxy as they stand', async (t) => {
  const proxy = await startOrigin(t, ({ headers }, response) =>
    response.end(atob(headers['proxy-authorization'].replace('Basic ', ''))),
  );
  const credentials = 'LAB\\user:p#ss/w@rd?';
  const env = { http_proxy: `http://${credentials}@127.0.0.1:${proxy.port}` };
  assert.equal(await fetchWith(t, env, 'http://origin.test/'), credentials);
});

test('NO_PROXY with a port exempts only that port', async (t) => {
  const [proxy, exempt, other] = await Promise.all(
    ['proxied', 'direct', 'direct'].map((text) =>
      startOrigin(t, (_request, response) => response.end(text)),
    ),
  );
  const env = { HTTP_PROXY: proxy.url, NO_PROXY: `127.0.0.1:${exempt.port}` };
  assert.equal(await fetchWith(t, env, exempt.url), 'direct');
  assert.equal(await fetchWith(t, env, other.url), 'proxied');
});

// Each step is what the client must have sent, and the proxy's answer.
for (const [scheme, steps] of [
  ['socks4a', [['\x04\x01\0P\0\0\0\x01\0origin.test\0', '\0Z\0\0\0\0\0\0']]],
  [
    'socks',
    [
      ['\x05', '\x05\0'],
      ['\x05\x01\0\x03\x0borigin.test\0P', '\x05\0\0\x01\0\0\0\0\0\0'],
    ],
  ],
]) {
  test(`${scheme}:// is spoken, and the proxy gets the name`, async (t) => {
    const proxy = net.createServer();
    const { port } = await listen(t, proxy);
    const arrival = once(proxy, 'connection');
    const body = fetchWith(t, { ALL_PROXY: `${scheme}://127.0.0.1:${port}` }, 'http://origin.test/');
    const [socket] = await arrival;
    for (const [start, answer] of [...steps, ['GET / ', 'HTTP/1.0 200 OK\r\n\r\nhello']]) {
      const [bytes] = await once(socket, 'data');
      assert.equal(bytes.toString('latin1', 0, start.length), start);
      socket.write(answer);
    }
    socket.end();
    assert.equal(await body, 'hello');
  });
}
