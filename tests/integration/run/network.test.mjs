// The network that a command finds under `exec-server run`.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import dgram from 'node:dgram';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';

import { defer } from '../../common/node/cleanup.mjs';
import {
  DIRECT_CURL,
  PUBLIC_ADDRESS,
  certificate,
  listenOn,
  node,
  startSites,
  testAsEach,
} from '../../common/node/run-scene.mjs';
import { buildDir, startServer } from '../../common/node/servers.mjs';

const answering = (text) => http.createServer((_request, response) => response.end(text));

testAsEach('every name resolves to a public address of its own, by any way of asking', async (_t, caller) => {
  const seen = JSON.parse(
    await caller.output(
      [],
      node(`
        import dns from 'node:dns';
        const lookUp = async (name) => dns.promises.lookup(name, { all: true, hints: dns.ADDRCONFIG });
        const elsewhere = new dns.promises.Resolver();
        elsewhere.setServers(['${PUBLIC_ADDRESS}']);
        console.log(JSON.stringify({
          first: await lookUp('nowhere.example'),
          again: await lookUp('NoWhere.example.'),
          second: await lookUp('single-label'),
          local: await lookUp('app.localhost'),
          fromOwnServer: await elsewhere.resolve4('nowhere.example'),
          ipv6: await elsewhere.resolve6('nowhere.example').catch((error) => error.code),
        }));`),
    ),
  );
  const only = (address) => [{ address, family: 4 }];
  assert.deepEqual(seen, {
    first: only('28.0.0.1'),
    again: only('28.0.0.1'),
    second: only('28.0.0.2'),
    local: only('127.0.0.1'),
    fromOwnServer: ['28.0.0.1'],
    ipv6: 'ENODATA',
  });
  const overTcp = await caller.output([], 'RES_OPTIONS=use-vc getent ahosts nowhere.example');
  assert.match(overTcp, /^28\.0\.0\.1 +STREAM nowhere\.example$/m);
});

testAsEach('names resolve here on a host with a resolver daemon, a linked resolv.conf or none', async (_t, caller) => {
  caller.write('etc/nsswitch.conf', 'hosts: files resolve [!UNAVAIL=return] mdns4 [NOTFOUND=return]\n');
  const daemon = '/run/systemd/resolve/io.systemd.Resolve';
  const host = `mount --bind etc /etc && mount -t tmpfs none /run && mkdir -p /run/systemd/resolve &&
    echo stands for a socket >${daemon} && ln -sf /run/stub.conf /etc/resolv.conf`;
  const words = caller.words([], `cat ${daemon}; getent hosts short`);
  for (const more of ['echo search corp.example >/run/stub.conf', 'true']) {
    const wrapper = ['unshare', '-rm', 'sh', '-c', `${host} && ${more} && exec "$@"`, 'sh'];
    const { stdout, stderr } = await caller.runPlain([...wrapper, ...words]);
    assert.match(stdout, /^28\.0\.0\.1 +short\n$/, stderr);
  }
});

testAsEach('a name that is no host gets a refusal, and harms nothing', async (t, caller) => {
  const { requests } = await startSites(t);
  const script = `
import socket
for label in [b"a b", b"x@api.example", b"api.example/", b"\\xff\\0"]:
    asker = socket.socket(type=socket.SOCK_DGRAM)
    asker.sendto(b"id\\1\\0\\0\\1" + bytes(6) + bytes([len(label)]) + label + b"\\0\\0\\1\\0\\1", ("127.0.0.1", 53))
    tool = socket.create_connection((socket.inet_ntoa(asker.recv(512)[-4:]), 80))
    tool.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
    print(tool.recv(12)[9:10].decode())`;
  assert.equal(await caller.output(['--allow', 'api.example'], ['python3', '-c', script]), '4\n'.repeat(4));
  assert.equal(requests.length, 0);
});

testAsEach('many connections at once, and large bodies both ways', async (t, caller) => {
  await startSites(t, (request, response) => {
    let size = 0;
    request.on('data', (piece) => (size += piece.length));
    request.on('end', () => response.end(size > 0 ? Buffer.alloc(size) : 'a'));
  });
  const script = `head -c 20000000 /dev/zero | ${DIRECT_CURL} -T - https://api.example | wc -c
    ${DIRECT_CURL} -Z --no-progress-meter --parallel-immediate --parallel-max 200 'http://api.example/[1-200]' | wc -c`;
  assert.equal(await caller.output(['--allow', 'api.example'], script), '20000000\n200\n');
});

