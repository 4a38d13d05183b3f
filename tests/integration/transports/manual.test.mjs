// The shell examples of docs/transports.md, as they stand but for the port.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { run } from '../../common/node/process.mjs';
import { serverBinary, sourceDir, startServer } from '../../common/node/servers.mjs';

const page = fs.readFileSync(path.join(sourceDir, 'docs/transports.md'), 'utf8');
const examples = [...page.matchAll(/^```sh\n(.*?)^```/gms)].map(([, script]) => script);
assert.ok(examples.length > 0);

for (const script of examples) {
  test(script.split('\n')[0], async (t) => {
    const server = await startServer(t);
    const { status, stdout, stderr } = await run(
      ['bash', '-c', script.replaceAll('http://127.0.0.1:8765', server.httpUrl)],
      { env: { PATH: `${path.dirname(serverBinary)}:${process.env.PATH}` } },
    );
    assert.equal(status, 0, stderr);
    assert.match(stdout, /"result":\{"status":200,/);
    assert.doesNotMatch(stdout, /"error":[^n]/);
  });
}
