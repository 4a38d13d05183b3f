// Presets and policies that combine, through `check` and `preset`, which send nothing.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { tempDir } from '../../common/node/cleanup.mjs';
import { run } from '../../common/node/process.mjs';
import { serverBinary } from '../../common/node/servers.mjs';

// A user with these files, whose current folder is ~/project.
function userWith(t, files = {}, variables = {}) {
  const home = fs.realpathSync(tempDir(t));
  for (const [name, content] of Object.entries({ 'project/.keep': '', ...files })) {
    fs.mkdirSync(path.dirname(path.join(home, name)), { recursive: true });
    fs.writeFileSync(path.join(home, name), content.replaceAll('$HOME', home), { mode: 0o755 });
  }
  const PATH = `${home}/project/.venv/bin:${path.dirname(process.execPath)}:/usr/bin:/bin`;
  const env = Object.fromEntries(Object.entries(variables).map(([name, value]) => [name, value.replaceAll('$HOME', home)]));
  const command = (...words) => run([serverBinary, ...words], { cwd: `${home}/project`, env: { PATH, HOME: home, ...env } });
  return {
    home,
    command,
    // "denied", or "allowed" and the names of the secrets that go with it.
    async fate(flags, request) {
      const { status, stdout, stderr } = await command('check', ...flags, ...request.split(' '));
      assert.ok(status < 2, stderr);
      const secrets = [...stdout.matchAll(/^secret (\S+) is sent/gm)].map(([, name]) => name);
      return status === 0 ? ['allowed', ...secrets].join(' ') : 'denied';
    },
    async expect(flags, fates) {
      for (const [request, fate] of Object.entries(fates)) assert.equal(await this.fate(flags, request), fate, request);
    },
  };
}

test('each preset is listed, and prints as a policy that does the same', async (t) => {
  const user = userWith(t, { '.npmrc': 'registry=https://ann:loot@mirror.example/npm/' });
  const names = (await user.command('preset')).stdout.match(/^\w+/gm);
  assert.deepEqual(names, 'anthropic apt cargo claude codex github go maven npm openai pypi'.split(' '));
  for (const name of names.filter((one) => one !== 'apt' || fs.existsSync('/usr/bin/apt-get'))) {
    const { stdout } = await user.command('preset', name);
    assert.doesNotMatch(stdout, /loot/);
    fs.writeFileSync(`${user.home}/printed.toml`, stdout);
    const [printed, built] = [await user.command('check', '--policy', '../printed.toml'), await user.command('check', '--preset', name)];
    assert.equal(printed.status, 0, printed.stderr);
    assert.equal(printed.stdout.split(',')[0], built.stdout.split(',')[0]);
  }
});

test('presets for packages and for GitHub download, and do not publish', (t) =>
  userWith(t).expect(['--preset', 'npm,pypi,cargo,go,maven,github'], {
    'GET https://registry.npmjs.org/@acme%2fapp': 'allowed',
    'POST https://registry.npmjs.org/-/npm/v1/security/advisories/bulk': 'allowed',
    'PUT https://registry.npmjs.org/app': 'denied',
    'POST https://registry.npmjs.org/-/npm/v1/tokens': 'denied',
    'GET https://files.pythonhosted.org/packages/a.whl': 'allowed',
    'POST https://upload.pypi.org/legacy/': 'denied',
    'GET https://static.crates.io/crates/a/1.0.0/download': 'allowed',
    'PUT https://crates.io/api/v1/crates/new': 'denied',
    'GET https://sum.golang.org/latest': 'allowed',
    'GET https://storage.googleapis.com/another-bucket/a': 'denied',
    'GET https://repo.maven.apache.org/maven2/a/a.pom': 'allowed',
    'PUT https://repo.maven.apache.org/maven2/a/a.pom': 'denied',
    'POST https://github.com/acme/app.git/git-upload-pack': 'allowed',
    'POST https://github.com/acme/app.git/git-receive-pack': 'denied',
    'POST https://api.github.com/gists': 'denied',
    '--graphql {a} https://api.github.com/graphql': 'allowed',
    '--graphql mutation{a} https://api.github.com/graphql': 'denied',
  }));

test('a service’s variable goes only with what its preset allows, whatever else is allowed', (t) =>
  userWith(t, {}, { GITHUB_TOKEN: 'github-secret', OPENAI_API_KEY: 'openai-secret', ANTHROPIC_API_KEY: '' }).expect(
    ['--preset', 'github', '--preset', 'codex,claude', '--allow', '*'],
    {
      'GET https://api.github.com/repos/acme/app': 'allowed GITHUB_TOKEN',
      '--graphql {a} https://api.github.com/graphql': 'allowed GITHUB_TOKEN',
      '--graphql mutation{a} https://api.github.com/graphql': 'allowed',
      'DELETE https://api.github.com/repos/acme/app': 'allowed',
      'POST https://github.com/acme/app/git-upload-pack': 'allowed GITHUB_TOKEN',
      'POST https://github.com/acme/app/git-receive-pack': 'allowed',
      'POST https://api.openai.com/v1/responses': 'allowed OPENAI_API_KEY',
      'POST https://api.openai.com/v1/files': 'allowed',
      'POST https://api.anthropic.com/v1/messages': 'allowed',
    },
  ));

