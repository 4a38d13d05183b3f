// What `run` keeps from its command, and asks about for it: the operator's sockets, and any port.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import net from 'node:net';

import { watchAs } from '../../common/node/operator.mjs';
import { listenOn, node, testAsEach } from '../../common/node/run-scene.mjs';
import { serverBinary } from '../../common/node/servers.mjs';

// For each line of input, which names a socket, it prints what operator/watch gives there.
const TRY_SOCKETS = ['python3', '-c', `
import socket, sys
for name in sys.stdin:
    try:
        with socket.socket(socket.AF_UNIX) as s:
            s.connect(name.strip().replace("@", "\\0"))
            s.sendall(b'{"id":1,"method":"operator/watch"}\\n')
            print(s.recv(999).decode().strip(), flush=True)
    except OSError:
        print("hidden", flush=True)`];

testAsEach('no sandbox reaches an operator’s socket, even an unconfined one', async (t, caller) => {
  const serve = (...flags) => caller.startPlain([serverBinary, ...flags]).readLine();
  const [early, own, late] = ['early', 'own', 'late'].map((name) => caller.at(name));
  await Promise.all([serve(), serve('--operator-socket', early)]);
  const [named] = fs.readFileSync('/proc/net/unix', 'utf8').match(/@exec-server\/operator\/.*/);
  const input = [named, early, own].join('\n');
  assert.match((await caller.runPlain(TRY_SOCKETS, { input })).stdout, /^.*"pid".*\n.*"pid".*\nhidden\n$/);
  for (const flags of [[], ['--unconfined']])
    assert.equal(await caller.output([...flags, '--operator-socket', own], TRY_SOCKETS, { input }), 'hidden\n'.repeat(3));
  assert.match((await caller.runPlain(['setpriv', '--no-new-privs', ...TRY_SOCKETS], { input: named })).stdout, /other surroundings/);

  const run = caller.start(['--unconfined'], TRY_SOCKETS);
  run.process.stdin.write(`${late}\n`);
  assert.equal(await run.readLine(), 'hidden');
  await serve('--operator-socket', late);
  run.process.stdin.write(`${late}\n`);
  assert.match(await run.readLine(), /cannot be inside a sandbox/);
});

// It prints what came, or else how the connection ended.
const talk = (port, first) =>
  node(`import net from 'node:net';
    const socket = net.connect(${port}, 'git.example');
    socket.on('data', (data) => console.log(String(data))).on('error', ({ code }) => console.log(code)).write(${JSON.stringify(first)});`);

for (const [protocol, port, first] of [['ssh', 2222, 'SSH-2.0-client\r\n'], ['gRPC', 50051, 'PRI * HTTP/2.0\r\n'], ['psql', 5432, '\0\0\0\b'], ['SMTP', 25, '']]) {
  testAsEach(`${protocol} on any port is judged at once, and one block lets it through`, async (t, caller) => {
    await listenOn(t, net.createServer((socket) => socket.resume().end('greeting')), port);
    const { stdout, stderr } = await caller.run(['--allow', 'api.example', '--audit-log', 'audit'], talk(port, first));
    assert.equal(stdout, 'ECONNRESET\n');
    const line = JSON.parse(caller.read('audit'));
    assert.deepEqual([line.url, line.tunnel, line.decision], [`https://git.example:${port}/`, true, 'denied']);
    const blocks = stderr.match(/\[\[allow\]\]\n.*\n.*tunnel = true/g);
    assert.equal(blocks.length, 1, stderr);
    caller.write('policy.toml', blocks[0]);
    assert.equal(await caller.output(['--policy', 'policy.toml'], talk(port, first)), 'greeting\n');
  });
}

testAsEach('a connection can be asked about, and so can its private address', async (t, caller) => {
  await listenOn(t, net.createServer((socket) => socket.end('greeting')), 22);
  const socket = caller.at('~/operator');
  const run = caller.start(['--ask', '--operator-socket', socket], ['bash', '-c', 'echo; read go; cat </dev/tcp/internal.example/22; echo']);
  await run.readLine();
  const person = await watchAs(t, socket);
  run.process.stdin.write('\n');
  const { tunnel, host } = await person.answerNext('once');
  assert.deepEqual([tunnel, host], [true, 'internal.example:22']);
  assert.match((await person.answerNext('once')).block, /tunnel = true\nprivate = true$/);
  assert.equal(await run.readLine(), 'greeting');
});
