// What `exec-server run` tells and writes when the command has ended.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import net from 'node:net';
import { createRequire } from 'node:module';

import { WebSocketServer } from 'ws';

import { startTlsOrigin } from '../../common/node/proxy.mjs';
import { READ_MODULES, listenOn, node, startSites, testAsEach } from '../../common/node/run-scene.mjs';
import { listen } from '../../common/node/servers.mjs';

const ws = createRequire(import.meta.url).resolve('ws');
const QUIET_CURL = `curl -so /dev/null -w '%{http_code} '`;

testAsEach('denials are listed with the flags that allow them', async (t, caller) => {
  await startSites(t);
  const script = ['api.example', 'other.example/a?key=hidden', 'other.example/a', 'git.example']
    .map((url) => `${QUIET_CURL} 'https://${url}'`)
    .join('; ');
  const { status, stdout, stderr } = await caller.run(['--allow', 'api.example'], script);
  assert.deepEqual([status, stdout], [0, '200 403 403 403 ']);
  const [, flags] = stderr.match(/add: (.*)\n$/);
  assert.equal(
    stderr.replace(/^\S+Z /gm, ''),
    'warn: GET https://other.example/a is denied by the policy; it needs --allow other.example\n' +
      'warn: GET https://git.example/ is denied by the policy; it needs --allow git.example\n' +
      'exec-server run: the command was denied:\n' +
      '  (2 times) GET https://other.example/a\n' +
      '  GET https://git.example/\n' +
      `  To allow that, add: ${flags}\n`,
  );
  const again = await caller.run(['--allow', 'api.example', ...flags.split(' ')], script);
  assert.deepEqual([again.stdout, again.stderr], ['200 200 200 200 ', '']);
});

testAsEach('a denial that no flag lifts has its reason, and a long list is cut', async (_t, caller) => {
  caller.write('policy.toml', '[[deny]]\nname = "not-this"\nhosts = ["api.example"]\n');
  const { stderr } = await caller.run(
    ['--policy', 'policy.toml'],
    `curl -s https://api.example 'https://other.example/[1-30]'`,
  );
  assert.match(stderr, /^ {2}GET https:\/\/api\.example\/ is denied.*not-this/m);
  assert.match(stderr, /other\.example\/19\n {2}and 11 more\n {2}To allow that, add: --allow \S+\n$/);
});

testAsEach('--learn writes the narrowest policy that allows the same run', async (t, caller) => {
  const { servers } = await startSites(t);
  new WebSocketServer({ server: servers[0] }).on('connection', (socket) => socket.close());
  const command = node(`
    import { once } from 'node:events';
    import WebSocket from ${JSON.stringify(ws)};
    const requests = [['POST', 'https://api.example/a'], ['GET', 'https://api.example/b'],
                      ['HEAD', 'http://other.example'], ['GET', 'https://internal.example']];
    for (const [method, url] of requests) console.log((await fetch(url, { method })).status);
    await once(new WebSocket('wss://mcp.example'), 'close');
    process.exit();`);
  const learning = await caller.run([...READ_MODULES, '--allow', 'git.example', '--learn', 'learned.toml'], command);
  assert.deepEqual([learning.status, learning.stdout], [0, '200\n'.repeat(4)], learning.stderr);
  const learned = caller.read('learned.toml');
  assert.deepEqual(learned.trimEnd().split('\n\n[[allow]]\n').slice(1), [
    'hosts = ["http://other.example"]\nmethods = ["HEAD"]',
    'hosts = ["https://api.example"]\nmethods = ["GET", "POST"]',
    'hosts = ["https://internal.example"]\nmethods = ["GET"]\nprivate = true',
    'hosts = ["https://mcp.example"]\nmethods = ["GET"]\nupgrade = true',
  ]);

  const policy = [...READ_MODULES, '--policy', 'learned.toml'];
  assert.equal(await caller.output(policy, command), learning.stdout);
  const more = `${QUIET_CURL} -X DELETE https://api.example; ${QUIET_CURL} http://api.example`;
  assert.equal(await caller.output(policy, more), '403 403 ');

  const { status, stderr } = await caller.run(['--learn', 'learned.toml'], ['touch', 'ran']);
  assert.equal(status, 125);
  assert.match(stderr, /learned\.toml for --learn: File exists/);
  assert.equal(caller.read('learned.toml'), learned);
  assert.ok(!caller.exists('ran'));
});

