// `login`, `logout`, and what is kept between them.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { tempDir } from '../../common/node/cleanup.mjs';
import { browse, makeUser, REGISTERED, startProtectedMcp } from '../../common/node/oauth.mjs';
import { ALLOW_LOOPBACK, startWithPolicy } from '../../common/node/policy.mjs';
import { sourceDir, startOrigin } from '../../common/node/servers.mjs';
import { waitUntil } from '../../common/node/wait.mjs';

test('a login opens the browser, is private, is listed without tokens, and is revoked', async (t) => {
  const [mcp, user] = [await startProtectedMcp(t), makeUser(t)];
  const opened = path.join(tempDir(t), 'opened');
  fs.writeFileSync(`${opened}.sh`, `#!/bin/sh\necho "$1" > ${opened}.part && mv ${opened}.part ${opened}`, { mode: 0o755 });
  const login = user.startLogin([mcp.url], { BROWSER: `no-such-browser:${opened}.sh` });
  const page = await login.readLine();
  await waitUntil('the browser', () => fs.existsSync(opened));
  assert.equal(fs.readFileSync(opened, 'utf8'), `${page}\n`);

  const callback = await browse(page);
  assert.equal((await fetch(callback.replace('state=', 'state=x'))).status, 400);
  assert.equal((await fetch(callback)).status, 200);
  assert.equal((await login.wait()).status, 0, login.stderr);
  assert.deepEqual([user.folder, ...user.files()].map((file) => fs.statSync(file).mode & 0o777), [0o700, 0o600]);
  assert.equal((await user.command('login', '--list')).stdout, `${mcp.url}\tactive\t${mcp.issuer}\ttools offline_access\n`);

  const [access, refresh] = mcp.tokens;
  assert.ok(await mcp.provider.RefreshToken.find(refresh));
  assert.equal((await user.command('logout', `${mcp.url}/`)).status, 0);
  assert.deepEqual([await mcp.provider.AccessToken.find(access), await mcp.provider.RefreshToken.find(refresh)], [undefined, undefined]);
  assert.deepEqual(user.files(), []);
  assert.match((await user.command('logout', mcp.url)).stderr, /there is no login for that URL/);
});

test('the callback can be pasted, and a registered client is remembered', async (t) => {
  const [mcp, user] = [await startProtectedMcp(t), makeUser(t)];
  const file = path.join(tempDir(t), 'secret');
  fs.writeFileSync(file, `\ufeff${REGISTERED.client_secret}\r\n`);
  const login = user.startLogin([mcp.url, '--client-id', REGISTERED.client_id, '--client-secret-file', file, '--scope', 'admin']);
  const callback = await browse(await login.readLine());
  login.process.stdin.write('what?\n');
  await login.waitForStderr("That is not this login's address");
  login.process.stdin.write(` ${callback} \r\n`);
  assert.equal((await login.wait()).status, 0, login.stderr);

  await user.logIn(mcp.url, '--scope', 'tools');
  const { clientId, scopes } = await mcp.provider.AccessToken.find(mcp.tokens.at(-2));
  assert.deepEqual([clientId, [...scopes].sort()], [REGISTERED.client_id, ['admin', 'offline_access', 'tools']]);
});

test('a callback from another issuer, or from none, is refused unread', async (t) => {
  const [mcp, user] = [await startProtectedMcp(t), makeUser(t)];
  for (const ending of ['&iss=https://other.example&error=its-words', '']) {
    const login = user.startLogin([mcp.url]);
    await fetch((await browse(await login.readLine())).replace(/&iss=[^&]*/, ending));
    assert.equal((await login.wait()).status, 1);
    assert.match(login.stderr, /came back from another issuer/);
    assert.doesNotMatch(login.stderr, /its-words/);
  }
  assert.deepEqual(mcp.grants, []);
});

test('discovery refuses what is not safe, and says why', async (t) => {
  let changes;
  const { url } = await startOrigin(t, (request, response) => {
    const good = { resource: `${url}/mcp`, authorization_servers: [url], issuer: url, code_challenge_methods_supported: ['S256'] };
    response.end(JSON.stringify({ ...good, authorization_endpoint: `${url}/page`, ...changes }));
  });
  const user = makeUser(t);
  for (const [given, cause] of [
    [{ resource: `${url}/other` }, /for another resource/],
    [{ issuer: `${url}/other` }, /that of another issuer/],
    [{ code_challenge_methods_supported: ['plain'] }, /does not offer PKCE/],
    [{ authorization_endpoint: 'file:///etc/hosts' }, /is no use as authorization endpoint/],
    [{ authorization_endpoint: 'http://login.example/' }, /is not HTTPS/],
    [{}, /registers no clients by itself.*--client-id/],
  ]) {
    changes = given;
    const { status, stdout, stderr } = await user.command('login', `${url}/mcp`);
    assert.deepEqual([status, stdout], [1, '']);
    assert.match(stderr, cause);
  }
});

test('a file of version 1 opens, and one that does not is named', async (t) => {
  const [mcp, user] = [await startProtectedMcp(t), makeUser(t)];
  const stored = fs.readFileSync(path.join(sourceDir, 'tests/fixtures/login-1.json'), 'utf8');
  await user.logIn(mcp.url);
  const [file] = user.files();
  const { refresh_token } = JSON.parse(fs.readFileSync(file));
  const { clientId } = await mcp.provider.RefreshToken.find(refresh_token);
  const own = stored.replaceAll('https://mcp.example/mcp', mcp.url).replaceAll('https://login.example', mcp.issuer);
  fs.writeFileSync(file, own.replace('CLIENT', clientId).replace('REFRESH', refresh_token));
  const scene = await startWithPolicy(t, `${ALLOW_LOOPBACK}[[secret]]\noauth = "${mcp.url}"`, { env: user.env });
  assert.equal((await scene.fetch(`${mcp.url}/a`)).status, 200);
  assert.deepEqual(mcp.grants, ['authorization_code', 'refresh_token']);

  for (const [text, cause] of [['{"version":2}', 'a later release'], ['{"vers', 'not JSON']]) {
    fs.writeFileSync(file, text);
    assert.match((await user.command('login', '--list')).stderr, new RegExp(`${file} cannot be read: .*${cause}`));
  }
  await user.logIn(mcp.url);
  assert.match((await user.command('login', '--list')).stdout, /active/);
});
