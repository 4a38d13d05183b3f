// What becomes of guarded files that change while a command runs.
import assert from 'node:assert/strict';
import fs from 'node:fs';

import { pastTheMounts } from '../../common/node/past-the-mounts.mjs';
import { startSites, testAsEach } from '../../common/node/run-scene.mjs';

const POLICY = ['--policy', 'policy.toml'];
const RULES = 'allow.hosts = "api.example"\n';
const REPLACE_POLICY = `echo 'allow.hosts = "*"' >wide; ${pastTheMounts(['wide', 'policy.toml'])}`;

// The report's lines, with paths from the project.
const reported = (caller, stderr) =>
  stderr.replaceAll(`${caller.folder}/`, '').split(/guarded files.*\n/)[1].trimEnd().split('\n').map((line) => line.trim());

async function startWaiting(caller, flags, script = 'true') {
  const child = caller.start(flags, `${script}; echo ready; read line`);
  assert.equal(await child.readLine(), 'ready');
  const finish = () => {
    child.process.stdin.write('\n');
    return child.wait();
  };
  return Object.assign(child, { finish });
}

testAsEach('a policy that was replaced or removed comes back, and no bytes are lost', async (_t, caller) => {
  caller.write('policy.toml', RULES);
  for (const [number, view] of [[1, []], [2, ['--unconfined']]]) {
    const { status, stderr } = await caller.run([...POLICY, ...view], REPLACE_POLICY);
    assert.equal(status, 125);
    assert.deepEqual(reported(caller, stderr), [
      `policy.toml was changed, and is back as it was. The changed file is policy.toml.changed-${number}`,
    ]);
    assert.deepEqual([caller.read('policy.toml'), caller.read(`policy.toml.changed-${number}`)], [RULES, 'allow.hosts = "*"\n']);
  }
  const { status, stderr } = await caller.run(POLICY, `${pastTheMounts(['policy.toml'])}; exit 3`);
  assert.deepEqual([status, reported(caller, stderr)], [125, ['policy.toml was removed, and is back']]);
  assert.equal(caller.read('policy.toml'), RULES);
});

testAsEach('a folder that was swapped for a link does not lead us out of the project', async (_t, caller) => {
  caller.write('config/policy.toml', RULES);
  caller.write('~/elsewhere/policy.toml', 'mine');
  const child = await startWaiting(caller, ['--policy', 'config/policy.toml']);
  await caller.outside('mv config aside; ln -s ~/elsewhere config');
  assert.equal((await child.finish()).status, 125);
  assert.equal(caller.read('config/policy.toml'), RULES);
  assert.deepEqual(fs.readdirSync(caller.at('~/elsewhere')), ['policy.toml']);
  assert.equal(caller.read('~/elsewhere/policy.toml'), 'mine');
});

testAsEach('after a kill, the next start turns the change back and runs nothing', async (_t, caller) => {
  caller.write('policy.toml', RULES);
  const child = await startWaiting(caller, POLICY, REPLACE_POLICY);
  const refused = await caller.run(POLICY, ['touch', 'ran']);
  assert.equal(refused.status, 125);
  assert.match(refused.stderr, /policy\.toml has changed since another run in this project began/);

  child.process.kill('SIGKILL');
  await child.wait();
  const { status, stderr } = await caller.run(POLICY, ['touch', 'ran']);
  assert.equal(status, 125);
  assert.match(stderr, /an earlier run here was killed.*\n.*policy\.toml\.changed-1\n/);
  assert.deepEqual([caller.read('policy.toml'), caller.exists('ran')], [RULES, false]);
  await caller.output(POLICY, ['true']);
});

testAsEach('a log or a recording is never turned back, and its original is saved', async (t, caller) => {
  await startSites(t);
  caller.write('policy.toml', RULES);
  const flags = [...POLICY, '--audit-log', 'audit.jsonl', '--record', 'api.har', '--record-overwrite'];
  await caller.output(flags, 'curl -s https://api.example/first');
  const first = caller.read('api.har');
  const script = `echo forged >forged; ${pastTheMounts(['audit.jsonl'], ['forged', 'api.har.partial'])}; curl -s https://api.example/second`;
  const { status, stderr } = await caller.run(flags, script);
  assert.equal(status, 125);
  assert.match(stderr, /audit\.jsonl was removed or replaced, and has been left so\n/);
  assert.match(caller.read('audit.jsonl.original-1'), /first.*\n.*second/);
  assert.deepEqual([caller.exists('audit.jsonl'), caller.read('api.har')], [false, first]);
});

