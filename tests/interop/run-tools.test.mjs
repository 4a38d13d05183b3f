// Real tools under `exec-server run`, with nothing set up for a proxy or a CA.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { createRequire } from 'node:module';

import { WebSocketServer } from 'ws';

import { git, makeRepository } from '../common/node/git.mjs';
import { example, tryAsWritten } from '../common/node/manual-scene.mjs';
import { READ_MODULES, has, isRealRoot, node, startSites, testAsEach } from '../common/node/run-scene.mjs';

const ws = createRequire(import.meta.url).resolve('ws');
const ALLOW = ['--allow', 'api.example'];

testAsEach('Node’s fetch and ws', async (t, caller) => {
  const { servers } = await startSites(t);
  for (const server of servers) {
    new WebSocketServer({ server }).on('connection', (socket) =>
      socket.on('message', (message) => socket.send(`echo ${message}`)),
    );
  }
  const script = `
    import { once } from 'node:events';
    import WebSocket from ${JSON.stringify(ws)};
    console.log(await (await fetch('https://api.example/a', { method: 'POST', body: 'b' })).text());
    console.log((await fetch('https://other.example')).status);
    for (const scheme of ['wss', 'ws']) {
      const socket = new WebSocket(scheme + '://api.example');
      await once(socket, 'open');
      socket.send(scheme);
      console.log(String((await once(socket, 'message'))[0]));
      socket.close();
    }`;
  assert.equal(await caller.output([...READ_MODULES, ...ALLOW], node(script)), 'POST api.example/a\n403\necho wss\necho ws\n');
});

testAsEach('Python, with the proxy variables and without', async (t, caller) => {
  await startSites(t);
  const script = `
import http.client, urllib.request
print(urllib.request.urlopen("https://api.example/urllib").read().decode())
connection = http.client.HTTPSConnection("api.example")
connection.request("GET", "/direct")
print(connection.getresponse().read().decode())`;
  const stdout = await caller.output(ALLOW, ['python3', '-c', script]);
  assert.equal(stdout, 'GET api.example/urllib\nGET api.example/direct\n');
});

testAsEach('curl, even with an empty environment or the caller’s own proxy settings', async (t, caller) => {
  await startSites(t);
  const env = { ALL_PROXY: 'socks5://127.0.0.1:9', NO_PROXY: '*', CURL_CA_BUNDLE: '/dev/null' };
  const script = 'curl -sS https://api.example/a; env -i curl -sS https://api.example/b';
  assert.equal(await caller.output(ALLOW, script, { env }), 'GET api.example/aGET api.example/b');
});

testAsEach(
  'Java',
  async (t, caller) => {
    await startSites(t);
    caller.write(
      'Get.java',
      `class Get { public static void main(String[] words) throws Exception {
         java.net.URI.create(words[0]).toURL().openStream().transferTo(System.out); } }`,
    );
    const command = ['java', '-Xshare:auto', '-XX:TieredStopAtLevel=1', 'Get.java', 'https://api.example/java'];
    assert.equal(await caller.output(ALLOW, command), 'GET api.example/java');
  },
  { skip: !has('javac') && 'no JDK is installed' },
);

testAsEach('git clones and pushes with a secret that it never sees', async (t, caller) => {
  const repository = await makeRepository(t, 'README', 'private code');
  await git(repository.folder, 'config', 'receive.denyCurrentBranch', 'ignore');
  const credentials = `Basic ${Buffer.from('x-access-token:the-git-token').toString('base64')}`;
  await startSites(t, (request, response) => {
    if (request.headers.authorization === credentials) repository.serve(request, response);
    else response.writeHead(401).end();
  });
  caller.write('policy.toml', example('sandbox.md', 'GIT_TOKEN'));
  const env = { GIT_TOKEN: 'the-git-token' };
  await caller.output(
    ['--policy', 'policy.toml'],
    `git clone https://git.example/repo && cd repo && head -c 3000000 /dev/urandom >large &&
     git add large && git -c user.name=T -c user.email=t@example.test commit -m Pushed`,
    { env },
  );
  const push = example('sandbox.md', 'git push');
  await tryAsWritten(caller, `cd repo; cp ../policy.toml .; ${push}`, { env });
  assert.equal(caller.read('repo/README'), 'private code');
  assert.equal(await git(repository.folder, 'log', '-1', '--format=%s'), 'Pushed');
});

testAsEach('apt', async (t, caller) => {
  const content = 'stands for a package';
  const digest = createHash('sha256').update(content).digest('hex');
  const index = `Package: hello\nVersion: 1\nArchitecture: all\nFilename: hello.deb\nSize: ${content.length}\nSHA256: ${digest}\n`;
  const files = { Packages: index, 'hello.deb': content };
  await startSites(t, ({ url }, response) => {
    const file = files[url.split('/').at(-1)];
    response.writeHead(file ? 200 : 404, { 'content-length': file?.length ?? 0 }).end(file);
  });
  caller.write('sources.list', 'deb [trusted=yes] https://deb.example/ ./\n');
  const settings = {
    'Dir::Etc::SourceList': `${caller.folder}/sources.list`,
    'Dir::Etc::SourceParts': '/dev/null',
    'Dir::State::Lists': `${caller.folder}/lists`,
    'Dir::Cache': `${caller.folder}/cache`,
    // Only the real root has apt's own user to change to.
    ...(isRealRoot ? {} : { 'APT::Sandbox::User': 'root' }),
  };
  const apt = `apt-get ${Object.entries(settings).map((entry) => `-o ${entry.join('=')}`).join(' ')}`;
  await caller.output(
    ['--allow', 'deb.example'],
    `mkdir lists cache && chmod 777 . && ${apt} --error-on=any update && ${apt} download hello`,
  );
  assert.equal(caller.read('hello_1_all.deb'), content);
});
