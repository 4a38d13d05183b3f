// A push far larger than a message, through `exec-server proxy`.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { git, makeRepository } from '../common/node/git.mjs';
import { startGuarded, succeed } from '../common/node/proxy.mjs';

test('git pushes 200 MB', async (t) => {
  const repository = await makeRepository(t, 'README', 'hello');
  const { origin, proxy } = await startGuarded(t, repository.serve);
  const cwd = path.join(proxy.home, 'repo');
  await succeed(proxy.tool(['git', 'clone', '-c', 'core.compression=0', `${origin.url}/repo`]));
  await git(repository.folder, 'config', 'receive.unpackLimit', '1');
  fs.writeFileSync(path.join(cwd, 'large'), randomBytes(200e6));
  await git(cwd, 'add', 'large');
  await git(cwd, 'commit', '-m', 'Add a large file');
  await succeed(proxy.tool(['git', 'push', 'origin', 'HEAD:refs/heads/pushed'], { cwd }));
  assert.equal(await git(repository.folder, 'cat-file', '-s', 'pushed:large'), '200000000');
});
