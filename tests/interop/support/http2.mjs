import assert from 'node:assert/strict';

import { run } from './process.mjs';
import { serverBinary } from './servers.mjs';

const probe = await run([serverBinary, '--http2', '--listen', 'stdio']);

// For tests that need HTTP/2. scripts/test-current-libs has a libcurl that allows it.
export const skip = probe.stderr.includes('needs libcurl 8.14') && 'this libcurl is too old for --http2';

export async function expectEcho({ client, url }, text) {
  const result = await client.fetch({ method: 'POST', url, bodyBase64: btoa(text) });
  assert.deepEqual([result.error, String(result.body)], [undefined, text]);
}
