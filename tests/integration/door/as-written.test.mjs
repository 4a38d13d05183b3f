// A door passes a path and the names of headers as the tool wrote them.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { ALLOW_LOOPBACK, startWithPolicy } from '../../common/node/policy.mjs';
import { askRaw, policyFlags, startProxy } from '../../common/node/proxy.mjs';
import { harPath } from '../../common/node/recording.mjs';
import { startOrigin } from '../../common/node/servers.mjs';

test('dot segments pass unless some reading of them is forbidden', async (t) => {
  const origin = await startOrigin(t, ({ url }, response) => response.end(url));
  const policy = `${ALLOW_LOOPBACK}paths = "/bucket"\n[[deny]]\nhosts = "127.0.0.1"\npaths = "/bucket/private"`;
  const proxy = await startProxy(t, policyFlags(t, policy));
  const ask = (path) => askRaw(proxy, `GET ${origin.url}${path} HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n`);
  for (const path of ['/bucket/./a.txt', '/bucket/a/../b', '/bucket/a/%2e%2E/b?c=./d', '/bucket/a/.'])
    assert.equal((await ask(path)).split('\r\n\r\n')[1], path);
  for (const path of ['/other/../bucket/a', '/bucket/../other', '/bucket/../bucket/a', '/bucket/private/../a', '/bucket/a/../private', '/bucket/./private'])
    assert.match(await ask(path), /^HTTP\/1.1 403/, path);
});

test('in the protocol that takes pathAsIs', async (t) => {
  const origin = await startOrigin(t, ({ url }, response) => response.end(url));
  const { fetch } = await startWithPolicy(t, ALLOW_LOOPBACK);
  assert.equal(`${(await fetch(`${origin.url}/a/./b`)).body}`, '/a/b');
  assert.equal(`${(await fetch(`${origin.url}/a/./b`, { pathAsIs: true })).body}`, '/a/./b');
});

test('names keep their case both ways, also in replay, but not by default in the protocol', async (t) => {
  const origin = await startOrigin(t, ({ rawHeaders }, response) => response.setHeader('ETag', '"a"').end(rawHeaders.join(' ')));
  const file = harPath(t);
  for (const flag of ['--record', '--replay']) {
    const proxy = await startProxy(t, [flag, file]);
    const answer = await askRaw(proxy, `GET ${origin.url}/ HTTP/1.1\r\nHost: h\r\nSOAPAction: a\r\nConnection: close\r\n\r\n`);
    assert.match(answer, /\r\nETag: "a"\r\n.*SOAPAction a/s);
    assert.equal((await proxy.stop()).status, 0);
  }
  const { fetch } = await startWithPolicy(t, ALLOW_LOOPBACK);
  const { headers, body } = await fetch(origin.url, { headers: [{ name: 'SOAPAction', value: 'a' }] });
  assert.deepEqual([headers[0].name, body.includes('soapaction a')], ['etag', true]);
});
