// JWTs that Node's crypto signs and checks, tokens that are reloaded, and tokens that expire.
import assert from 'node:assert/strict';
import { createHmac, generateKeyPairSync, sign } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { WebSocket } from 'ws';

import { defer, tempDir } from '../../common/node/cleanup.mjs';
import { reload } from '../../common/node/policy.mjs';
import { run } from '../../common/node/process.mjs';
import { Caller } from '../../common/node/rpc.mjs';
import { serverBinary, startHeldOrigin, startServer } from '../../common/node/servers.mjs';

const SHARED_KEY = 'a shared key of more than thirty-two bytes';
const SIGNED = ['--ws-auth', 'signed-bearer-token'];
const KEYS = {
  RS256: generateKeyPairSync('rsa', { modulusLength: 2048 }),
  ES256: generateKeyPairSync('ec', { namedCurve: 'P-256' }),
  EdDSA: generateKeyPairSync('ed25519'),
};

const now = () => Date.now() / 1000;
const jwkOf = ({ publicKey }, more) => ({ ...publicKey.export({ format: 'jwk' }), ...more });
const hmac = (key) => (content) => createHmac('sha256', key).update(content).digest();
const signer =
  ({ privateKey: key }) =>
  (content) =>
    sign(key.asymmetricKeyType === 'ed25519' ? null : 'sha256', Buffer.from(content), {
      key,
      dsaEncoding: 'ieee-p1363',
    });

function jwt(header, signWith, claims = {}) {
  const parts = [header, { sub: 'ci', exp: now() + 600, ...claims }];
  const content = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'));
  return [...content, signWith(content.join('.')).toString('base64url')].join('.');
}

function fileWith(t, content) {
  const file = path.join(tempDir(t), 'file');
  fs.writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content));
  return file;
}

const bearer = (token) => ({ authorization: `Bearer ${token}` });
async function admits(server, token) {
  const response = await fetch(`${server.httpUrl}/metrics`, { headers: bearer(token) });
  await response.arrayBuffer();
  assert.ok([200, 401].includes(response.status));
  return response.ok;
}

test('`token` prints a JWT that the server takes, with the claims that were asked for', async (t) => {
  const flags = ['--ws-shared-secret-file', fileWith(t, `\uFEFF${SHARED_KEY}\r\n`)];
  flags.push('--ws-issuer', 'us', '--ws-audience', 'egress');
  const { stdout } = await run([serverBinary, 'token', ...flags, '--sub', 'é "1"', '--ttl', '2h']);
  const [header, payload, signature] = stdout.split('.');
  assert.equal(signature, `${hmac(SHARED_KEY)(`${header}.${payload}`).toString('base64url')}\n`);
  const { iat, ...claims } = JSON.parse(Buffer.from(payload, 'base64url'));
  assert.deepEqual(claims, { sub: 'é "1"', iss: 'us', aud: 'egress', exp: iat + 7200 });
  assert.ok(await admits(await startServer(t, [...SIGNED, ...flags]), stdout.trim()));

  for (const [args, cause] of [
    [flags, /give --sub NAME/],
    [['--sub', 'a'], /give --ws-shared-secret-file/],
    [['--sub', 'a', flags[0], fileWith(t, 'short')], /at least 32 bytes/],
  ]) {
    const failed = await run([serverBinary, 'token', ...args]);
    assert.deepEqual([failed.status, failed.stdout], [2, '']);
    assert.match(failed.stderr, cause);
  }
});

