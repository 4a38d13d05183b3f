// Unmodified tools through `exec-server proxy`, under a policy, with a secret that they never see.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { WebSocketServer } from 'ws';

import { tempDir } from '../common/node/cleanup.mjs';
import { makeRepository } from '../common/node/git.mjs';
import { run } from '../common/node/process.mjs';
import { SECRET, startGuarded, startProxy, startTlsOrigin, succeed } from '../common/node/proxy.mjs';

const PYTHON = '/usr/bin/python3'; // Debian's, which has pip
const digest = (name, bytes, form) => createHash(name).update(bytes).digest(form);

// Serves `files` by path, which the test may fill later.
const serveFiles = (files) => (request, response) => {
  const content = files[request.url];
  const type = request.url.endsWith('/') ? 'text/html' : 'application/json';
  response.writeHead(content ? 200 : 404, { 'content-type': type }).end(content);
};

// Makes an archive of `files` with the shell command `pack`, which writes it to stdout.
async function archive(t, files, pack) {
  const cwd = tempDir(t);
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(cwd, name)), { recursive: true, mode: 0o755 });
    fs.writeFileSync(path.join(cwd, name), content);
  }
  return (await succeed(run(['sh', '-c', pack], { cwd }))).bytes;
}

test('curl, wget, Node, GnuTLS and strict Python accept its certificates', async (t) => {
  const { origin, proxy } = await startGuarded(t, (request, response) =>
    response.end(`hello ${request.headers.authorization}`),
  );
  const strictPython = `
import ssl, sys, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
try: print(urllib.request.urlopen(sys.argv[1], context=context).read().decode())
except urllib.error.HTTPError as error: print(error)`;
  const gnutls = (host) => [
    'sh',
    '-c',
    `openssl s_client -proxy "$0" -connect ${host} </dev/null 2>/dev/null |
    certtool --verify --load-ca-certificate "$SSL_CERT_FILE" --verify-hostname ${host.split(':')[0]} --verify-purpose 1.3.6.1.5.5.7.3.1`,
    `127.0.0.1:${proxy.port}`,
  ];
  for (const command of [
    ['curl', '-sS', origin.url],
    ['curl', '-sS', '--tls-max', '1.2', origin.url],
    ['wget', '-qO-', `--ca-certificate=${proxy.caDir}/ca.pem`, origin.url],
    [PYTHON, '-c', strictPython, origin.url],
  ]) {
    const { stdout } = await succeed(proxy.tool(command));
    assert.match(stdout, /^hello Bearer /);
    assert.ok(!stdout.includes(SECRET));
  }
  assert.match(
    (await proxy.tool([PYTHON, '-c', strictPython, 'https://named.test/'])).stdout,
    /403.*--allow named.test/,
  );
  for (const host of ['named.test:443', origin.host]) await succeed(proxy.tool(gnutls(host)));
});

test('git clones, and shows a refusal', async (t) => {
  const repository = await makeRepository(t, 'file', randomBytes(2 << 20));
  const { origin, proxy } = await startGuarded(t, repository.serve);
  await succeed(proxy.tool(['git', 'clone', `${origin.url}/repo`]));
  const [cloned, original] = [path.join(proxy.home, 'repo'), repository.folder].map((folder) =>
    fs.readFileSync(path.join(folder, 'file')),
  );
  assert.ok(cloned.equals(original));
  assert.match((await proxy.tool(['git', 'clone', 'https://other.test/other'])).stderr, /--allow other.test/);
});

test('npm installs a scoped package under a path rule, and shows a refusal', async (t) => {
  const files = {};
  const { origin, proxy } = await startGuarded(t, serveFiles(files), 'paths = ["/npm"]');
  const manifest = { name: '@acme/app', version: '1.0.0' };
  const tarball = await archive(t, { 'package/package.json': JSON.stringify(manifest) }, 'tar cz package');
  const dist = {
    tarball: `${origin.url}/npm/app.tgz`,
    integrity: `sha512-${digest('sha512', tarball, 'base64')}`,
  };
  files['/npm/app.tgz'] = tarball;
  files['/npm/@acme%2fapp'] = JSON.stringify({
    ...manifest,
    'dist-tags': { latest: '1.0.0' },
    versions: { '1.0.0': { ...manifest, dist } },
  });
  const install = (registry) =>
    proxy.tool([
      'npm',
      'install',
      '--prefix=.',
      '--no-audit',
      '--fetch-retries=0',
      '--no-update-notifier',
      `--registry=${registry}`,
      '@acme/app',
    ]);
  assert.match((await install('https://other.test/')).stderr, /403 .*--allow other.test/);
  await succeed(install(`${origin.url}/npm/`));
  assert.ok(fs.existsSync(path.join(proxy.home, 'node_modules/@acme/app/package.json')));
});

