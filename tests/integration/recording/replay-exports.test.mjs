// What the server makes of an entry that it cannot read, in an export and in a file of stubs.
import assert from 'node:assert/strict';
import { test } from 'node:test';

import { run } from '../../common/node/process.mjs';
import { pairs, startTape, writeHar } from '../../common/node/recording.mjs';
import { serverBinary } from '../../common/node/servers.mjs';

const SITE = 'https://site.test';

const entry = (path, { headers, ...response }) => ({
  request: { method: 'GET', url: SITE + path },
  response: { status: 200, headers: pairs(headers), ...response },
});
const exported = (t, entries) => ['--replay', writeHar(t, entries, { exported: true })];

test('an odd entry is skipped in an export, and refused in a file of stubs', async (t) => {
  const odd = [entry('/a', { headers: { a: 'b\x02' } }), entry('/b', { status: 'error' })];
  const { ask, server } = await startTape(t, exported(t, [...odd, entry('/c', {})]));
  assert.equal((await ask(`${SITE}/c`)).status, 200);
  assert.match((await ask(`${SITE}/a`)).error.message, /could not be read, such as entry 1/);
  await server.waitForStderr('skipping entry 2: response.status must be a number');
  for (const one of odd) {
    const { status, stderr } = await run([serverBinary, '--replay', writeHar(t, [one])]);
    assert.notEqual(status, 0);
    assert.match(stderr, /entry 1: response\./);
  }
});
