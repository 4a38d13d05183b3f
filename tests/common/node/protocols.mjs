// The versions of HTTP that the server speaks to origins: its `flags`, and the `version` that Node sees.
import { run } from './process.mjs';
import { serverBinary } from './servers.mjs';

const probe = await run([serverBinary, '--http2', '--listen', 'stdio']);

export const HTTP1 = { name: 'HTTP/1.1', version: '1.1', flags: [], skip: false };

export const HTTP2 = {
  name: 'HTTP/2',
  version: '2.0',
  flags: ['--http2'],
  skip: probe.stderr.includes('needs libcurl 8.14') && 'this libcurl is too old for --http2',
};

export const PROTOCOLS = [HTTP1, HTTP2];