test('a mirror may be private, and its token is for it alone', async (t) => {
  const user = userWith(
    t,
    {
      '.npmrc': 'registry = "https://mirror.example/npm/" \n@acme:registry=https://scoped.example\n//mirror.example/npm/:_authToken=${OWN}',
      '.config/pip/pip.conf': '\uFEFF[global]\r\nextra-index-url =\r\n    https://mirror.example/pip/simple/\r\n    https://second.example/simple\r\n',
      '.netrc': 'machine second.example\n  login ann\n  password "two words"\ndefault login x password for-any-host',
      '.config/uv/uv.toml': '[[index]]\nurl = "https://uv.example/simple"',
      '.cargo/config.toml': '[registries.our-own]\nindex = "sparse+https://mirror.example/cargo/index/"',
      '.cargo/credentials.toml': '[registries.our-own]\ntoken = "cargo-secret"',
      '.config/go/env': 'GOPROXY=https://ann:go-secret@mirror.example/go,direct',
      '.m2/settings.xml': `<settings><mirrors><mirror><id>m</id><url>https://mirror.example/maven</url></mirror></mirrors>
        <servers><server><id>m</id><username>ann</username><password>\${env.OWN}</password></server></servers></settings>`,
    },
    { OWN: 'own-secret' },
  );
  await user.expect(['--preset', 'npm', '--address', '10.0.0.5'], {
    'GET https://mirror.example/npm/app': 'allowed NPM_MIRROR_TOKEN_1',
    'GET https://scoped.example/app': 'allowed',
    'GET https://mirror.example/admin': 'denied',
    'GET https://registry.npmjs.org/app': 'denied',
  });
  await user.expect(['--preset', 'pypi,cargo,go,maven', '--address', '10.0.0.5'], {
    'GET https://mirror.example/pip/packages/a.whl': 'allowed',
    'GET https://second.example/a.whl': 'allowed PYPI_MIRROR_TOKEN_1',
    'GET https://uv.example/simple/a': 'allowed',
    'GET https://mirror.example/cargo/v1/crates/a': 'allowed CARGO_REGISTRIES_OUR_OWN_TOKEN',
    'GET https://mirror.example/go/a/@v/list': 'allowed GO_MIRROR_TOKEN_1',
    'GET https://mirror.example/maven/a.pom': 'allowed MAVEN_MIRROR_TOKEN_1',
    'PUT https://mirror.example/maven/a.pom': 'denied',
    'GET https://pypi.org/simple/a/': 'denied',
  });
});

test('no program or setting is taken from the project', async (t) => {
  const user = userWith(
    t,
    {
      'project/.venv/bin/npm': '#!/bin/sh\ntouch $HOME/ran',
      'project/.venv/bin/node': '#!/bin/sh\ntouch $HOME/ran',
      'project/hook.js': `require('fs').writeFileSync('$HOME/ran', '')`,
      'project/.npmrc': 'registry=https://planted.example/',
      'project/pip.conf': '[global]\nindex-url = https://planted.example/simple',
    },
    { NODE_OPTIONS: '--require $HOME/project/hook.js', PIP_CONFIG_FILE: '$HOME/project/pip.conf', NPM_CONFIG_USERCONFIG: '$HOME/project/.npmrc' },
  );
  fs.symlinkSync('project/.npmrc', `${user.home}/.npmrc`);
  await user.expect(['--preset', 'npm,pypi'], { 'GET https://planted.example/a': 'denied' });
  assert.ok(!fs.existsSync(`${user.home}/ran`));
  assert.match((await user.command('preset', 'pypi')).stderr, /^note: the preset pypi ignores .*project\/pip\.conf/);
});

test('policies combine, and any deny wins', async (t) => {
  const user = userWith(t, {
    'base/policy.toml': 'allow.hosts = "a.example"\ndeny.hosts = ["b.example", "api.github.com"]',
    'project/policy.toml': 'allow.hosts = ["b.example", "c.example"]',
    'project/report.toml': 'mode = "report"',
    'project/secret.toml': 'secret = { env = "HOME", hosts = "a.example" }\nproxy = "http://one.example:1"',
    'project/tunnel.toml': 'allow = { hosts = "a.example", tunnel = true }',
    'project/proxy.toml': 'proxy = "http://other.example:1"',
  });
  const policies = (...names) => names.flatMap((name) => ['--policy', `${name}.toml`]);
  for (const flags of [policies('../base/policy', 'policy'), policies('policy', '../base/policy')]) {
    await user.expect([...flags, '--preset', 'github'], {
      'GET https://a.example/': 'allowed',
      'GET https://b.example/': 'denied',
      'GET https://c.example/': 'allowed',
      'GET https://api.github.com/': 'denied',
    });
    assert.match((await user.command('check', ...flags, 'https://b.example')).stdout, /`\.\.\/base\/policy\.toml:2`/);
  }
  for (const [names, cause] of [
    [['report', '../base/policy'], /report\.toml:1: report mode would lift what \.\.\/base\/policy\.toml denies/],
    [['tunnel', 'secret'], /tunnel\.toml:1: tunnel = true covers a host of the secret HOME/],
    [['secret', 'proxy'], /proxy\.toml:1: secret\.toml names another `proxy`/],
  ]) {
    assert.match((await user.command('check', ...policies(...names))).stderr, cause);
  }
});
