// Each preset with its real tool, against registries and services that the test plays.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';

import { git, makeRepository } from '../common/node/git.mjs';
import { has, isRealRoot, startSites, testAsEach } from '../common/node/run-scene.mjs';

const BASIC = `Basic ${btoa('ann:loot-of-the-mirror')}`;
const needs = (program) => ({ skip: !has(program) && `${program} is not installed` });
const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
// Fails the script if the sandbox holds a token.
const NO_LOOT = '! grep -rIs loot ~ && ! env | grep loot';

// Serves `files` by HOST/PATH. The mirror is private, and wants `authorization`.
function serveFiles(t, files, authorization = BASIC) {
  return startSites(t, ({ url, headers }, response) => {
    const file = files[headers.host + url.replace('/./', '/')];
    const isRefused = (headers.authorization === authorization) !== (headers.host === 'internal.example');
    const type = url.endsWith('/') ? 'text/html' : 'application/octet-stream';
    response.writeHead(isRefused ? 401 : file === undefined ? 404 : 200, { 'content-type': type }).end(isRefused ? '' : file);
  });
}

async function pack(caller, command, files) {
  for (const [name, content] of Object.entries(files)) caller.write(`~/packed/${name}`, content);
  await caller.outside(`cd ~/packed; ${command} ../archive *; cd; rm -r packed`);
  return fs.readFileSync(caller.at('~/archive'));
}
const ZIP = 'python3 -m zipfile -c';

testAsEach('pypi: pip, from PyPI and from a mirror', async (t, caller) => {
  const wheelOf = (name) => pack(caller, ZIP, {
    [`${name}-1.dist-info/METADATA`]: `Metadata-Version: 2.1\nName: ${name}\nVersion: 1\n`,
    [`${name}-1.dist-info/WHEEL`]: 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
    [`${name}-1.dist-info/RECORD`]: '',
  });
  await serveFiles(t, {
    'pypi.org/simple/open/': '<a href="https://files.pythonhosted.org/packages/open-1-py3-none-any.whl">1</a>',
    'files.pythonhosted.org/packages/open-1-py3-none-any.whl': await wheelOf('open'),
    'internal.example/pip/simple/own/': '<a href="../../packages/own-1-py3-none-any.whl">1</a>',
    'internal.example/pip/packages/own-1-py3-none-any.whl': await wheelOf('own'),
  });
  caller.write('~/.config/pip/pip.conf', '[global]\nextra-index-url = https://ann:loot-of-the-mirror@internal.example/pip/simple');
  await caller.output(['--preset', 'pypi'], `python3 -m pip install --disable-pip-version-check --target lib open own && ${NO_LOOT}`);
  assert.deepEqual(fs.readdirSync(caller.at('lib')).sort(), ['open-1.dist-info', 'own-1.dist-info']);
});

testAsEach('go: a module from the public proxy, and from a mirror', async (t, caller) => {
  const files = {};
  for (const [place, name] of [['proxy.golang.org', 'open'], ['internal.example/go', 'own']]) {
    const [module, base] = [`module code.example/${name}\n`, `${place}/code.example/${name}/@v/v1.0.0`];
    const script = `import sys, zipfile; zipfile.ZipFile(sys.argv[1], "w").writestr("code.example/${name}@v1.0.0/go.mod", open("go.mod").read())`;
    Object.assign(files, {
      [`${base}.info`]: '{"Version":"v1.0.0"}',
      [`${base}.mod`]: module,
      [`${base}.zip`]: await pack(caller, `python3 -c '${script}'`, { 'go.mod': module }),
    });
  }
  await serveFiles(t, files);
  caller.write('~/.netrc', 'machine internal.example login ann password loot-of-the-mirror');
  const env = { GOPROXY: 'https://internal.example/go,https://proxy.golang.org', GOSUMDB: 'off', GOFLAGS: '-modcacherw' };
  const script = `go mod download code.example/open@v1.0.0 code.example/own@v1.0.0 && ls ~/go/pkg/mod/code.example && ${NO_LOOT}`;
  assert.equal(await caller.output(['--preset', 'go'], script, { env }), 'open@v1.0.0\nown@v1.0.0\n');
}, needs('go'));

// Debian 12's cargo is too old for sparse registries, so this takes the one on the test's own PATH.
const cargo = process.env.PATH.split(':').map((folder) => path.join(folder, 'rustup')).find(fs.existsSync);

