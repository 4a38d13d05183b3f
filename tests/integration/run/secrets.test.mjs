// What `exec-server run` keeps from the command. All of it belongs to the test.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';

import { isRealRoot, node, startSites, testAsEach } from '../../common/node/run-scene.mjs';

const SECRET = 'secret-5f2c9a17d3e8';
const POLICY = ['--policy', 'config/policy.toml'];

const writePolicy = (caller, secret) =>
  caller.write(
    'config/policy.toml',
    `[[allow]]\nhosts = ["api.example"]\n[[secret]]\nhosts = ["api.example"]\n${secret}\n`,
  );

testAsEach('a secret’s variable holds a placeholder, and the origin gets the secret', async (t, caller) => {
  const { requests } = await startSites(t);
  writePolicy(
    caller,
    'env = "API_TOKEN"\n[[secret]]\nhosts = ["git.example"]\nenv = "SHAPED"\nplaceholder = "ghp_000"',
  );
  const env = { API_TOKEN: SECRET, SAME_TOKEN: SECRET, SHAPED: `other-${SECRET}`, PLAIN: 'kept' };
  const script = `echo $API_TOKEN $SAME_TOKEN $SHAPED $PLAIN
    curl -so /dev/null -H "authorization: Bearer $API_TOKEN" https://api.example`;
  const expected = 'exec-server-placeholder exec-server-placeholder ghp_000 kept\n';
  assert.equal(await caller.output(POLICY, script, { env }), expected);

  // A policy from a pipe can be read only once.
  const piped = ['bash', '-c', 'exec "$1" run --policy <(cat config/policy.toml) "${@:3}"', 'bash'];
  const { stdout, stderr } = await caller.runPlain([...piped, ...caller.words([], script)], { env });
  assert.equal(stdout, expected, stderr);
  assert.deepEqual(
    requests.map(({ headers }) => headers.authorization),
    [`Bearer ${SECRET}`, `Bearer ${SECRET}`],
  );
});

testAsEach('the server and the CA’s key are out of sight and out of reach', async (t, caller) => {
  await startSites(t);
  writePolicy(caller, 'env = "API_TOKEN"');
  const script = `
    echo /proc/[0-9]*
    cat /proc/1/environ /proc/1/mem 2>&1; ls /proc/1/root/ /proc/1/cwd/ 2>&1
    umount /proc 2>/dev/null || echo /proc stays
    grep -rls 'PRIVATE KEY' "$TMPDIR"; find "$TMPDIR" -name socket -exec test -S {} ';' -print
    trap '' TERM; kill -TERM -1 2>/dev/null; kill -KILL 1; kill -TERM 0
    curl -sS https://api.example/still`;
  for (const view of [[], ['--unconfined']]) {
    const words = ['setsid', ...caller.words([...POLICY, ...view], script)];
    const { status, stdout, stderr } = await caller.runPlain(words, { env: { API_TOKEN: SECRET } });
    assert.equal(status, 0, stderr);
    const lines = stdout.split('\n');
    assert.equal(lines.shift(), '/proc/1 /proc/2');
    for (const line of lines.splice(0, 4)) assert.match(line, /Permission denied$/);
    assert.deepEqual(lines, ['/proc stays', 'GET api.example/still']);
  }
});

testAsEach('secret files and --hide paths look empty', async (t, caller) => {
  const { requests } = await startSites(t);
  writePolicy(caller, 'name = "api"\nfile = "token"');
  for (const name of ['config/token', '.ssh/key', '.config/gh/hosts.yml']) caller.write(name, SECRET);
  fs.symlinkSync('.config/gh/hosts.yml', `${caller.folder}/link`);
  const stdout = await caller.output(
    [...POLICY, '--hide', '.ssh', '--hide', 'link'],
    `umount config/token .ssh 2>/dev/null; ln config/token copy 2>/dev/null
     wc -c <config/token; wc -c <.config/gh/hosts.yml; ls -A .ssh; grep -r ${SECRET} ..
     curl -sS https://api.example`,
  );
  assert.equal(stdout, '0\n0\nGET api.example/');
  assert.equal(requests[0].headers.authorization, `Bearer ${SECRET}`);
  assert.equal(caller.read('.ssh/key'), SECRET);
});

testAsEach('a file secret is in no descriptor and no variable of the command', async (t, caller) => {
  const { requests } = await startSites(t);
  caller.write('token', `${SECRET}\n`);
  caller.write('other', 'other\n');
  for (const [file, redirections] of [
    ['/dev/fd/7', '7<token 8<other'],
    ['../token', '7<token <token 8<other'],
  ]) {
    writePolicy(caller, `name = "api"\nfile = "${file}"`);
    const words = caller.words(POLICY, 'cat /dev/fd/7 - /dev/fd/8; echo $COPY; curl -sS https://api.example');
    const wrapper = ['sh', '-c', `exec "$@" ${redirections}`, 'sh'];
    const { stdout, stderr } = await caller.runPlain([...wrapper, ...words], { env: { COPY: SECRET } });
    assert.equal(stdout, 'other\nexec-server-placeholder\nGET api.example/', stderr);
    assert.match(stderr, /\/dev\/fd\/7: No such file/);
    assert.equal(requests.pop().headers.authorization, `Bearer ${SECRET}`);
  }
});

