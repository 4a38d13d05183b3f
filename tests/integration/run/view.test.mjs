// What a confined command sees of files and variables. All that it tries belongs to the test.
import assert from 'node:assert/strict';
import fs from 'node:fs';

import { isRealRoot, testAsEach } from '../../common/node/run-scene.mjs';

const ALLOW = ['--allow', 'api.example'];
// Prints the paths that can be read, or that a file can be made in.
const readable = (...paths) => `for path in ${paths.join(' ')}; do grep -rqs loot $path && echo $path; done; true`;
const writable = (...paths) => `for path in ${paths.join(' ')}; do touch $path/made 2>/dev/null && echo $path; done; true`;

testAsEach('it confines unless it only records or replays', async (_t, caller) => {
  caller.write('~/.ssh/key', 'loot');
  const isConfined = async (...flags) => {
    const stdout = await caller.output(flags, 'cat ~/.ssh/key 2>/dev/null; echo "-$NPM_TOKEN"', { env: { NPM_TOKEN: 'loot' } });
    assert.match(stdout, /^(loot-loot|-)\n$/);
    return stdout === '-\n';
  };
  assert.ok(await isConfined());
  assert.ok(await isConfined('--learn', 'learned.toml'));
  assert.ok(await isConfined('--record', 'a.har', ...ALLOW));
  assert.ok(await isConfined('--replay', 'a.har', '--preset', 'github'));
  assert.ok(await isConfined('--replay', 'a.har', '--learn', 'other.toml'));
  assert.ok(!(await isConfined('--record', 'a.har')));
  assert.ok(!(await isConfined('--replay', 'a.har')));
  assert.ok(!(await isConfined('--unconfined', ...ALLOW)));

  const server = caller.startPlain(['exec-server', ...ALLOW]);
  assert.ok(await isConfined('--server', await server.readLine()));
});

testAsEach('the project is the git work tree, or else the current folder', async (_t, caller) => {
  caller.write('src/deep/file', '');
  const script = writable('.', '..', '../..');
  const cwd = caller.at('src/deep');
  const made = () => ['src/deep', 'src', '.'].filter((folder) => caller.exists(`${folder}/made`));
  await caller.outside('git init -q ~');
  await caller.output(ALLOW, script, { cwd });
  assert.deepEqual(made(), ['src/deep']);
  await caller.outside('git init -q');
  await caller.output(ALLOW, script, { cwd });
  assert.deepEqual(made(), ['src/deep', 'src', '.']);
});

testAsEach('the home, its dot-folders and the system’s folders are no project', async (_t, caller) => {
  caller.write('~/.config/tool/file', 'loot');
  await caller.outside('git init -q ~/.config/tool');
  for (const cwd of [caller.home, caller.at('~/.config/tool'), caller.at('~/..'), '/tmp', '/usr/share']) {
    const { stdout, stderr } = await caller.run(ALLOW, `pwd; ${readable('~')}; ${writable('~/.config/tool')} >/dev/null`, { cwd });
    assert.match(stdout, new RegExp(`^${cwd}\n(.*tool\n)?$`), stderr);
    assert.match(stderr, /has no project\. To let it write here, add --write \.\n$/);
  }
  assert.ok(!caller.exists('~/.config/tool/made'));
  const { stderr } = await caller.run([...ALLOW, '--write', '.'], 'touch made', { cwd: caller.at('~/.config/tool') });
  assert.deepEqual([stderr, caller.exists('~/.config/tool/made')], ['', true]);
});

testAsEach('the home is kept, one for each project and each agent', async (_t, caller) => {
  caller.write('~/other/file', '');
  const note = (flags, text, options) => caller.output(flags, `cat ~/note 2>/dev/null; printf ${text} >>~/note`, options);
  assert.equal(await note(ALLOW, 'a'), '');
  assert.equal(await note(['--preset', 'codex'], 'b'), '');
  assert.equal(await note(['--preset', 'claude'], 'c'), '');
  assert.equal(await note(ALLOW, 'd', { cwd: caller.at('~/other') }), '');
  assert.equal(await note(['--preset', 'github'], 'e'), 'a');
  assert.equal(await note(['--preset', 'github,codex'], 'f'), 'b');
  assert.ok(!caller.exists('~/note'));

  // Not even a command that is given the whole home finds the others.
  assert.equal(await caller.output([...ALLOW, '--read', caller.home], 'find ~ -name note'), '');
  const env = { XDG_STATE_HOME: caller.at('state') };
  assert.equal(await note(ALLOW, 'g', { env }), '');
  assert.equal(await caller.output(ALLOW, 'cat ~/note; find . -name note', { env }), 'g');
});