test('a JWK set admits what its keys signed, each with its own algorithm only', async (t) => {
  const keys = Object.entries(KEYS).map(([kid, pair]) => jwkOf(pair, { kid }));
  const forEncryption = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  keys.push(jwkOf(forEncryption, { use: 'enc' }), { kty: 'oct', k: 'AAAA' });
  const file = fileWith(t, { keys });
  const server = await startServer(t, [...SIGNED, '--ws-jwks-file', file, '--ws-audience', 'us']);
  const takes = (header, signWith, claims) =>
    admits(server, jwt(header, signWith, { aud: ['us'], ...claims }));

  for (const [alg, pair] of Object.entries(KEYS)) {
    const good = signer(pair);
    assert.ok(await takes({ alg, kid: alg }, good), alg);
    assert.ok(await takes({ alg }, good), alg);
    assert.ok(!(await takes({ alg, kid: 'other' }, good)));
    assert.ok(!(await takes({ alg }, good, { aud: 'them' })));
    assert.ok(!(await takes({ alg }, good, { exp: now() - 60 })));
    assert.ok(!(await takes({ alg }, (content) => good(`${content}x`))));
    assert.ok(!(await takes({ alg }, (content) => good(content).subarray(1))));
    assert.ok(!(await takes({ alg: alg === 'RS256' ? 'ES256' : 'RS256' }, good)));
  }
  assert.ok(!(await takes({ alg: 'ES256' }, signer(forEncryption))));
  assert.ok(!(await takes({ alg: 'ES256' }, () => Buffer.alloc(64))));
  assert.ok(!(await takes({ alg: 'none' }, () => Buffer.alloc(0))));
  for (const key of ['', fs.readFileSync(file), Buffer.alloc(3)]) {
    assert.ok(!(await takes({ alg: 'HS256' }, hmac(key))));
  }
});

test('a key that cannot be used is passed over with a warning, also in a reload', async (t) => {
  const weak = generateKeyPairSync('rsa', { modulusLength: 1024 });
  const unusable = [
    [jwkOf(weak), 'is an RSA key of fewer than 2048 bits'],
    [jwkOf(KEYS.RS256, { e: 'AQ' }), 'is not a valid key'],
    [jwkOf(KEYS.RS256, { e: 'AA' }), 'is not a valid key'],
    [jwkOf(KEYS.RS256, { e: '*' }), 'e is not base64url'],
    [jwkOf(KEYS.RS256, { n: undefined }), 'n is missing'],
    [jwkOf(KEYS.ES256, { y: 'AQ' }), 'is not a valid key'],
    [jwkOf(KEYS.ES256, { kid: 7 }), 'kid must be a string'],
    [jwkOf(KEYS.EdDSA, { x: 'AQ' }), 'is not a valid key'],
    [{}, 'kty is missing'],
    ['text', 'must be an object'],
  ];
  const setWith = (pair) => ({ keys: [...unusable.map(([jwk]) => jwk), jwkOf(pair)] });
  const file = fileWith(t, setWith(KEYS.RS256));
  const server = await startServer(t, [...SIGNED, '--ws-jwks-file', file]);
  const takes = (alg, pair) => admits(server, jwt({ alg }, signer(pair)));
  assert.ok(await takes('RS256', KEYS.RS256));
  assert.ok(!(await takes('RS256', weak)));
  assert.ok(!(await takes('ES256', KEYS.ES256)));
  await server.waitForStderr('--ws-audience');
  const atStart = server.stderr;

  fs.writeFileSync(file, JSON.stringify(setWith(KEYS.EdDSA)));
  const atReload = await reload(server);
  assert.ok(await takes('EdDSA', KEYS.EdDSA));
  assert.ok(!(await takes('RS256', KEYS.RS256)));
  for (const log of [atStart, atReload]) {
    unusable.forEach(([, cause], index) => assert.match(log, new RegExp(`keys\\[${index}\\].${cause}`)));
  }
});

test('a file that is no JWK set stops start-up with the cause', async (t) => {
  const weak = generateKeyPairSync('rsa', { modulusLength: 1024 });
  for (const [content, cause] of [
    [KEYS.RS256.publicKey.export({ type: 'spki', format: 'pem' }), /it is PEM/],
    [{ jwks_uri: 'https://issuer.example/keys' }, /discovery document/],
    ['<html>', /not a JWK set/],
    ['{"keys": [\n{},]}', /not a JWK set: .*line 2/],
    [{ keys: [] }, /no key for RS256/],
    [{ keys: Array(13).fill({}) }, /keys\[9\].kty is missing; and 3 more$/m],
    [{ keys: [jwkOf(weak)] }, /keys\[0\] is an RSA key of fewer than 2048 bits/],
    [{ keys: [jwkOf(KEYS.RS256, { e: '*' })] }, /keys\[0\].e is not base64url/],
    [{ keys: [jwkOf(KEYS.ES256, { y: 'AQ' })] }, /keys\[0\] is not a valid key/],
  ]) {
    const failed = await run([serverBinary, ...SIGNED, '--ws-jwks-file', fileWith(t, content)]);
    assert.equal(failed.status, 1);
    assert.match(failed.stderr, cause);
  }
});