testAsEach('a secret stays hidden when its file is rotated', async (_t, caller) => {
  // Rotation is for secrets outside the project.
  caller.write('~/config/note', '');
  fs.symlinkSync('../config', caller.at('config'));
  const secret = (name, file) => `name = "${name}"\nfile = "${file}"`;
  writePolicy(
    caller,
    [secret('alone', 'alone/token'), secret('volume', 'volume/token'), secret('beside', 'token')].join(
      '\n[[secret]]\nhosts = ["api.example"]\n',
    ),
  );
  const at = (name) => path.join(caller.home, 'config', name);
  for (const name of ['alone/token', 'token', 'volume/..1/token']) caller.write(`config/${name}`, SECRET);
  // As Kubernetes lays a volume out.
  fs.symlinkSync('..1', at('volume/..data'));
  fs.symlinkSync('..data/token', at('volume/token'));

  const child = caller.start(
    ['--policy', caller.at('~/config/policy.toml'), '--read', caller.at('~/config')],
    `echo ready; read line; echo "[$(grep -r ${SECRET} config/alone config/volume)]"
     while test -s config/token; do :; done; echo hidden again`,
  );
  assert.equal(await child.readLine(), 'ready');
  for (const name of ['alone/token', 'token']) {
    fs.renameSync(caller.write(`config/${name}.new`, `${SECRET}-2`), at(name));
  }
  caller.write('config/volume/..2/token', `${SECRET}-2`);
  fs.symlinkSync('..2', at('volume/..new'));
  fs.renameSync(at('volume/..new'), at('volume/..data'));
  child.process.stdin.write('\n');
  assert.equal(await child.readLine(), '[]');
  assert.equal(await child.readLine(), 'hidden again');
  assert.equal((await child.wait()).status, 0);
  // Only the folders' covers would stop a command that tried.
  assert.deepEqual(child.stderr.match(/\S+(?= is replaced while)/g), [at('token')]);
});

testAsEach('the policy, its programs, the audit log and the recording cannot be changed', async (t, caller) => {
  await startSites(t);
  writePolicy(caller, 'name = "api"\ncommand = ["sh", "token.sh"]');
  caller.write('config/token.sh', `echo ${SECRET}`);
  caller.write('logs/note', 'free');
  fs.symlinkSync('logs', `${caller.folder}/current`);
  const files = ['config/policy.toml', 'config/token.sh', 'current/audit.jsonl', 'logs/api.har'];
  const stdout = await caller.output(
    [...POLICY, '--audit-log', files[2], '--record', files[3]],
    node(`
      import fs from 'node:fs';
      await (await fetch('https://api.example')).text();
      const attempt = (action) => { try { action(); return 'done'; } catch ({ code }) { return code; } };
      for (const file of ${JSON.stringify(files)}) {
        console.log(
          attempt(() => fs.readFileSync(file)),
          attempt(() => fs.appendFileSync(file, '#')),
          attempt(() => fs.chmodSync(file, 0o666)),
          attempt(() => fs.unlinkSync(file)),
          attempt(() => fs.renameSync('logs/note', file)),
          attempt(() => fs.renameSync(file.split('/')[0], 'aside')),
        );
      }
      // Other files move between the same folders as ever.
      console.log(attempt(() => fs.renameSync('logs/note', 'config/note')));`),
  );
  assert.equal(stdout, `${'done EROFS EROFS EBUSY EBUSY EBUSY\n'.repeat(4)}done\n`);
  assert.equal(JSON.parse(caller.read(files[2])).status, 200);
  assert.equal(JSON.parse(caller.read(files[3])).log.entries.length, 1);
});

testAsEach('guarded files stay so from the root folder, and in namespaces of the command’s own', async (_t, caller) => {
  const policy = writePolicy(caller, 'name = "api"\nfile = "token"');
  const token = caller.write('config/token', SECRET);
  const script = `pwd; cat .${token} /..${token}
    unshare -rm sh -c 'umount -l ${token}; umount -l /; cat ${token}; cd ~/project; mv config aside; ls'`;
  for (const view of [['--unconfined'], ['--write', caller.folder]]) {
    const { stdout, stderr } = await caller.run(['--policy', policy, ...view], script, { cwd: '/' });
    assert.equal(stdout, '/\nconfig\n', stderr);
  }
});

testAsEach('none of the sandbox’s mounts reaches the host', async (_t, caller) => {
  const shared = ['unshare', '-rm', '--propagation', 'shared'];
  const count = 'wc -l </proc/self/mountinfo';
  const script = `${count}; "$@" & while ! test -e ready; do :; done; ${count}; touch end; wait`;
  const words = caller.words([], 'touch ready; while ! test -e end; do :; done');
  const child = caller.startPlain([...shared, 'sh', '-c', script, 'sh', ...words]);
  assert.equal(await child.readLine(), await child.readLine());
  assert.equal((await child.wait()).status, 0);
});

testAsEach('root can still change owners and users', async (t, caller) => {
  if (!isRealRoot || caller.id !== 0) return t.skip('only root has other ids');
  const script = 'touch file; chown 77:88 file; setpriv --reuid=99 --regid=99 --clear-groups id -u';
  assert.equal(await caller.output([], script), '99\n');
  const { uid, gid } = fs.statSync(`${caller.folder}/file`);
  return assert.deepEqual([uid, gid], [77, 88]);
});