testAsEach('two runs share a home at once', async (_t, caller) => {
  caller.write('~/.npmrc', 'fund=false');
  const reader = caller.start(ALLOW, 'mkfifo ~/pipe; echo ready; cat ~/pipe');
  assert.equal(await reader.readLine(), 'ready');
  await caller.output(ALLOW, 'cat ~/.npmrc >~/pipe');
  assert.equal(await reader.readLine(), 'fund=false');
  assert.equal((await reader.wait()).status, 0);
});

testAsEach('a home that cannot be kept is one for this run', async (_t, caller) => {
  const env = { XDG_STATE_HOME: caller.write('~/not-a-folder', '') };
  const { status, stdout, stderr } = await caller.run(ALLOW, 'echo kept >~/note; cat ~/note', { env });
  assert.deepEqual([status, stdout], [0, 'kept\n']);
  assert.match(stderr, /not-a-folder.*Not a directory\. The command has a home for this run only\n$/);
});

testAsEach('it starts with no HOME, and with a TMPDIR that the command can write', async (_t, caller) => {
  await caller.outside('git init -q; mkdir tmp');
  const env = { HOME: '', XDG_STATE_HOME: caller.tmp };
  assert.match(await caller.output(ALLOW, 'touch ~/made && echo ~', { env }), /^\/\w/);
  await caller.output([...ALLOW, '--write', caller.tmp], ['true']);
  for (const view of [[], ['--unconfined']]) {
    assert.equal(await caller.output([...ALLOW, ...view], 'git status -s -- tmp/*run*', { env: { TMPDIR: caller.at('tmp') } }), '');
  }
});

testAsEach('links that a command leaves open nothing for the next', async (_t, caller) => {
  caller.write('~/.ssh/bin/key', 'loot');
  const env = { PATH: `${caller.folder}/bin:${caller.folder}/.venv/bin:${caller.options().env.PATH}` };
  await caller.output(ALLOW, `ln -s ~/.ssh bin; ln -s ~/.ssh out; mkdir -p .venv/bin; ln -s ~/.ssh/bin/key .venv/bin/python
    ln -s ${caller.home}/.ssh ~/.cargo; ln -s /etc/passwd ~/.npmrc`);
  caller.write('~/.cargo/bin/tool', '');
  caller.write('~/.npmrc', 'fund=false');
  env.PATH += `:${caller.home}/.cargo/bin`;
  const stdout = await caller.output(ALLOW, `${readable('~/.ssh', 'bin/', '.venv/bin/python')}; ls ~/.cargo/bin; readlink ~/.npmrc.*`, { env });
  assert.equal(stdout, 'tool\n/etc/passwd\n');
  assert.deepEqual(fs.readdirSync(caller.at('~/.ssh/bin')), ['key']);

  const { status, stderr } = await caller.run([...ALLOW, '--write', 'out'], ['true']);
  assert.equal(status, 125);
  assert.match(stderr, /out: it leads to .*\.ssh through a link that a sandbox could have made/);
});

