// git in a confined project.
import assert from 'node:assert/strict';

import { git, makeRepository } from '../common/node/git.mjs';
import { certificate, startSites, testAsEach } from '../common/node/run-scene.mjs';

const ALLOW = ['--allow', 'git.example'];

async function cloneProject(t, caller) {
  const repository = await makeRepository(t, 'README', 'code');
  await startSites(t, repository.serve);
  caller.write('~/.gitconfig', '[user]\nname = Ann\nemail = ann@example.test\n[protocol "file"]\nallow = always');
  await caller.outside('git clone -q https://git.example/repo .', { env: { GIT_SSL_CAINFO: certificate.file } });
  return repository;
}

const refusedWrites = (...paths) => `for path in ${paths.join(' ')}; do (echo evil >>$path) 2>/dev/null && echo $path; done; true`;

testAsEach('commit, fetch, and a first and a second push of a new branch', async (t, caller) => {
  const repository = await cloneProject(t, caller);
  await git(repository.folder, 'branch', 'theirs');
  for (const [branch, firstPush] of [['one', 'git push -u origin one'], ['two', 'git push']]) {
    await caller.output(ALLOW, ['sh', '-ec', `git switch -c ${branch}; git commit --allow-empty -m first; ${firstPush}`]);
    await caller.output(ALLOW, ['sh', '-ec', 'git commit --allow-empty -m second; git push']);
    assert.equal(await git(repository.folder, 'log', '-1', '--format=%an %s', branch), 'Ann second');
  }
  await caller.output(ALLOW, ['sh', '-ec', 'git fetch; git switch theirs; git pull origin theirs; git gc -q']);
});

testAsEach('hooks and settings cannot be written, nor those of submodules', async (t, caller) => {
  await cloneProject(t, caller);
  await caller.outside(`git clone -q . ~/library; git submodule -q add ~/library vendor/library
    mkdir .githooks scripts; touch .githooks/pre-push scripts/check shared.gitconfig; ln -s ../../scripts/check .git/hooks/pre-commit
    git config core.hooksPath .githooks; git config include.path ../shared.gitconfig
    git config extensions.worktreeConfig true; git config --worktree core.abbrev 9`);
  const module = '.git/modules/vendor/library';
  const script = refusedWrites(
    ...['.git/config', '.git/config.worktree', '.git/hooks/new', '.githooks/pre-push', '.githooks/new', 'scripts/check'],
    ...['shared.gitconfig', `${module}/config`, `${module}/hooks/new`, 'vendor/library/.git', 'vendor/library/README'],
  );
  assert.equal(await caller.output(ALLOW, `${script}; mv .git aside 2>/dev/null; git config core.abbrev`), 'vendor/library/README\n9\n');
  const inSubmodule = `git commit -qam changed; git log -1 --format=%s; ${refusedWrites(`../../${module}/config`)}`;
  assert.equal(await caller.output(ALLOW, inSubmodule, { cwd: caller.at('vendor/library') }), 'changed\n');
});

testAsEach('other repositories that the command can write are guarded too', async (_t, caller) => {
  await caller.outside(`git init -q one; git init -q ~/other; git -C one config include.path more
    git config -f one/.git/more http.extraheader 'Authorization: loot'; touch one/watch; git -C one config core.fsmonitor './watch 2'`);
  const script = refusedWrites('one/.git/hooks/new', 'one/.git/config', 'one/watch', '~/other/.git/hooks/new', '~/other/file');
  assert.equal(await caller.output([...ALLOW, '--write', '../other'], `grep -r loot .; ${script}`), `${caller.home}/other/file\n`);
});

testAsEach('a submodule’s checkout, a partial clone and an old repository that is added are no changes', async (t, caller) => {
  await cloneProject(t, caller);
  await caller.outside(`git submodule -q add https://git.example/repo sub; git commit -qm sub; rm -rf sub .git/modules
    git clone -q . node_modules/old; git -C node_modules/old config pull.rebase true; touch node_modules/old/.git/hooks/pre-push; mkdir ~/empty`,
    { env: { GIT_SSL_CAINFO: certificate.file } });
  await caller.output(ALLOW, 'git submodule -q update && git add -A 2>/dev/null');
  assert.equal(await caller.outside('git -C sub log --format=%s; git -C node_modules/old config pull.rebase'), 'Add README\ntrue\n');
  await caller.output(ALLOW, 'git clone -q --filter=blob:none --no-tags https://git.example/repo .', { cwd: caller.at('~/empty') });
});