const OTHER_KEY = `another, ${SHARED_KEY}`;
for (const [flags, before, after] of [
  [['--ws-auth', 'capability-token', '--ws-token-file'], ...['one', 'two'].map((x) => [x, x])],
  [
    [...SIGNED, '--ws-shared-secret-file'],
    ...[SHARED_KEY, OTHER_KEY].map((key) => [key, jwt({ alg: 'HS256' }, hmac(key))]),
  ],
  [
    [...SIGNED, '--ws-jwks-file'],
    ...['ES256', 'EdDSA'].map((alg) => [
      JSON.stringify(jwkOf(KEYS[alg])),
      jwt({ alg }, signer(KEYS[alg])),
    ]),
  ],
]) {
  test(`SIGHUP reads ${flags.at(-1)} again, and keeps what it had if it cannot`, async (t) => {
    const file = fileWith(t, before[0]);
    const server = await startServer(t, [...flags, file]);
    const verdicts = async () => [await admits(server, before[1]), await admits(server, after[1])];
    fs.writeFileSync(file, '');
    assert.match(await reload(server), /reload failed; keeping the old (token|JWT keys)/);
    assert.deepEqual(await verdicts(), [true, false]);
    fs.writeFileSync(file, after[0]);
    await reload(server);
    assert.deepEqual(await verdicts(), [false, true]);
  });

  test(`${flags.at(-1)} from a pipe outlasts SIGHUP`, async (t) => {
    const wrapper = ['bash', '-c', 'exec "$0" "$@" <(printf %s "$CONTENT")'];
    const server = await startServer(t, flags, { wrapper, env: { CONTENT: before[0] } });
    assert.doesNotMatch(await reload(server), /failed/);
    assert.ok(await admits(server, before[1]));
  });
}

async function openSession(t, server, token) {
  const socket = new WebSocket(server.url, { headers: bearer(token) });
  const caller = new Caller((text) => socket.send(text));
  socket.on('message', (data) => caller.receive(data));
  defer(t, () => socket.terminate());
  await once(socket, 'open');
  await caller.call('initialize', { clientName: 'interop' });
  caller.notify('initialized');
  return { caller, closed: once(socket, 'close') };
}

test('--ws-close-on-expiry ends a WebSocket and an HTTP call, and only with that flag', async (t) => {
  const flags = [...SIGNED, '--ws-shared-secret-file', fileWith(t, SHARED_KEY)];
  flags.push('--ws-max-clock-skew-seconds', '0');
  const strict = await startServer(t, [...flags, '--ws-close-on-expiry']);
  const lenient = await startServer(t, flags);
  const origin = await startHeldOrigin(t);
  const params = { method: 'GET', url: origin.url, requestId: 'r' };
  const token = jwt({ alg: 'HS256' }, hmac(SHARED_KEY), { exp: now() + 4 });

  const survivors = [
    await openSession(t, lenient, token),
    await openSession(t, strict, jwt({ alg: 'HS256' }, hmac(SHARED_KEY), { exp: 1e300 })),
  ];
  const doomed = await openSession(t, strict, token);
  const call = doomed.caller.exchange('http/request', params);
  await assert.rejects(
    fetch(`${strict.httpUrl}/rpc`, {
      method: 'POST',
      headers: { ...bearer(token), 'content-type': 'application/json' },
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'http/request', params }),
    }),
  );
  assert.equal((await call).error.data.kind, 'denied');
  assert.equal(`${await doomed.closed}`, "1008,the connection's token has expired");
  assert.ok(!(await admits(strict, token)));
  for (const { caller } of survivors) assert.ok(await caller.call('environment/info'));
});