testAsEach('ports 80 and 443, the policy’s ports and --port are caught, for names and addresses', async (t, caller) => {
  await startSites(t);
  await startSites(t, undefined, { httpsPort: 8443, httpPort: 8080 });
  const fetchAll = (urls) => `${DIRECT_CURL} -w '\\n' ${urls.join(' ')}`;
  const answers = (urls) => urls.map((url) => `GET ${url.split('//')[1]}\n`).join('');

  const named = ['https://api.example/a', 'http://api.example/b', 'https://api.example:8443/c'];
  const allow = ['--allow', 'api.example', '--allow', 'api.example:8443'];
  assert.equal(await caller.output(allow, fetchAll(named)), answers(named));

  // The last is a name that /etc/hosts gives to the host's loopback.
  const others = [`https://${PUBLIC_ADDRESS}/d`, 'http://api.example:8080/e', 'https://internal.example/f'];
  assert.equal(await caller.output(['--port', '8080'], fetchAll(others)), answers(others));
});

testAsEach('the door is the only way out', async (t, caller) => {
  let arrivals = 0;
  await listenOn(t, net.createServer(() => ++arrivals), 7000);
  const udp = dgram.createSocket('udp4', () => ++arrivals);
  await once(udp.bind(7000), 'listening');
  defer(t, () => udp.close());

  const knock = node(`
      import dgram from 'node:dgram';
      import { once } from 'node:events';
      import net from 'node:net';
      for (const host of ['${PUBLIC_ADDRESS}', 'api.example', '127.0.0.1']) {
        const udp = dgram.createSocket('udp4');
        udp.connect(7000, host, () => udp.send('hello'));
        const tcp = net.connect(7000, host, () => tcp.write('hello\\n'));
        for (const [error] of await Promise.all([once(udp, 'error'), once(tcp, 'error')])) {
          console.log(error.code);
        }
        udp.close();
      }`);
  const caught = await caller.run([], knock);
  assert.equal(caught.stdout, `${'ECONNREFUSED\nECONNRESET\n'.repeat(2)}ECONNREFUSED\nECONNREFUSED\n`, caught.stderr);
  assert.match(caught.stderr, /a tunnel to api\.example:7000 is denied/);

  const env = { LD_PRELOAD: caller.write('~/preload.so', fs.readFileSync(`${buildDir}/tests/libno_netfilter.so`)), ASAN_OPTIONS: 'verify_asan_link_order=0' };
  const { stdout, stderr } = await caller.run(['--unconfined'], knock, { env });
  assert.equal(stdout, 'ECONNREFUSED\n'.repeat(6), stderr);
  assert.match(stderr, /a connection to api\.example:7000, a port that is not caught/);
  assert.match(stderr, /add: --port 7000\n/);
  assert.match((await caller.run(['--unconfined', '--port', '7000'], knock, { env })).stderr, /a tunnel to api\.example:7000 is denied/);
  assert.equal(arrivals, 0);

  const change = await caller.run([], 'ip link set eth0 down');
  assert.match(change.stderr, /Operation not permitted/);
});

testAsEach('localhost is the sandbox’s own, even on ports that are caught', async (t, caller) => {
  await startSites(t, undefined, { httpsPort: 8443, httpPort: 8080 });
  const stdout = await caller.output(
    ['--allow', 'api.example:8080'],
    node(`
      import { execFile } from 'node:child_process';
      import { once } from 'node:events';
      import http from 'node:http';
      import os from 'node:os';
      import { promisify } from 'node:util';
      for (const port of [8080, 80]) {
        await once(http.createServer((_, response) => response.end('mine ')).listen(port), 'listening');
      }
      const urls = ['localhost:8080', '127.0.0.1', os.hostname() + ':8080', 'api.example:8080'];
      console.log((await promisify(execFile)('curl', ['-sS', ...urls])).stdout);
      console.log(await (await fetch('http://api.example:8080')).text());
      process.exit();`),
  );
  assert.equal(stdout, 'mine mine mine GET api.example:8080/\nGET api.example:8080/\n');
});

testAsEach('a port of localhost that the policy or --port names goes through the door', async (t, caller) => {
  await listenOn(t, answering('the host’s'), 3000, '127.0.0.1');
  for (const flags of [
    ['--allow', 'localhost:3000'],
    ['--port', 'localhost:3000'],
  ]) {
    const audit = ['--audit-log', `${flags[0].slice(2)}.jsonl`];
    assert.equal(await caller.output([...flags, ...audit], 'curl -sS localhost:3000'), 'the host’s');
    assert.equal(JSON.parse(caller.read(audit[1])).url, 'http://localhost:3000/');
  }
});

testAsEach('--forward carries raw bytes both ways, with half-close, to that port alone', async (t, caller) => {
  const reverse = async (socket) => socket.end((await readToEnd(socket)).reverse());
  await listenOn(t, net.createServer({ allowHalfOpen: true }, reverse), 5432, '127.0.0.1');
  await listenOn(t, answering('other'), 5433, '127.0.0.1');
  const input = randomBytes(8 << 20);
  const { bytes, stderr } = await caller.run(
    ['--allow', 'api.example', '--forward', '5432', '--forward', '5434'],
    node(`
      import { once } from 'node:events';
      import net from 'node:net';
      for (const port of [5433, 5434]) console.error((await once(net.connect(port, '127.0.0.1').resume(), 'error'))[0].code);
      process.stdin.pipe(net.connect({ port: 5432, host: 'localhost', allowHalfOpen: true })).pipe(process.stdout);`),
    { input },
  );
  assert.equal(stderr, 'ECONNREFUSED\nECONNRESET\n');
  assert.ok(bytes.equals(Buffer.from(input).reverse()));
});