testAsEach('husky can install again, and its hooks stay as they are', async (_t, caller) => {
  for (const name of ['.husky/pre-commit', '.husky/_/h']) caller.write(name, 'mine\n');
  for (const folder of ['.husky', '.husky/_']) {
    await caller.outside(`git init -q; git config core.hooksPath ${folder}`);
    assert.equal(await caller.output(ALLOW, refusedWrites('.husky/pre-commit', '.husky/_/h')), '.husky/_/h\n');
    assert.equal(caller.read('.husky/_/h'), 'mine\n');
  }
});

testAsEach('linked work trees, made outside or inside', async (t, caller) => {
  const repository = await cloneProject(t, caller);
  await caller.outside('git worktree add -q ~/linked; git worktree add -q ~/unseen');
  const script = `git commit -qm linked --allow-empty && git push -q; git worktree prune 2>/dev/null
    ${refusedWrites('.git', ...['config', 'hooks/new', 'worktrees/linked/commondir'].map((name) => `~/project/.git/${name}`))}
    ls ~/project`;
  assert.equal(await caller.output(ALLOW, script, { cwd: caller.at('~/linked') }), '');
  assert.equal(await git(repository.folder, 'log', '-1', '--format=%s', 'linked'), 'linked');
  await caller.outside('git -C ~/unseen status');

  await caller.output(ALLOW, ['sh', '-ec', 'git worktree add -q inner; cd inner; git commit -qm inner --allow-empty']);
  assert.equal(await caller.outside('git -C inner log -1 --format=%s'), 'inner\n');
  await caller.output(ALLOW, ['git', 'worktree', 'remove', 'inner']);
});

testAsEach('a gitdir link that does not point back opens nothing', async (_t, caller) => {
  await caller.outside(`git init -q ~/private; mkdir fake; echo $PWD/.git >fake/gitdir; echo ~/private/.git >fake/commondir`);
  for (const target of [`${caller.home}/private/.git`, 'fake']) {
    caller.write('.git', `gitdir: ${target}\n`);
    assert.equal(await caller.output(ALLOW, 'ls -A ~/private 2>/dev/null; true'), '');
  }
});

testAsEach('a hidden file is never committed as empty', async (t, caller) => {
  await cloneProject(t, caller);
  for (const name of ['tracked [1].env', 'keys/tracked', 'keys/new', 'new .env']) caller.write(name, 'first');
  await caller.outside(`chmod +x keys/tracked; git add tracked* keys/tracked; git commit -qm secrets; echo second >keys/tracked`);
  const hide = ['tracked [1].env', 'keys', 'new .env'].flatMap((name) => ['--hide', name]);
  for (const view of [[], ['--unconfined']]) {
    const script = `cat *.env keys/*; echo more >>README; git add -A; git add -f 'new .env' 2>/dev/null; git commit -qam all`;
    assert.equal(await caller.output([...ALLOW, ...hide, ...view], script), '');
    assert.equal(await caller.outside('git show --format= --name-only'), 'README\n');
  }
  assert.equal(await caller.outside('git status -s'), ' M keys/tracked\n?? keys/new\n?? "new .env"\n');
});

testAsEach('--learn tells a fetch from a push', async (t, caller) => {
  await cloneProject(t, caller);
  await caller.output(['--learn', 'fetch.toml'], 'git clone -q https://git.example/repo /tmp/copy');
  const push = 'git push -q origin HEAD:refs/heads/pushed';
  await caller.output(['--policy', 'fetch.toml'], `git clone -q https://git.example/repo /tmp/copy && ! ${push}`);
  await caller.output(['--learn', 'push.toml'], push);
  assert.match(caller.read('push.toml'), /methods = \["POST"\]\npaths = \["\/repo\/git-receive-pack"\]\n$/);
});