testAsEach('a hidden file that was given another name is reported', async (_t, caller) => {
  caller.write('.env', 'loot');
  const { status, stdout, stderr } = await caller.run(['--hide', '.env'], `${pastTheMounts(['.env', 'notes'])}; cat notes`);
  assert.deepEqual([status, stdout], [125, '']);
  assert.deepEqual(reported(caller, stderr), ['.env was moved to notes, and has been left so']);
});

testAsEach('git’s new files count as changed', async (_t, caller) => {
  await caller.outside(`git init -q; git -c user.name=A -c user.email=a@example.test commit -qm first --allow-empty
    git config core.hooksPath .husky/_; git worktree add -q linked`);
  const script = `git init -q inner; git -C inner -c user.name=A -c user.email=a@example.test commit -qm first --allow-empty
    git add inner 2>/dev/null; git -C inner config core.fsmonitor evil; echo evil >inner/.git/hooks/post-checkout
    mkdir -p .husky/_; echo evil >.husky/_/pre-commit
    for file in .git/config.worktree .git/worktrees/linked/config.worktree; do git config -f $file core.pager evil; done
    cp -r .git other; git -C other config -f config core.pager evil; rm other/index
    echo ../../../other >.git/worktrees/linked/commondir; echo ../other >.git/commondir; chmod 555 .git`;
  const { status, stderr } = await caller.run([], script);
  assert.equal(status, 125);
  assert.deepEqual(reported(caller, stderr).map((line) => line.split(' ')[0]).sort(), [
    ...['.git/commondir', '.git/config.worktree', '.git/worktrees/linked/commondir', '.git/worktrees/linked/config.worktree'],
    ...['.husky/_/pre-commit', 'inner/.git/config', 'inner/.git/hooks/post-checkout'],
  ]);
  assert.doesNotMatch(await caller.outside('for tree in . inner linked; do git -C $tree config -l; done'), /evil/);
  assert.equal(caller.read('.husky/_/pre-commit.changed-1'), 'evil\n');
  await caller.output([], ['true']);
});

testAsEach('a locked folder or a pipe hides no change, and is none', async (_t, caller) => {
  await caller.outside('git init -q; git init -q --bare .git/modules/sub; touch .git/hooks/mine');
  await caller.output([], 'chmod 000 .git .');
  assert.ok(caller.exists('.git/hooks/mine'));
  const { status, stderr } = await caller.run([], 'echo /a >.git/modules/sub/commondir; chmod 000 .git/modules; mkfifo .git/index');
  assert.deepEqual([status, reported(caller, stderr).map((line) => line.split(' ')[0])], [125, ['.git/modules/sub/commondir']]);
});

testAsEach('a new repository may have what git init writes, and no more', async (_t, caller) => {
  await caller.output([], 'git init -q; git remote add origin https://git.example/app; git config user.name A');
  fs.rmSync(caller.at('.git'), { recursive: true });
  const { status } = await caller.run([], 'git init -q; git config core.pager evil; git remote add origin https://git.example/app');
  assert.equal(status, 125);
  assert.equal(await caller.outside('git remote; git config --local core.pager || git config core.bare'), 'origin\nfalse\n');
});

testAsEach('branches and remotes may change outside, and stay so when the rest is turned back', async (_t, caller) => {
  await caller.outside('git init -q');
  const harmless = await startWaiting(caller, []);
  await caller.outside('git remote add origin https://git.example/app; git config branch.main.remote origin');
  assert.equal((await harmless.finish()).status, 0);

  const child = await startWaiting(caller, []);
  await caller.outside('git remote set-url origin https://git.example/new; git config core.pager mine');
  assert.equal((await child.finish()).status, 125);
  assert.equal(await caller.outside('git remote get-url origin; git config core.pager || git config branch.main.remote'), 'https://git.example/new\norigin\n');
  assert.match(caller.read('.git/config.changed-1'), /pager = mine/);
});