test('pip installs from an index that links to another host', async (t) => {
  const info = 'app-1.0.dist-info';
  const wheel = await archive(
    t,
    {
      'app.py': 'answer = 42\n',
      [`${info}/METADATA`]: 'Metadata-Version: 2.1\nName: app\nVersion: 1.0\n',
      [`${info}/WHEEL`]: 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
      [`${info}/RECORD`]: '',
    },
    `${PYTHON} -m zipfile -c .zip * && cat .zip`,
  );
  const credentials = [];
  const cdn = await startTlsOrigin(t, (request, response) => {
    credentials.push(request.headers.authorization);
    response.end(wheel);
  });
  const link = `<a href="${cdn.url}/app-1.0-py3-none-any.whl#sha256=${digest('sha256', wheel, 'hex')}">app</a>`;
  const { origin, proxy } = await startGuarded(t, serveFiles({ '/simple/app/': link }), '', [
    '--allow',
    cdn.host,
  ]);
  const install = [
    PYTHON,
    '-m',
    'pip',
    'install',
    '--disable-pip-version-check',
    '--target=site',
    `--index-url=${origin.url}/simple`,
    'app',
  ];
  await succeed(proxy.tool(install, { env: { PIP_CONFIG_FILE: '/dev/null' } }));
  assert.equal(fs.readFileSync(path.join(proxy.home, 'site/app.py'), 'utf8'), 'answer = 42\n');
  assert.deepEqual(credentials, [undefined]);
});

test('apt updates and downloads, and shows a refusal', async (t) => {
  const names = ['one', 'two', 'three'];
  const debs = Object.fromEntries(names.map((name) => [name, randomBytes(300_000)]));
  const packages = names
    .map(
      (name) =>
        `Package: ${name}\nVersion: 1\nArchitecture: all\nFilename: ${name}.deb\nSize: 300000\nSHA256: ${digest('sha256', debs[name], 'hex')}\n`,
    )
    .join('\n');
  const { origin, proxy } = await startGuarded(
    t,
    serveFiles({
      '/Packages': packages,
      ...Object.fromEntries(names.map((name) => [`/${name}.deb`, debs[name]])),
    }),
  );
  // With a root of its own, apt reads none of this machine's sources or settings.
  const root = path.join(proxy.home, 'root');
  for (const folder of ['etc/apt', 'var/lib/apt/lists', 'var/cache/apt'])
    fs.mkdirSync(path.join(root, folder), { recursive: true });
  fs.appendFileSync(path.join(proxy.caDir, 'apt.conf'), `Dir "${root}";\nAPT::Sandbox::User "root";\n`);
  const update = (url) => {
    fs.writeFileSync(path.join(root, 'etc/apt/sources.list'), `deb [trusted=yes] ${url} /\n`);
    return proxy.tool(['apt-get', 'update']);
  };
  assert.match((await update('https://other.test')).stdout, /403 .*--allow other.test/);
  await succeed(update(origin.url));
  await succeed(proxy.tool(['apt-get', 'download', ...names]));
  for (const name of names)
    assert.ok(fs.readFileSync(path.join(proxy.home, `${name}_1_all.deb`)).equals(debs[name]));
});

test('a WebSocket client that reads the proxy variables gets through', async (t) => {
  const { origin, proxy } = await startGuarded(t, () => {}, '', [], 'upgrade = true');
  const verifyClient = ({ req }) => req.headers.authorization === `Bearer ${SECRET}`;
  new WebSocketServer({ server: origin.server, verifyClient }).on('connection', (socket) => {
    socket.on('message', (message) => socket.send(`echo ${message}`));
  });
  const env = { no_proxy: 'none.test' }; // by default it goes to loopback directly
  const client = `
import sys, websocket
socket = websocket.create_connection(sys.argv[1])
socket.send('hi')
print(socket.recv())
socket.close()`;
  const { stdout } = await succeed(proxy.tool([PYTHON, '-c', client, `wss://${origin.host}/`], { env }));
  assert.equal(stdout, 'echo hi\n');
});

test('the log says what to do about a tool that cannot be served', async (t) => {
  const proxy = await startProxy(t, ['--allow', 'other.test']);
  await run(['curl', '--proxy', proxy.url, 'https://a.test/']);
  await proxy.waitForStderr("must trust the proxy's CA");
  await run([
    'openssl',
    's_client',
    '-alpn',
    'h2',
    '-proxy',
    `127.0.0.1:${proxy.port}`,
    '-connect',
    'a.test:443',
  ]);
  await proxy.waitForStderr('a tunnel to a.test:443 is denied');
  await proxy.tool(['curl', '--proxytunnel', '--proxy', proxy.url, 'telnet://a.test:22'], {
    input: 'SSH-2.0-tool\r\n\r\n',
  });
  await proxy.waitForStderr('a tunnel to a.test:22 is denied');
  assert.equal(proxy.stderr.match(/tunnel = true/g).length, 3);
});
