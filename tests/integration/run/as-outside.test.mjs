// What a tool or its user has set up works under `run` as it does outside.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';

import { defer, tempDir } from '../../common/node/cleanup.mjs';
import { certificate, has, isRealRoot, node, startSites, testAsEach } from '../../common/node/run-scene.mjs';

const ALLOW = ['--allow', 'api.example'];
const TUNNEL = '[[allow]]\nhosts = "api.example"\n[[allow]]\nhosts = "other.example"\ntunnel = true';

for (const [variable, tool] of [
  ['CURL_CA_BUNDLE', 'curl -sS "$0"'],
  ['CURL_CA_BUNDLE', '/usr/bin/python3 -c "import requests, sys; print(requests.get(sys.argv[1]).text, end=\'\')" "$0"'],
  ['NODE_EXTRA_CA_CERTS', 'node -e "fetch(process.argv[1]).then((r) => r.text()).then((text) => process.stdout.write(text))" "$0"'],
]) {
  testAsEach(`${tool.split(' ')[0]} trusts the CA in ${variable} beside ours, and gets no key from that file`, async (t, caller) => {
    await startSites(t);
    const env = { [variable]: caller.write('~/own.pem', `${certificate.key}${certificate.cert}`.replaceAll('\n', '\r\n')) };
    const script = `for host in api other; do sh -c "$0" https://$host.example/; done; ! grep PRIVATE "$${variable}"`;
    const output = await caller.output(['--policy', caller.write('~/policy.toml', TUNNEL)], ['sh', '-c', script, tool], { env });
    assert.equal(output, 'GET api.example/GET other.example/');
  });
}

testAsEach('npm with a cafile trusts that and ours', async (t, caller) => {
  await startSites(t, (_request, response) => response.end('{"username":"ann"}'));
  caller.write('.npmrc', `cafile = "${caller.write('~/own.pem', certificate.cert)}"\r\nupdate-notifier=false\nfetch-retries=0\n`);
  const script = 'for host in api other; do npm ping --registry https://$host.example; done';
  await caller.output(['--policy', caller.write('~/policy.toml', TUNNEL)], `set -e; ${script}`);
});

testAsEach('a tool with a proxy of its own is served in its place, under the policy', async (t, caller) => {
  await startSites(t);
  const script = 'for url in https://api.example http://api.example https://other.example; do curl -so /dev/null -w "%{http_code} " -x proxy.corp.test:3128 $url; done';
  assert.equal(await caller.output(ALLOW, script), '200 200 403 ');
});

testAsEach('a server inside answers at each of the sandbox’s addresses', async (_t, caller) => {
  const script = `
    import { execFile } from 'node:child_process';
    import http from 'node:http';
    http.createServer((_request, response) => response.end('inside ')).listen(8000, '0.0.0.0', () =>
      execFile('sh', ['-c', 'for host in 127.0.0.3 $(hostname -I); do curl -sS $host:8000; wget -qO- $host:8000; done'], (_error, stdout) => {
        console.log(stdout);
        process.exit();
      }));`;
  assert.equal(await caller.output(ALLOW, node(script)), `${'inside '.repeat(4)}\n`);
});

testAsEach('a short name does not get the domain of the host’s name', async (_t, caller) => {
  const named = ['unshare', '--uts', 'sh', '-c', 'hostname box.corp.test && exec "$@"', 'sh', ...caller.become];
  caller.become = named;
  assert.match(await caller.output(ALLOW, 'getent ahostsv4 db'), /STREAM db\n/);
});

testAsEach('ssh starts with a file in ssh_config.d', async (t, caller) => {
  const folder = tempDir(t);
  fs.chmodSync(folder, 0o755);
  fs.writeFileSync(`${folder}/site.conf`, 'Host *\n  Port 2222\n');
  execFileSync('mount', ['--bind', folder, '/etc/ssh/ssh_config.d']);
  defer(t, () => execFileSync('umount', ['/etc/ssh/ssh_config.d']));
  fs.writeFileSync(`${folder}/passwd`, `user:x:${caller.id}:${caller.id}::${caller.home}:/bin/sh\n`);
  execFileSync('mount', ['--bind', `${folder}/passwd`, '/etc/passwd']);
  defer(t, () => execFileSync('umount', ['/etc/passwd']));
  assert.match(await caller.output(ALLOW, 'ssh -G git.example'), /^port 2222$/m);
}, { skip: (!has('ssh') && 'ssh is not installed') || (!isRealRoot && 'only root has other ids') });

testAsEach('the audit log can go to a stderr that is a socket of another user', async (t, caller) => {
  await startSites(t);
  const { stderr } = await caller.run([...ALLOW, '--audit-log', '/dev/stderr'], 'curl -sS https://api.example/logged');
  assert.match(stderr, /^\{.*api\.example\/logged.*\}$/m);
});

testAsEach('the first refusal at a host is reported while the command runs', async (_t, caller) => {
  const child = caller.start(ALLOW, 'curl -s https://other.example/a https://other.example/b https://mcp.example/ >/dev/null; read line');
  await child.waitForStderr('mcp.example');
  assert.deepEqual(child.stderr.match(/GET .*/g), [
    'GET https://other.example/a is denied by the policy; it needs --allow other.example',
    'GET https://mcp.example/ is denied by the policy; it needs --allow mcp.example',
  ]);
});

testAsEach('localhost with no port gets a hint', async (_t, caller) => {
  assert.match((await caller.run(['--allow', 'localhost'], 'true')).stderr, /only at ports 80 and 443.*--allow localhost:3000/);
});
