// The npm package and the wheel as scripts/package makes them, but with the program under test.
import fs from 'node:fs';
import path from 'node:path';

import { tempDir } from './cleanup.mjs';
import { run } from './process.mjs';
import { succeed } from './proxy.mjs';
import { serverBinary, sourceDir } from './servers.mjs';

// `kind` is npm or wheel. Resolves with the package's path.
export async function packBundle(t, kind) {
  const folder = tempDir(t);
  fs.mkdirSync(path.join(folder, 'exec-server/bin'), { recursive: true });
  // A build with sanitizers is slow to compress.
  fs.writeFileSync(path.join(folder, 'exec-server/bin/exec-server'), `#!/bin/sh\nexec '${serverBinary}' "$@"\n`, { mode: 0o755 });
  await succeed(run(['tar', '-cf', 'archive.tar', 'exec-server'], { cwd: folder }));
  const env = { HOME: folder, EXEC_SERVER_BUILD_DIR: folder, EXEC_SERVER_ARCHIVE: path.join(folder, 'archive.tar') };
  return (await succeed(run([path.join(sourceDir, 'scripts/package'), `--${kind}`], { env }))).stdout.trim();
}
