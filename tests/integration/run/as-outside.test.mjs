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

function coverOnHost(t, target, source) {
  execFileSync('mount', ['--bind', source, target]);
  defer(t, () => execFileSync('umount', [target]));
}

const BUNDLE = '/etc/ssl/certs/ca-certificates.crt';
const HTTP_TOOLS = 'CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT AWS_CA_BUNDLE GIT_SSL_CAINFO CARGO_HTTP_CAINFO HTTPLIB2_CA_CERTS';
const ALL_TOOLS = `${HTTP_TOOLS} SSL_CERT_FILE NIX_SSL_CERT_FILE`;
const PUBLIC_ROOT = 'sed -n 2p /usr/share/ca-certificates/mozilla/ISRG_Root_X1.crt';
const listTrustInPublicRoot = `echo $(for name in ${ALL_TOOLS}; do grep -qF "$(${PUBLIC_ROOT})" "$(printenv $name)" && echo $name; done)`;

testAsEach('the file in each tool’s variable verifies the door', async (t, caller) => {
  await startSites(t);
  const script = `for name in ${ALL_TOOLS}; do curl -sS --cacert "$(printenv $name)" --capath /none https://api.example/; done`;
  assert.equal(await caller.output(ALLOW, `set -e; ${script}`), 'GET api.example/'.repeat(9));
});

testAsEach('a server inside verifies by a CA that was added to the system’s bundle', async (t, caller) => {
  coverOnHost(t, BUNDLE, caller.write('~/bundle.pem', `${fs.readFileSync(BUNDLE)}${certificate.cert}`));
  const script = `
    import { execFile } from 'node:child_process';
    import https from 'node:https';
    const identity = ${JSON.stringify({ key: `${certificate.key}`, cert: `${certificate.cert}` })};
    https.createServer(identity, (_request, response) => response.end('inside')).listen(8443, () =>
      execFile('curl', ['-sS', '--noproxy', '*', '--resolve', 'api.example:8443:127.0.0.1', 'https://api.example:8443'], (_error, stdout, stderr) => {
        console.log(stdout + stderr);
        process.exit();
      }));`;
  assert.equal(await caller.output(ALLOW, node(script)), 'inside\n');
});

testAsEach('HTTP tools are spared the public roots only while there can be no tunnel', async (_t, caller) => {
  nameHost(caller, 'box');
  const knock = 'printf "SSH-2.0-tool\\r\\n" | curl -s --noproxy "*" telnet://api.example:443';
  assert.equal(
    await caller.output(ALLOW, `${listTrustInPublicRoot}; ${knock}; ${listTrustInPublicRoot}`),
    `SSL_CERT_FILE NIX_SSL_CERT_FILE\n${ALL_TOOLS}\n`,
  );
  const asking = caller.write('~/asking.toml', '[[ask]]\nhosts = "api.example"');
  for (const flags of [
    ['--policy', caller.write('~/policy.toml', TUNNEL)],
    ['--policy', asking],
    ['--ask'],
    [...ALLOW, '--forward', '5432'],
    [...ALLOW, '--no-isolation'],
  ]) {
    assert.equal(await caller.output(flags, listTrustInPublicRoot), `${ALL_TOOLS}\n`, flags.join(' '));
  }
  assert.equal(await caller.output(['--cassettes', 'tapes'], listTrustInPublicRoot), 'CURL_CA_BUNDLE SSL_CERT_FILE NIX_SSL_CERT_FILE\n');
});

testAsEach('p11-kit’s anchors hold our CA beside the administrator’s', async (t, caller) => {
  await startSites(t);
  caller.write('~/etc/trust-source/anchors/own.crt', certificate.cert);
  coverOnHost(t, '/etc/ca-certificates', caller.at('~/etc'));
  const script = `cat /etc/ca-certificates/trust-source/anchors/* > anchors.pem
    for host in api other; do curl -sS --cacert anchors.pem --capath /none https://$host.example/; done`;
  for (const flags of [[], ['--unconfined']]) {
    const output = await caller.output([...flags, '--policy', caller.write('~/policy.toml', TUNNEL)], script);
    assert.equal(output, 'GET api.example/GET other.example/');
  }
  assert.deepEqual(fs.readdirSync(caller.at('~/etc/trust-source/anchors')), ['own.crt']);
});