testAsEach('programs on PATH have what they need, and not the tokens beside them', async (_t, caller) => {
  const program = (name, text) => caller.write(`~/${name}`, `#!/bin/sh\n${text}`, 0o755);
  const link = (name, target) => caller.outside(`mkdir -p $(dirname ~/${name}); ln -s ${target} ~/${name}`);
  for (const name of ['.rustup/name', 'tools/x/lib/name', '.local/share/pipx/venvs/p/name', 'js/node_modules/dep/name']) {
    caller.write(`~/${name}`, `${name}\n`);
  }
  program('.cargo/bin/cargo', 'cat ~/.rustup/name');
  program('tools/x/bin/x', 'cat $(dirname $0)/../lib/name');
  program('.local/share/pipx/venvs/p/bin/p', 'cat ~/.local/share/pipx/venvs/p/name');
  program('js/node_modules/j/cli', 'cat ~/js/node_modules/dep/name');
  program('../disk/nvm/versions/node/v1/lib/n', 'echo through links');
  await link('.local/bin/p', '../share/pipx/venvs/p/bin/p');
  await link('.local/bin/j', '~/js/node_modules/j/cli');
  caller.own(caller.at('~/../disk'));
  await link('.nvm', '../disk/nvm');
  await link('.nvm/versions/node/v1/bin/n', '../lib/n');
  const tokens = ['.cargo/credentials.toml', '.local/share/keyrings/login', 'tools/x/.env', 'js/.env', '.netrc'];
  for (const name of tokens) caller.write(`~/${name}`, 'loot');

  const folders = ['.cargo/bin', 'tools/x/bin', '.local/bin', '.nvm/versions/node/v1/bin', ''];
  const env = { PATH: [...folders.map((name) => caller.at(`~/${name}`)), caller.options().env.PATH].join(':') };
  const script = `cargo; x; p; j; n; ${readable('~')}; ${writable('~/.cargo/bin', '~/.rustup', '~/.nvm', '~/.cargo')}`;
  assert.deepEqual((await caller.output(ALLOW, script, { env })).trim().split('\n'), [
    ...['.rustup/name', 'tools/x/lib/name', '.local/share/pipx/venvs/p/name', 'js/node_modules/dep/name'],
    ...['through links', `${caller.home}/.cargo`],
  ]);
});

testAsEach('a tool’s folder outside the home is the sandbox’s own too', async (_t, caller) => {
  caller.write('../../cargo/credentials.toml', 'loot');
  caller.write('../../cargo/config.toml', '[registries.own]\nindex = "sparse+https://registry.example/"\ntoken = "loot"');
  const env = { CARGO_HOME: caller.own(caller.at('../../cargo')) };
  await caller.output(ALLOW, 'echo kept >$CARGO_HOME/cache', { env });
  const stdout = await caller.output(ALLOW, 'cat $CARGO_HOME/*', { env });
  assert.equal(stdout, `kept\n[registries.own]\nindex = 'sparse+https://registry.example/'\n`);
  assert.ok(!caller.exists('../../cargo/cache'));
});

testAsEach('the settings of git, npm and pip keep their mirrors and lose their tokens', async (_t, caller) => {
  caller.write('~/.gitconfig', `[include]\npath = .identity\n[credential]\nhelper = "!echo loot"
    [url "https://loot@git.example/"]\ninsteadOf = gh:\n[core]\nexcludesFile = ~/.ignored`);
  caller.write('~/.identity', '[user]\nname = "Ann \\"A\\" Lee"\n[github]\ntoken = loot');
  caller.write('~/.ignored', 'junk');
  caller.write('~/.npmrc', '\uFEFFregistry=https://registry.example/\r\n//registry.example/:_authToken=loot\r\n');
  caller.write('~/.config/pip/pip.conf', '[global]\nindex-url = https://ann:loot@registry.example/simple');
  await caller.outside('git init -q; git remote add origin https://ann:loot@git.example/app; touch junk');
  const stdout = await caller.output(ALLOW, `git config user.name; git ls-remote --get-url gh:app; git remote get-url origin
    git status -s; npm config get registry; python3 -m pip config get global.index-url; ${readable('~')}`);
  assert.deepEqual(stdout.trim().split('\n'), [
    ...['Ann "A" Lee', 'https://git.example/app', 'https://git.example/app'],
    ...['https://registry.example/', 'https://registry.example/simple'],
  ]);
});

testAsEach('the system is read-only, with /tmp, /run and /dev of its own', async (_t, caller) => {
  caller.write('../../tmp/file', 'loot');
  const script = `mount -o remount,rw /usr 2>/dev/null; unshare -rm mount -o remount,bind,rw /usr 2>/dev/null
    ${writable('/', '/usr', '/etc', '/var', '/dev', '/sys', '/tmp', '/var/tmp', '/run', '/dev/shm')}
    ${readable('$TMPDIR/file')}; find /dev -type b; grep -qs . /etc/shadow && echo shadow
    for file in /proc/sys/kernel/core_pattern /proc/sysrq-trigger; do test -w $file && echo $file; done
    unshare -rmpf --mount-proc test -w /proc/sys/kernel/core_pattern 2>/dev/null && echo by a new proc
    script -qec tty /dev/null`;
  assert.equal(await caller.output(ALLOW, script), '/tmp\n/var/tmp\n/run\n/dev/shm\n/dev/pts/0\r\n');
  for (const folder of ['/tmp', '/var/tmp', '/run', '/dev/shm']) assert.ok(!fs.existsSync(`${folder}/made`));
});