testAsEach('--learn writes tunnels, and names the presets that fit', async (t, caller) => {
  await startSites(t);
  await listenOn(t, net.createServer((socket) => socket.end('banner')), 22);
  const script = `curl -s https://pypi.org/simple/a/ https://api.github.com/user >/dev/null
    bash -c 'exec 3<>/dev/tcp/other.example/443; printf "\\0\\0binary\\r\\n\\r\\n" >&3; cat <&3 >/dev/null; cat </dev/tcp/git.example/22'`;
  const { stderr } = await caller.run(['--learn', 'learned.toml'], script);
  assert.match(stderr, /--preset (github,pypi|pypi,github) allows what went to 2 of these 4 origins\n.*has a tunnel for each/);
  const tunnels = caller.read('learned.toml').match(/\S+(?="\]\ntunnel = true)/g);
  assert.deepEqual(tunnels, ['["https://git.example:22', '["https://other.example']);
  assert.equal(await caller.output(['--policy', 'learned.toml'], ['bash', '-c', 'cat </dev/tcp/git.example/22']), 'banner');
});

testAsEach('--learn leaves no file if nothing ran, and a valid one if nothing was requested', async (_t, caller) => {
  assert.equal((await caller.run(['--learn', 'new.toml', '--hide', '.'], ['true'])).status, 125);
  assert.deepEqual(fs.readdirSync(caller.folder), []);
  await caller.output(['--learn', 'new.toml'], ['true']);
  assert.equal(await caller.output(['--policy', 'new.toml'], `${QUIET_CURL} http://api.example`), '403 ');
});

testAsEach('a replay miss is 125 after a command that succeeded, and else the command’s status', async (t, caller) => {
  await startSites(t);
  await caller.output(['--record', 'api.har'], 'curl -sS https://api.example/known');
  const miss = await caller.run(['--replay', 'api.har'], 'curl -s https://api.example/unknown');
  assert.equal(miss.status, 125);
  assert.match(miss.stderr, /api\.example\/unknown/);
  const failure = await caller.run(['--replay', 'api.har'], 'curl -s https://api.example/unknown; exit 3');
  assert.equal(failure.status, 3);
});

testAsEach('a failure of the network is a failed connection, and a miss is a 424 that is told once', async (_t, caller) => {
  const kinds = ['dns', 'connect', 'tls', 'timeout'];
  const entries = kinds.map((kind) => ({ request: { method: 'GET', url: `https://api.example/${kind}` }, response: { _failure: kind } }));
  caller.write('faults.har', JSON.stringify({ log: { entries: [...entries, ...entries] } }));
  const curls = (flags) => kinds.map((kind) => `${QUIET_CURL} ${flags} https://api.example/${kind}; echo $?`);
  const script = [...curls(''), ...curls(`--noproxy '*'`), `${QUIET_CURL} https://api.example/unknown`].join('\n');
  const { stdout, stderr } = await caller.run(['--replay', 'faults.har'], script);
  assert.equal(stdout, `${'000 56\n'.repeat(8)}424 `);
  for (const kind of kinds) assert.match(stderr, new RegExp(`api.example/${kind} failed: .*kind ${kind}`));
  assert.equal(stderr.match(/no recorded answer/g).length, 1);
});

testAsEach('an origin that is down or is not trusted fails the connection', async (t, caller) => {
  const origin = await startTlsOrigin(t, (_request, response) => response.end());
  const closed = await listen(t, net.createServer());
  await closed.stop();
  const hosts = [origin.host, `127.0.0.1:${closed.port}`];
  const script = hosts.map((host) => `${QUIET_CURL} --noproxy '' https://${host}/; echo $?`).join('\n');
  const { stdout, stderr } = await caller.run(hosts.flatMap((host) => ['--allow', host]), script);
  assert.equal(stdout, '000 56\n000 56\n');
  assert.match(stderr, /failed: .*certificate[^]*failed: .*refused/i);
});

testAsEach('a failed recording is 125', async (t, caller) => {
  await startSites(t);
  const child = caller.start(['--record', 'api.har'], 'echo ready; read line; curl -s https://api.example');
  assert.equal(await child.readLine(), 'ready');
  fs.rmSync(`${caller.folder}/api.har`);
  child.process.stdin.end('\n');
  child.process.stdout.resume();
  assert.equal((await child.wait()).status, 125);
  assert.match(child.stderr, /api\.har was deleted/);
});

testAsEach('--record-overwrite replaces the recording only after a command that succeeded', async (t, caller) => {
  await startSites(t);
  const flags = ['--record', 'api.har', '--record-overwrite'];
  const recorded = () => JSON.parse(caller.read('api.har')).log.entries.map(({ request }) => request.url);
  await caller.output(flags, 'curl -sS https://api.example/first');

  const failure = await caller.run(flags, 'curl -sS https://api.example/failed; echo >api.har.partial');
  assert.equal(failure.status, 2);
  assert.match(failure.stderr, /api\.har\.partial: Read-only file system.*api\.har is left as it was/s);
  const child = caller.start(flags, 'curl -sS https://api.example/killed; echo; sleep 1000');
  await child.readLine();
  child.process.kill('SIGKILL');
  await child.wait(); // the server shares its stderr
  assert.deepEqual(recorded(), ['https://api.example/first']);

  await caller.output(flags, 'curl -sS https://api.example/second');
  assert.deepEqual(recorded(), ['https://api.example/second']);
});

testAsEach('--learn takes in a method that a header names', async (t, caller) => {
  await startSites(t);
  const script = `${QUIET_CURL} -X POST -H 'X-HTTP-Method-Override: PATCH' https://api.example`;
  await caller.output(['--learn', 'learned.toml'], script);
  assert.match(caller.read('learned.toml'), /methods = \["PATCH", "POST"\]/);
  assert.equal(await caller.output(['--policy', 'learned.toml'], script), '200 ');
});

testAsEach('a replay catches the ports in its recording', async (t, caller) => {
  const { stop } = await startSites(t, undefined, { httpsPort: 8443, httpPort: 3000 });
  const script = 'curl -sS --noproxy "*" localhost:3000 https://api.example:8443';
  const live = await caller.output(['--allow', 'localhost:3000,api.example:8443', '--record', 'api.har'], script);
  assert.equal(live, 'GET localhost:3000/GET api.example:8443/');
  await stop();
  assert.equal(await caller.output(['--replay', 'api.har'], script), live);
});

testAsEach('localhost:* and --learn say that the host’s localhost needs --port', async (_t, caller) => {
  const warns = async (...flags) =>
    /add --port localhost:N/.test((await caller.run(flags, 'curl -s localhost:3000')).stderr);
  assert.ok(await warns('--allow', 'localhost:*'));
  assert.ok(await warns('--learn', 'learned.toml'));
  assert.ok(!(await warns('--allow', 'localhost:*', '--port', 'localhost:3000')));
});
