import assert from 'node:assert/strict';
import { test } from 'node:test';

import { run } from '../common/node/process.mjs';
import { serverBinary } from '../common/node/servers.mjs';

export const words = (text) => text.trim().split(/\s+/);

export const CLIENT_FLAGS = '--server=ws://127.0.0.1:1 --token-file=f --server-ca-file=f';

// Each command must take these flags, and list them in its help.
export function testFlags(flagsByCommand) {
  for (const [command, flags] of Object.entries(flagsByCommand)) {
    test(`the flags of exec-server ${command}`, async () => {
      // A value is checked as it is read, and --help then keeps the command from running.
      const line = [serverBinary, ...words(`${command} ${flags}`), '--help'];
      const { status, stdout, stderr } = await run(line);
      assert.equal(status, 0, stderr);
      const listed = stdout.split(/[\s,]+/);
      for (const flag of words(flags).filter((word) => word.startsWith('-'))) {
        assert.ok(listed.includes(flag.split('=')[0]), flag);
      }
    });
  }
}
