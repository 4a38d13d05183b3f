// `exec-server proxy` as a command: its CA, who may use it, and its private server.
import assert from 'node:assert/strict';
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { tempDir } from '../../common/node/cleanup.mjs';
import { run } from '../../common/node/process.mjs';
import {
  askRaw,
  policyFlags,
  privateServerPid,
  startProxy,
  startTlsOrigin,
  tlsThrough,
} from '../../common/node/proxy.mjs';
import { serverBinary, startOrigin, startServer } from '../../common/node/servers.mjs';
import { waitUntil } from '../../common/node/wait.mjs';

const hello = (_request, response) => response.end('hello');
const curl = async (proxy, ...args) => (await proxy.tool(['curl', '-sS', ...args])).stdout;
const modeOf = (...parts) => fs.statSync(path.join(...parts)).mode & 0o777;

test('the CA is made once, in a folder of any name, and `env` sets a shell up', async (t) => {
  const origin = await startTlsOrigin(t, hello);
  const caDir = path.join(tempDir(t), "it's $(a) `b` é");
  const first = await startProxy(t, origin.caFlags, { caDir });
  assert.equal(await curl(first, origin.url), 'hello');
  assert.equal(modeOf(caDir, 'ca-key.pem'), 0o600);
  const bundle = fs.readFileSync(path.join(caDir, 'bundle.pem'), 'utf8');
  assert.ok(bundle.includes(first.ca) && bundle.split('BEGIN CERTIFICATE').length > 10);
  assert.ok(!bundle.includes('PRIVATE') && !first.ca.includes('PRIVATE'));
  assert.equal((await first.stop()).status, 0);

  // Again on the same port, from a shell that has sourced `env`.
  const wrapper = ['sh', '-c', '. "$0" && exec "$@"', path.join(caDir, 'env')];
  const second = await startProxy(t, ['--listen', first.url, ...origin.caFlags], { caDir, wrapper });
  assert.deepEqual(second.ca, first.ca);
  assert.equal(fs.readFileSync(path.join(caDir, 'bundle.pem'), 'utf8'), bundle);
  assert.equal(await curl(second, origin.url), 'hello');
});

test('the default folder is under XDG_STATE_HOME, or else HOME', async (t) => {
  const [state, home] = [tempDir(t), tempDir(t)];
  await startServer(t, ['proxy'], { env: { XDG_STATE_HOME: state, HOME: home } });
  assert.ok(fs.existsSync(path.join(state, 'exec-server/env')));
  await startServer(t, ['proxy'], { env: { HOME: home } });
  assert.ok(fs.existsSync(path.join(home, '.local/state/exec-server/env')));
});

test('a leaf names just its host, is kept, and lets a tool resume', async (t) => {
  const proxy = await startProxy(t, ['--allow', 'other.test']);
  const leafOf = async (host, options) =>
    new X509Certificate((await tlsThrough(t, proxy, host, options)).getPeerCertificate().raw);
  const leaf = await leafOf('a.test:443');
  assert.equal(leaf.subjectAltName, 'DNS:a.test');
  assert.ok(
    new Date(leaf.validFrom) < Date.now() - 3600e3 && new Date(leaf.validTo) < Date.now() + 200 * 864e5,
  );
  assert.equal((await leafOf('a.test:8443', { maxVersion: 'TLSv1.2' })).serialNumber, leaf.serialNumber);
  const unchecked = { checkServerIdentity: () => undefined };
  assert.equal(
    (await leafOf('[::1]:443', unchecked)).subjectAltName,
    'IP Address:0:0:0:0:0:0:0:1, DNS:localhost',
  );
  assert.equal((await leafOf('a,b.test:443', unchecked)).checkHost('b.test'), undefined);
  const long = `${'a'.repeat(60)}.${'b'.repeat(60)}.test`;
  assert.equal((await leafOf(`${long}:443`)).subjectAltName, `DNS:${long}`);

  const [session] = await once((await tlsThrough(t, proxy, 'a.test:443')).resume(), 'session');
  assert.ok((await tlsThrough(t, proxy, 'a.test:443', { session })).isSessionReused());
});

test('a password keeps others out, and does not reach the origin', async (t) => {
  const echo = (request, response) => response.end(`${request.headers['proxy-authorization']}`);
  const [plain, secure] = [await startOrigin(t, echo), await startTlsOrigin(t, echo)];
  const file = path.join(tempDir(t), 'auth');
  fs.writeFileSync(file, "\ufeffme:p@ss:w'#rd\r\n");
  const proxy = await startProxy(t, ['--proxy-auth-file', file, ...secure.caFlags]);
  assert.equal(modeOf(proxy.caDir, 'env'), 0o600);
  assert.ok(!proxy.url.includes('@'));
  assert.equal(await curl(proxy, plain.url), 'undefined');
  assert.equal(await curl(proxy, '--proxy-anyauth', secure.url), 'undefined');
  for (const line of [`GET ${plain.url}/`, `CONNECT ${secure.host}`]) {
    for (const header of ['', 'Proxy-Authorization: Basic bWU6\r\n']) {
      assert.match(
        await askRaw(proxy, `${line} HTTP/1.0\r\n${header}\r\n`),
        /^HTTP\/1.1 407 .*proxy-authenticate: Basic/s,
      );
    }
  }
});