const PING_BOTH = 'set -e; for host in api other; do npm ping --no-update-notifier --fetch-retries 0 --registry https://$host.example; done';
const inlineCa = () => JSON.stringify(String(certificate.cert));
for (const [place, setUp] of Object.entries({
  'a cafile in the project': (caller, file) => void caller.write('.npmrc', `cafile = "${file}"\r\n`),
  'a cafile under a variable, with a comment': (caller, file) => {
    caller.write('.npmrc', "cafile=${OWN_CA} ; the company's\n");
    return { OWN_CA: file };
  },
  'a ca in the user’s file': (caller) => void caller.write('~/.npmrc', `ca=${inlineCa()}\n`),
  'a list of ca': (caller) => void caller.write('.npmrc', `ca[]=${inlineCa()}\nca[]=""\n`),
  'a cafile in a named global file': (caller, file) => ({ npm_config_globalconfig: caller.write('global.npmrc', `cafile=${file}`) }),
  'a cafile under its prefix': (caller, file) => {
    caller.write('prefix/etc/npmrc', `cafile=${file}`);
    return { npm_config_globalconfig: undefined, npm_config_prefix: caller.at('prefix') };
  },
})) {
  testAsEach(`npm with ${place} trusts that and ours`, async (t, caller) => {
    await startSites(t, (_request, response) => response.end('{"username":"ann"}'));
    const env = { npm_config_globalconfig: caller.at('none'), ...setUp(caller, caller.write('~/own.pem', certificate.cert)) };
    await caller.output(['--policy', caller.write('~/policy.toml', TUNNEL)], PING_BOTH, { env });
  });
}

// npm uses the cafile in `chosen`, and would fail with the others.
for (const [where, outer, chosen] of [
  ['in a project inside another', {}, 'apps/one'],
  ['in a project that is not one of the workspaces', { workspaces: ['*', 'libs/*'] }, 'apps/one'],
  ['in a workspace', { workspaces: ['./apps/*'] }, '.'],
  ['in a workspace at any depth', { workspaces: { packages: ['apps/**'] } }, '.'],
]) {
  testAsEach(`npm that starts in a folder ${where} trusts the cafile that it does outside`, async (t, caller) => {
    await startSites(t, (_request, response) => response.end('{"username":"ann"}'));
    caller.write('package.json', JSON.stringify(outer));
    caller.write('apps/one/package.json', '{}');
    for (const folder of ['.', 'apps/one', 'apps/one/source']) {
      caller.write(`${folder}/.npmrc`, `cafile='${caller.write(`${folder}/ca.pem`, folder === chosen ? certificate.cert : '')}'`);
    }
    const flags = ['--unconfined', '--policy', caller.write('~/policy.toml', TUNNEL)];
    await caller.output(flags, PING_BOTH, { cwd: caller.at('apps/one/source') });
  });
}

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

function nameHost(caller, name) {
  caller.become = ['unshare', '--uts', 'sh', '-c', `hostname ${name} && exec "$@"`, 'sh', ...caller.become];
}

testAsEach('a short name does not get the domain of the host’s name', async (_t, caller) => {
  nameHost(caller, 'box.corp.test');
  assert.match(await caller.output(ALLOW, 'getent ahostsv4 db'), /STREAM db\n/);
});

testAsEach('a host with a full name keeps it, and the public roots that could verify it', async (_t, caller) => {
  nameHost(caller, 'box.corp.test');
  const script = `/usr/bin/python3 -c 'import socket; print(socket.getfqdn())'; ${listTrustInPublicRoot}`;
  assert.equal(await caller.output(ALLOW, script), `box.corp.test\n${ALL_TOOLS}\n`);
});

testAsEach('ssh starts with a file in ssh_config.d', async (t, caller) => {
  const folder = tempDir(t);
  fs.chmodSync(folder, 0o755);
  fs.writeFileSync(`${folder}/site.conf`, 'Host *\n  Port 2222\n');
  coverOnHost(t, '/etc/ssh/ssh_config.d', folder);
  fs.writeFileSync(`${folder}/passwd`, `user:x:${caller.id}:${caller.id}::${caller.home}:/bin/sh\n`);
  coverOnHost(t, '/etc/passwd', `${folder}/passwd`);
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

testAsEach('a refusal waits for the end while the command has taken over the terminal', async (_t, caller) => {
  const inside = 'stty raw; curl -so /dev/null https://other.example; stty sane; echo done';
  const words = caller.words(ALLOW, inside).map((word) => `'${word}'`).join(' ');
  const { stdout } = await caller.runPlain(['script', '-qec', words, '/dev/null']);
  const [during, after] = stdout.split('done\r\n');
  assert.doesNotMatch(during, /other\.example/);
  assert.match(after, /other\.example/);
}, { skip: !has('script') && 'script is not installed' });

testAsEach('localhost with no port gets a hint', async (_t, caller) => {
  assert.match((await caller.run(['--allow', 'localhost'], 'true')).stderr, /only at ports 80 and 443.*--allow localhost:3000/);
});
