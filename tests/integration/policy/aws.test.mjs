// What a client gets back from a request that was signed for AWS.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';

import { ALLOW_LOOPBACK, startWithPolicy } from '../../common/node/policy.mjs';
import { startOrigin } from '../../common/node/servers.mjs';
import { waitUntil } from '../../common/node/wait.mjs';

const KEYS = { Version: 1, AccessKeyId: 'ASIAOFTHETEST', SecretAccessKey: 'its-secret', SessionToken: 'a/session+token', Expiration: '2100-01-01T00:00:00Z' };
const headers = [
  { name: 'authorization', value: 'AWS4-HMAC-SHA256 Credential=none/20200101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0' },
  { name: 'accept-encoding', value: 'gzip' },
];
const startSigner = (t) =>
  startWithPolicy(t, `${ALLOW_LOOPBACK}[[secret]]\naws = true\nhosts = "127.0.0.1:*"\ncommand = ["cat", "keys"]\nrefresh = "1ms"`, { files: { keys: JSON.stringify(KEYS) } });

test('an error keeps its status, and quotes no token, even byte by byte', async (t) => {
  const origin = await startOrigin(t, (request, response) => {
    const token = request.headers['x-amz-security-token'];
    const text = `<a>${token}</a><b>${Buffer.from(`:${token}\n`).toString('hex').match(/../g).join(' ')}</b>`;
    if (request.headers['accept-encoding']) return response.writeHead(403, { 'content-encoding': 'gzip' }).end(gzipSync(text));
    return response.writeHead(403).end(text);
  });
  const { status, body } = await (await startSigner(t)).fetch(origin.url, { headers, decompress: false });
  assert.equal(status, 403);
  assert.match(`${body}`, /^<a>\*+<\/a><b>3a \*+ 0a<\/b>$/);
});

test('keys that have not expired outlast a command that fails', async (t) => {
  const origin = await startOrigin(t, (request, response) => response.writeHead(request.headers.authorization.includes(KEYS.AccessKeyId) ? 200 : 403).end());
  const scene = await startSigner(t);
  await scene.fetch(origin.url, { headers });
  scene.write('keys', 'broken');
  await waitUntil('a warning', async () => {
    assert.equal((await scene.fetch(origin.url, { headers })).status, 200);
    return scene.server.stderr.includes('keeps its last value');
  });
});
