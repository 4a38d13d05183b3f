// How a server sends, refreshes and keeps OAuth tokens.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';

import { MACHINE, makeUser, startProtectedMcp } from '../../common/node/oauth.mjs';
import { ALLOW_LOOPBACK, startWithPolicy } from '../../common/node/policy.mjs';
import { startProxy, policyFlags } from '../../common/node/proxy.mjs';
import { startOrigin } from '../../common/node/servers.mjs';
import { gate, waitUntil } from '../../common/node/wait.mjs';

async function loggedIn(t) {
  const [mcp, user] = [await startProtectedMcp(t), makeUser(t)];
  await user.logIn(mcp.url);
  const policy = `${ALLOW_LOOPBACK}[[secret]]\noauth = "${mcp.url}"`;
  const serve = (args) => startWithPolicy(t, policy, { env: user.env, args });
  // As if 59 of the token's 60 minutes had passed.
  const age = () => {
    const [file] = user.files();
    const times = { obtained_at_ms: Date.now() - 3550_000, expires_at_ms: Date.now() + 50_000 };
    fs.writeFileSync(file, JSON.stringify({ ...JSON.parse(fs.readFileSync(file)), ...times }));
  };
  return { mcp, user, policy, serve, age, url: `${mcp.url}/a`, refreshes: () => mcp.grants.length - 1 };
}

test('the token goes to its resource only, and is in no result, log or recording', async (t) => {
  const { mcp, serve, age, url } = await loggedIn(t);
  const other = await startOrigin(t, ({ headers }, response) => response.end(`${headers.authorization}`));
  age();
  const scene = await serve(['--record', 'tape.har', '--log-level', 'debug']);
  assert.match(`${(await scene.fetch(url)).body}`, /^GET \*{43} $/);
  assert.equal(`${(await scene.fetch(`${other.url}/mcp`)).body}`, 'undefined');
  await scene.fetch(`${mcp.url}-other`);
  assert.deepEqual(mcp.bearers.slice(1), [mcp.tokens[2], undefined]);
  await scene.server.stop();
  assert.equal(JSON.parse(scene.read('tape.har')).log.entries.length, 3);
  assert.match(scene.read('audit'), /"client":"exec-server".*\/token/);
  for (const token of mcp.tokens) assert.ok(!(scene.read('audit') + scene.read('tape.har') + scene.server.stderr).includes(token));
});

test('after a 401, several servers refresh once and repeat every request', async (t) => {
  const { mcp, serve, url, refreshes } = await loggedIn(t);
  const scenes = await Promise.all([serve(), serve(), serve(['--threads', '2'])]);
  mcp.rejected.add(mcp.tokens[0]);
  const post = (scene) => scene.fetch(url, { method: 'POST', bodyBase64: btoa('{"text":"again"}') });
  const results = await Promise.all(scenes.flatMap((scene) => Array.from({ length: 10 }, () => post(scene))));
  for (const { body } of results) assert.match(`${body}`, /^POST \*+ again$/);
  assert.equal(refreshes(), 1);
});

test('an upload through a door is repeated too, unless it streams', async (t) => {
  const { mcp, user, policy, url } = await loggedIn(t);
  const proxy = await startProxy(t, policyFlags(t, policy), { env: user.env });
  const post = async (...more) => (await proxy.tool(['curl', '-s', '--noproxy', '', '-w', '%{http_code}', ...more, url], { input: '{"text":"again"}' })).stdout;
  mcp.rejected.add(mcp.tokens[0]);
  assert.match(await post('-d', '@-'), /again200$/);
  mcp.rejected.add(mcp.tokens[2]);
  assert.equal(await post('-T', '-'), '401');
  assert.match(await post('-T', '-'), /again200$/);
});

test('if a fresh token is rejected too, 401s pass on', async (t) => {
  const { mcp, serve, url, refreshes } = await loggedIn(t);
  const scene = await serve();
  for (let count = 0; count < 5; ++count) assert.equal((await scene.fetch(`${mcp.url}/revoked`)).status, 401);
  assert.equal(refreshes(), 1);
  assert.equal((await scene.fetch(url)).status, 200);
});

test('a missing scope and a login that is gone name the command to run', async (t) => {
  const { mcp, user, serve, url } = await loggedIn(t);
  const scene = await serve();
  const { error } = await scene.fetch(`${mcp.url}/admin`);
  assert.equal(error.data.kind, 'denied');
  await user.logIn(...error.message.split('run: exec-server login ')[1].split(' '));
  assert.equal((await scene.fetch(`${mcp.url}/admin`)).status, 200);
  assert.equal(await mcp.provider.RefreshToken.find(mcp.tokens[1]), undefined);

  const { grantId } = await mcp.provider.RefreshToken.find(mcp.tokens.at(-1));
  await mcp.provider.RefreshToken.revokeByGrantId(grantId);
  assert.match((await scene.fetch(url)).error.message, new RegExp(`the login has ended: .*invalid_grant.* run: exec-server login ${mcp.url}$`));
  assert.match((await user.command('login', '--list')).stdout, /\tended\t/);
  await user.command('logout', mcp.url);
  assert.match((await (await serve()).fetch(url)).error.message, /there is no login. To log in, run: exec-server login http/);
  await user.logIn(mcp.url);
  await waitUntil('the new login', async () => (await scene.fetch(url)).status === 200);
});

