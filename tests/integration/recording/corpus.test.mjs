// What a recording must leave alone, tried on the files of the tests' own packages.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import zlib from 'node:zlib';

import { harPath, startTape } from '../../common/node/recording.mjs';
import { sourceDir, startOrigin } from '../../common/node/servers.mjs';

function* filesUnder(folder) {
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const file = path.join(folder, entry.name);
    if (entry.isDirectory()) yield* filesUnder(file);
    else if (entry.isFile() && fs.statSync(file).size < 50_000) yield file;
  }
}

test('thousands of ordinary files are recorded as they are', async (t) => {
  const types = { '.json': 'application/json', '.js': 'text/javascript', '.html': 'text/html', '.gz': 'application/gzip' };
  // Built copies of the same sources would only take time.
  const files = [...filesUnder(path.join(sourceDir, 'tests/node_modules'))].filter((file) => !/\.(map|[cm]ts|[cm]js)$/.test(file));
  const bodies = files.map((file) => [file, fs.readFileSync(file)]).filter(([, bytes]) => bytes.length > 0);
  bodies.push(...bodies.slice(0, 100).map(([file, bytes]) => [`${file}.gz`, zlib.gzipSync(bytes)]));
  assert.ok(bodies.length > 3000, bodies.length);
  const { url } = await startOrigin(t, (request, response) => {
    const [file, bytes] = bodies[request.url.slice(1)];
    response.writeHead(200, { 'content-type': types[path.extname(file)] ?? 'text/plain' }).end(bytes);
  });
  const file = harPath(t);
  const { ask, server, finishSlowly } = await startTape(t, ['--record', file]);
  for (const index of bodies.keys()) await ask(`${url}/${index}`);
  assert.equal(await finishSlowly(), 0, server.stderr);
  const changed = JSON.parse(fs.readFileSync(file)).log.entries.flatMap(({ response: { content } }, index) =>
    Buffer.from(content.text, content.encoding).equals(bodies[index][1]) ? [] : [bodies[index][0]]);
  // They have a password in a URL, sample tokens, a real code verifier and a signed JWT.
  assert.deepEqual(changed.map((name) => name.split('node_modules/').at(-1)), ['fast-uri/test/uri-js.test.js', 'oidc-token-hash/README.md', 'pkce-challenge/README.md', 'tsscmp/README.md', 'tsscmp/test/unit/index.js', 'zod/src/v4/mini/tests/string.test.ts']);
});