// Unlike buffer(), this leaves the socket open for the answer.
async function readToEnd(socket) {
  const pieces = [];
  await once(socket.on('data', (piece) => pieces.push(piece)), 'end');
  return Buffer.concat(pieces);
}

testAsEach('--publish reaches a server inside, whose last answer arrives whole', async (t, caller) => {
  const child = caller.start(
    ['--publish', '3000'],
    node(`
      import net from 'node:net';
      const answer = (socket) => socket.end(Buffer.alloc(4 << 20, 'a'), () => process.exit());
      net.createServer(answer).listen(3000, 'localhost', () => console.log('ready'));`),
  );
  assert.equal(await child.readLine(), 'ready');
  const [error] = await once(net.connect(3000, PUBLIC_ADDRESS), 'error');
  assert.equal(error.code, 'ECONNREFUSED');
  assert.equal((await buffer(net.connect(3000, '127.0.0.1'))).length, 4 << 20);
  assert.equal((await child.wait()).status, 0);

  await listenOn(t, answering('taken'), 3001, '127.0.0.1');
  const { status, stderr } = await caller.run(['--publish', '3001'], ['true']);
  assert.equal(status, 125);
  assert.match(stderr, /127\.0\.0\.1:3001 for --publish: Address already in use/);
});

testAsEach('a tunnel finds its host with no help from the tool, and the origin may speak first', async (t, caller) => {
  await listenOn(t, net.createServer((socket) => socket.end('SSH-2.0-test\n')), 22);
  caller.write('policy.toml', '[[allow]]\nhosts = ["git.example:22"]\ntunnel = true\n');
  const script = `import net from 'node:net'; net.connect(22, 'git.example').pipe(process.stdout);`;
  assert.equal(await caller.output(['--policy', 'policy.toml'], node(script)), 'SSH-2.0-test\n');
});

testAsEach('with --server, its policy’s ports are caught and its token stays outside', async (t, caller) => {
  await startSites(t, undefined, { httpsPort: 8443, httpPort: 8080 });
  const token = 'the-token-of-the-shared-server';
  const file = caller.write('token', token);
  const server = await startServer(t, [
    ...['--allow', 'api.example:8443', '--ca-file', certificate.file],
    ...['--ws-auth', 'capability-token', '--ws-token-file', file],
  ]);
  const script = `${DIRECT_CURL} https://api.example:8443/; curl -so /dev/null https://other.example; env`;
  for (const [flags, env, more] of [
    [['--token-file', 'token'], {}, '; cat token'],
    [[], { EXEC_SERVER_TOKEN: token }, ''],
  ]) {
    const { stdout, stderr } = await caller.run(['--server', server.url, ...flags], script + more, { env });
    assert.match(stdout, /^GET api\.example:8443\//, stderr);
    assert.ok(!stdout.includes(token), stdout);
    assert.match(stderr, /start the server with: --allow \S*other\.example\n/);
  }
});

testAsEach('a run inside a run obeys both policies', async (t, caller) => {
  const { requests } = await startSites(t);
  const inner = `exec-server run --allow api.example,git.example -- ${DIRECT_CURL} -w '%{http_code} '`;
  const urls = ['api', 'git', 'other'].map((name) => `-o /dev/null https://${name}.example`);
  const stdout = await caller.output(['--allow', 'api.example,other.example'], `${inner} ${urls.join(' ')}`);
  assert.equal(stdout, '200 403 403 ');
  assert.equal(requests.length, 1);
});

testAsEach('Node is told to use the proxy only where its connections are not caught', async (_t, caller) => {
  const script = 'echo "[$NODE_USE_ENV_PROXY]"';
  assert.equal(await caller.output([], script), '[]\n');
  assert.equal(await caller.output(['--no-isolation'], script), '[1]\n');
});

testAsEach('--no-isolation sets only the variables, and lends its door to nobody else', async (t, caller) => {
  await startSites(t);
  const stdout = await caller.output(
    ['--no-isolation', '--record', 'api.har'],
    `curl -sS https://api.example/proxied; echo; ${DIRECT_CURL} http://api.example/direct; echo
     curl -so /dev/null -w '%{http_code}' -x "\${http_proxy#*@}" http://api.example/borrowed`,
  );
  assert.equal(stdout, 'GET api.example/proxied\nGET api.example/direct\n407');
  const urls = JSON.parse(caller.read('api.har')).log.entries.map(({ request }) => request.url);
  assert.deepEqual(urls, ['https://api.example/proxied']);
});