test('while the provider is down, a token is used to its end', async (t) => {
  const { mcp, serve, age, url } = await loggedIn(t);
  age();
  mcp.onToken = () => true;
  const scene = await serve();
  assert.equal((await scene.fetch(url)).status, 200);
  assert.equal(mcp.bearers.at(-1), mcp.tokens[0]);
  mcp.onToken = () => {};
  await waitUntil('a refresh', async () => (await scene.fetch(url)).status === 200 && mcp.bearers.at(-1) === mcp.tokens[2]);
});

test('a provider that hangs does not hold up a token that is still good', async (t) => {
  const { mcp, serve, age, url, user } = await loggedIn(t);
  const { fetch } = await serve();
  await fetch(`${mcp.url}/admin`);
  const released = gate();
  mcp.onToken = () => released.opened;
  age();
  assert.equal((await fetch(url)).status, 200);
  assert.equal(mcp.bearers.at(-1), mcp.tokens[0]);
  released.open();
  await waitUntil('the late answer', () => fs.readFileSync(user.files()[0], 'utf8').includes(mcp.tokens[3]));
});

// Holds a server's refresh at a step, and signals the server there.
async function interrupt({ mcp, serve, age, url }, step, signal) {
  const [reached, released] = [gate(), gate()];
  age();
  mcp.onToken = async (now) => {
    if (now !== step) return false;
    mcp.onToken = () => {};
    reached.open();
    await released.opened;
    return signal === 'SIGKILL';
  };
  const { server, client, fetch } = await serve();
  const asked = fetch(url).catch(() => {});
  await reached.opened;
  // So that only the refresh is left for the exit to wait for.
  client.socket.terminate();
  await asked;
  server.process.kill(signal);
  if (signal === 'SIGKILL') await server.wait();
  else await waitUntil('the port to close', () => globalThis.fetch(`${server.httpUrl}/readyz`).then(({ ok }) => !ok, () => true));
  released.open();
  await server.wait();
}

for (const [step, signal] of [['before', 'SIGKILL'], ['before', 'SIGTERM'], ['after', 'SIGTERM']]) {
  test(`the login outlives ${signal} ${step} the provider rotates`, async (t) => {
    const scene = await loggedIn(t);
    await interrupt(scene, step, signal);
    scene.age();
    assert.equal((await (await scene.serve()).fetch(scene.url)).status, 200);
    assert.equal(scene.refreshes(), signal === 'SIGKILL' ? 1 : 2);
  });
}

test('a token is on disk before it is first sent', async (t) => {
  const { mcp, serve, age, url, refreshes } = await loggedIn(t);
  age();
  const { server, fetch } = await serve();
  mcp.rejected = { has: () => void server.process.kill('SIGKILL') };
  await fetch(url).catch(() => {});
  await server.wait();
  mcp.rejected = new Set();
  age();
  assert.equal((await (await serve()).fetch(url)).status, 200);
  assert.equal(refreshes(), 2);
});

test('SIGKILL while the new tokens are on their way ends the login, with a clear error', async (t) => {
  const scene = await loggedIn(t);
  await interrupt(scene, 'after', 'SIGKILL');
  assert.match((await (await scene.serve()).fetch(scene.url)).error.message, /the login has ended.* run: exec-server login/);
});

test('client credentials need no login, and go only to the issuer that is named', async (t) => {
  const mcp = await startProtectedMcp(t);
  const serve = (more) =>
    startWithPolicy(t, `${ALLOW_LOOPBACK}[[secret]]\noauth = "${mcp.url}"\nclient_id = "machine"\nenv = "CLIENT"\n${more}`, { env: { CLIENT: MACHINE.client_secret } });
  const scene = await serve(`issuer = "${mcp.issuer}"`);
  assert.equal((await scene.fetch(`${mcp.url}/a`)).status, 200);
  assert.match((await scene.fetch(`${mcp.url}/admin`)).error.message, /Add `admin` to the secret's `scope`/);
  mcp.rejected.add(mcp.tokens[0]);
  assert.equal((await scene.fetch(`${mcp.url}/a`)).status, 200);
  assert.equal((await (await serve('scope = "admin"')).fetch(`${mcp.url}/admin`)).status, 200);
  assert.match((await (await serve('issuer = "https://login.example"')).fetch(`${mcp.url}/a`)).error.message, /and not the policy's/);
  assert.deepEqual(mcp.grants, Array(3).fill('client_credentials'));
});
