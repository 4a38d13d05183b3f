import { run } from './process.mjs';
import { serverBinary } from './servers.mjs';

const probe = await run([serverBinary, '--http2', '--listen', 'stdio']);

// For tests that need HTTP/2. scripts/test-current-libs has a libcurl that allows it.
export const skip = probe.stderr.includes('needs libcurl 8.14') && 'this libcurl is too old for --http2';