testAsEach('cargo: a crate from crates.io, and from a registry with a token', async (t, caller) => {
  const rustup = process.env.RUSTUP_HOME ?? path.join(process.env.HOME, '.rustup');
  caller.mount(rustup, '~/.rustup');
  caller.mount(path.dirname(cargo), '~/.cargo/bin');
  const files = {
    'index.crates.io/config.json': '{"dl":"https://static.crates.io/crates"}',
    'internal.example/cargo/index/config.json': '{"dl":"https://internal.example/cargo/crates"}',
  };
  for (const [index, store, name] of [['index.crates.io', 'static.crates.io', 'open'], ['internal.example/cargo/index', 'internal.example/cargo', 'ours']]) {
    const crate = await pack(caller, 'tar czf', { [`${name}-1.0.0/Cargo.toml`]: `[package]\nname = "${name}"\nversion = "1.0.0"`, [`${name}-1.0.0/src/lib.rs`]: '' });
    files[`${index}/${name.slice(0, 2)}/${name.slice(2)}/${name}`] = JSON.stringify({ name, vers: '1.0.0', deps: [], features: {}, cksum: sha256(crate) });
    files[`${store}/crates/${name}/1.0.0/download`] = crate;
  }
  await serveFiles(t, files, 'loot-of-the-mirror');
  caller.write('~/.cargo/config.toml', '[registries.own]\nindex = "sparse+https://internal.example/cargo/index/"');
  caller.write('~/.cargo/credentials.toml', '[registries.own]\ntoken = "loot-of-the-mirror"');
  const env = { PATH: `${caller.home}/.cargo/bin:${caller.options().env.PATH}` };
  const script = 'cargo init -q --name app && cargo add -q open && cargo add -q ours --registry own && cargo fetch -q && ls ~/.cargo/registry/cache/*/* && ! grep -s loot ~/.cargo/*';
  assert.match(await caller.output(['--preset', 'cargo'], script, { env }), /open-1\.0\.0\.crate\n.*ours-1\.0\.0\.crate\n$/);
}, { skip: !cargo && 'rustup is not installed' });

testAsEach('maven: a parent from Central, and one from a mirror', async (t, caller) => {
  const pom = (name, more = '') => `<project><modelVersion>4.0.0</modelVersion>${more}<groupId>g</groupId>
    <artifactId>${name}</artifactId><version>1</version><packaging>pom</packaging></project>`;
  const child = (parent) => pom('app', `<parent><groupId>g</groupId><artifactId>${parent}</artifactId><version>1</version></parent>`);
  await serveFiles(t, { 'repo.maven.apache.org/maven2/g/open/1/open-1.pom': pom('open'), 'internal.example/maven/g/own/1/own-1.pom': pom('own') });
  // Java takes the home from the user's account, which the test's users lack.
  const validate = `mvn -q -Duser.home=$HOME validate && ${NO_LOOT}`;
  caller.write('pom.xml', child('open'));
  await caller.output(['--preset', 'maven'], validate);
  caller.write('pom.xml', child('own'));
  caller.write('~/.m2/settings.xml', `<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><!-- old: loot -->
    <mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>https://internal.example/maven</url></mirror></mirrors>
    <servers><server><id>own</id><username>ann</username><password>loot-of-the-mirror</password></server></servers></settings>`);
  await caller.output(['--preset', 'maven'], validate);
}, needs('mvn'));

testAsEach('apt: a source with a login', async (t, caller) => {
  const content = 'stands for a package';
  await serveFiles(t, {
    'internal.example/debian/Packages': `Package: hello\nVersion: 1\nArchitecture: all\nFilename: hello.deb\nSize: ${content.length}\nSHA256: ${sha256(content)}\n`,
    'internal.example/debian/hello.deb': content,
  });
  caller.write('~/apt/sources.list', 'deb [trusted=yes] https://internal.example/debian ./\n');
  caller.write('~/apt/auth.conf.d/own.conf', 'machine internal.example/debian login ann password loot-of-the-mirror');
  const env = { APT_CONFIG: caller.write('~/apt/apt.conf', `Dir::Etc "${caller.home}/apt"; Dir::State::Lists "/nonexistent";`) };
  // Only the real root has apt's own user to change to.
  const settings = [`Dir::Etc=${caller.home}/apt`, 'Dir::State::Lists=/tmp', 'Dir::Cache=/tmp', ...(isRealRoot ? [] : ['APT::Sandbox::User=root'])];
  const apt = `apt-get ${settings.map((setting) => `-o ${setting}`).join(' ')}`;
  const flags = ['--preset', 'apt', '--read', caller.at('~/apt/sources.list')];
  await caller.output(flags, `chmod 777 . && ${apt} --error-on=any update && ${apt} download hello && ${NO_LOOT}`, { env });
  assert.equal(caller.read('hello_1_all.deb'), content);
}, needs('apt-get'));

testAsEach('github: git clones a private repository and cannot push, and gh reads', async (t, caller) => {
  const repository = await makeRepository(t, 'README', 'private code');
  await startSites(t, (request, response) => {
    const { host, authorization } = request.headers;
    if (host === 'api.github.com') return response.end(`${authorization === 'Bearer loot-of-github'}\n`);
    if (authorization !== `Basic ${btoa('x-access-token:loot-of-github')}`) return response.writeHead(401).end();
    request.url = request.url.replace('/acme', '');
    return repository.serve(request, response);
  });
  const script = `git clone -q https://github.com/acme/repo . && ! git push -q origin HEAD:refs/heads/pushed &&
    gh api user && ! gh api -X POST gists >/dev/null && ${NO_LOOT}`;
  assert.equal(await caller.output(['--preset', 'github'], script, { env: { GH_TOKEN: 'loot-of-github', GH_NO_UPDATE_NOTIFIER: '1' } }), 'true\n');
  assert.equal(caller.read('README'), 'private code');
  assert.equal(await git(repository.folder, 'branch', '--list', 'pushed'), '');
}, needs('gh'));
