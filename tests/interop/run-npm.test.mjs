// The examples of README.md and docs/sandbox.md, as written: npm under `exec-server run`.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';

import { defer } from '../common/node/cleanup.mjs';
import { example, tryAsWritten } from '../common/node/manual-scene.mjs';
import { has, startSites, testAsEach } from '../common/node/run-scene.mjs';

const NPMRC = 'registry=https://registry.example/\nupdate-notifier=false\n';
const MANIFEST = { name: '@acme/app', version: '1.0.0' };
const [install, , record, replay] = example('../README.md', '--replay').split('\n');

// A registry with one package, and a project in `folder` that needs it.
async function startRegistry(t, caller, folder, scripts) {
  caller.write('package/package.json', JSON.stringify(MANIFEST));
  const { bytes: tarball } = await caller.runPlain(['tar', 'cz', 'package']);
  const version = { ...MANIFEST, dist: { tarball: 'https://registry.example/app.tgz' } };
  const document = { ...MANIFEST, 'dist-tags': { latest: '1.0.0' }, versions: { '1.0.0': version } };
  const answers = { '/@acme%2fapp': JSON.stringify(document), '/app.tgz': tarball };
  await startSites(t, ({ url }, response) => response.end(answers[url] ?? '{}'));
  caller.write(`${folder}/.npmrc`, NPMRC);
  caller.write(`${folder}/package.json`, JSON.stringify({ dependencies: { '@acme/app': '1' }, scripts }));
  return () => assert.deepEqual(JSON.parse(caller.read(`${folder}/node_modules/@acme/app/package.json`)), MANIFEST);
}

testAsEach('npm install, denied and then allowed', async (t, caller) => {
  const expectInstalled = await startRegistry(t, caller, '.');
  const denied = await caller.run(['--allow', 'api.example'], ['npm', 'install']);
  assert.equal(denied.status, 1);
  assert.match(denied.stderr, /add: --allow registry\.example\n$/);
  await tryAsWritten(caller, install);
  expectInstalled();
});

testAsEach('npm install, under the policy that --learn wrote', async (t, caller) => {
  const expectInstalled = await startRegistry(t, caller, '.');
  const [learn, use] = example('sandbox.md', '--learn').split('\n');
  await tryAsWritten(caller, `${learn}; rm -r node_modules package-lock.json .npm; ${use}`);
  expectInstalled();
});

testAsEach('npm test, recorded and then replayed with the origin gone', async (t, caller) => {
  const { stop } = await startSites(t, (_request, response) => response.end(`${Math.random()}`));
  caller.write('.npmrc', `${NPMRC}loglevel=silent\n`);
  caller.write('package.json', JSON.stringify({ scripts: { test: 'node test.mjs' } }));
  caller.write('test.mjs', `console.log(await (await fetch('https://api.example/number')).text());`);

  const { stdout } = await tryAsWritten(caller, record);
  assert.match(stdout, /^0\.\d+\n$/);
  await stop();
  assert.equal((await tryAsWritten(caller, replay)).stdout, stdout);
});

testAsEach(
  'npm install inside bubblewrap, which confines its scripts',
  async (t, caller) => {
    const socket = path.join(fs.mkdtempSync('/tmp/exec-server-'), 'socket');
    const server = net.createServer().listen(socket);
    fs.chmodSync(path.dirname(socket), 0o755);
    defer(t, () => server.close(() => fs.rmdirSync(path.dirname(socket))));
    caller.write('.ssh/key', 'private');
    const expectInstalled = await startRegistry(t, caller, 'project', {
      install: `{ test -e ${socket}; echo $?; test -e ~/.ssh/key; echo $?; test -w /var/tmp; echo $?; } >seen`,
    });
    await tryAsWritten(caller, example('sandbox.md', 'bwrap'), { cwd: path.join(caller.home, 'project') });
    expectInstalled();
    assert.equal(caller.read('project/seen'), '1\n1\n1\n');
  },
  { skip: !has('bwrap') && 'bubblewrap is not installed' },
);