test('it does not start on a mistake', async (t) => {
  const folder = tempDir(t);
  fs.writeFileSync(path.join(folder, 'word'), 'password');
  fs.writeFileSync(path.join(folder, 'ca-key.pem'), 'damaged');
  for (const [args, status, reason] of [
    [['--listen', '0.0.0.0:0'], 2, /needs --proxy-auth-file or --allow-unauthenticated/],
    [['--proxy-auth-file', 'word'], 1, /NAME:PASSWORD/],
    [['--ca-dir', '.'], 1, /ca-key.pem: it does not hold/],
    [['--ca-dir', 'word'], 1, /cannot make the folder/],
    [['--alow', 'a.test'], 2, /unknown option --alow/],
    [['--policy', 'missing.toml'], 1, /cannot read missing.toml/],
    [['--server', 'unix://none', '--allow', 'a.test'], 2, /`--allow` cannot be used with --server/],
    [['--server', 'unix://none'], 1, /cannot connect/],
    [['--token-file', 'word'], 2, /need --server/],
  ]) {
    const result = await run([serverBinary, 'proxy', ...args], { cwd: folder, env: { HOME: folder } });
    assert.deepEqual([result.status, result.stdout], [status, ''], result.stderr);
    assert.match(result.stderr, reason);
  }
  assert.equal(fs.readFileSync(path.join(folder, 'ca-key.pem'), 'utf8'), 'damaged');
});

test('Ctrl-C ends a recording whole, and a replay miss is the exit status', async (t) => {
  const origin = await startTlsOrigin(t, hello);
  const file = path.join(tempDir(t), 'api.har');
  const recorder = await startProxy(t, ['--record', file, ...origin.caFlags], { wrapper: ['setsid'] });
  const groupOf = (pid) => fs.readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ')[2];
  assert.notEqual(groupOf(privateServerPid(recorder)), groupOf(recorder.process.pid));
  assert.equal(await curl(recorder, origin.url), 'hello');
  process.kill(-recorder.process.pid, 'SIGINT');
  assert.equal((await recorder.wait()).status, 0);

  for (const [target, status] of [
    ['/', 0],
    ['/other', 1],
  ]) {
    const player = await startProxy(t, ['--replay', file]);
    assert.equal((await curl(player, origin.url + target)) === 'hello', status === 0);
    assert.equal((await player.stop()).status, status);
    assert.equal(player.stderr.split('no recorded answer').length - 1, status);
  }
});

test('SIGHUP reloads the private server', async (t) => {
  const origin = await startOrigin(t, hello);
  const flags = policyFlags(t, '[[allow]]\nhosts = ["other.test"]');
  const proxy = await startProxy(t, flags);
  assert.match(await curl(proxy, origin.url), /denied/);
  fs.writeFileSync(flags[1], `[[allow]]\nhosts = ["127.0.0.1:${origin.port}"]`);
  proxy.process.kill('SIGHUP');
  await proxy.waitForStderr('reloaded');
  assert.equal(await curl(proxy, origin.url), 'hello');
});

test('neither the proxy nor its private server outlives the other', async (t) => {
  const bereft = await startProxy(t);
  process.kill(privateServerPid(bereft), 'SIGKILL');
  assert.equal((await bereft.wait()).status, 137);
  assert.match(bereft.stderr, /private server has ended/);

  const killed = await startProxy(t, [], { env: { TMPDIR: tempDir(t) } });
  const pid = privateServerPid(killed);
  killed.process.kill('SIGKILL');
  await waitUntil('the server to end', () => !fs.existsSync(`/proc/${pid}/exe`));
});

test('with --server, the token file is read at each connect', async (t) => {
  const origin = await startOrigin(t, hello);
  const token = path.join(tempDir(t), 'token');
  const serve = (...more) =>
    startServer(t, ['--ws-auth', 'capability-token', '--ws-token-file', token, ...more]);
  fs.writeFileSync(token, 'first');
  const server = await serve();
  const proxy = await startProxy(t, ['--server', server.url, '--token-file', token]);
  const bridge = await startServer(t, [
    'bridge',
    '--to',
    origin.url,
    '--server',
    server.url,
    '--token-file',
    token,
  ]);
  await server.stop();
  fs.writeFileSync(token, 'second\n');
  await serve('--listen', server.url);
  assert.equal(await curl(proxy, origin.url), 'hello');
  assert.equal(await (await fetch(bridge.url)).text(), 'hello');
});