testAsEach('variables that hold credentials are gone, and a failure names them', async (_t, caller) => {
  const token = 'q7Zr2Lm9Xw4Tb8Kd1Vn6';
  const gone = { NPM_TOKEN: token, COPY: token, PGPASSWORD: 'x', DATABASE_URL: 'postgres://app:hunter2@db/app' };
  const kept = { EDITOR: 'vi', TOKENIZERS_PARALLELISM: 'false', API_URL: 'https://api.example:8443/a@b', OWN_TOKEN: 'asked-for' };
  const env = { ...gone, ...kept, PIP_INDEX_URL: 'https://ann:loot@registry.example/simple' };
  const { status, stdout, stderr } = await caller.run([...ALLOW, '--env', 'OWN_TOKEN'], 'env; exit 3', { env });
  const seen = Object.fromEntries(stdout.split('\n').map((line) => line.split(/=(.*)/s, 2)).filter(([name]) => name in env));
  assert.deepEqual(seen, { ...kept, PIP_INDEX_URL: 'https://registry.example/simple' });
  assert.equal(status, 3);
  assert.deepEqual(stderr.trimEnd().split('\n'), [
    'exec-server run: the command was kept from your own home, $COPY, $DATABASE_URL, $NPM_TOKEN, $PGPASSWORD, ' +
      `$PIP_INDEX_URL, the host's sockets and the files outside ${caller.folder}, and from changing git's hooks and settings.`,
    '  If it needs one, add --read PATH, --write PATH, --socket PATH or --env NAME',
  ]);
});

testAsEach('flags and a [sandbox] table open the same', async (_t, caller) => {
  for (const name of ['~/data/file', '~/data/private', '~/out/file', 'vendor/file']) caller.write(name, 'loot');
  caller.write(
    '~/policy.toml',
    `[sandbox]\nread = ["~/data", "project/vendor", "~/absent", "$UNSET/x"]\nwrite = "$OUT"\nenv = ["A_TOKEN"]\nhide = ["data/private"]`,
  );
  const flags = ['--read=~/data', '--read', 'vendor', '--write', '../out', '--env', 'A_TOKEN', '--hide', '../data/private', '--hide', 'absent'];
  const script = `cd ~; ${readable('data/file', 'data/private', 'out')}; ${writable('data', 'out', 'project/vendor')}; echo $A_TOKEN`;
  for (const how of [flags, ['--policy', '../policy.toml']]) {
    const stdout = await caller.output([...ALLOW, ...how], script, { env: { A_TOKEN: 'given', OUT: caller.at('~/out') } });
    assert.equal(stdout, 'data/file\nout\nout\ngiven\n');
    fs.rmSync(caller.at('~/out/made'));
  }
  const everything = await caller.output([...ALLOW, '--read', '/', '--write', caller.home], `${readable('~/data')}; ${writable('/etc')}`);
  assert.equal(everything, `${caller.home}/data\n`);
});

testAsEach('bubblewrap and another run nest inside', async (_t, caller) => {
  // A new proc would let the real root change the kernel's settings.
  const proc = isRealRoot && caller.id === 0 ? '' : '--proc /proc';
  const script = `bwrap --ro-bind / / --unshare-all --dev /dev ${proc} touch made 2>&1
    exec-server run --allow api.example -- sh -c 'echo /proc/[0-9]*; touch made'`;
  await caller.outside('git init -q');
  assert.match(await caller.output(ALLOW, script), /^touch: .*Read-only file system\n\/proc\/1 \/proc\/2\n$/);
  assert.ok(caller.exists('made'));
  await caller.output([...ALLOW, '--write', '/proc'], 'bwrap --ro-bind / / --unshare-all --proc /proc true');
});
