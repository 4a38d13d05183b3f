import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

import { start } from './process.mjs';

const entry = createRequire(import.meta.url).resolve(
  '@modelcontextprotocol/server-everything/dist/transports/streamableHttp.js',
);

// Left to itself, it listens on every address and cannot say which port it got.
const launcher = `
  globalThis.crypto ??= require('node:crypto').webcrypto;
  const { prototype } = require('node:net').Server;
  const { listen } = prototype;
  prototype.listen = function () {
    return listen.call(this, 0, '127.0.0.1', () => console.log(this.address().port));
  };
  import(${JSON.stringify(pathToFileURL(entry))});`;

// The MCP project's demonstration server. Resolves with the URL of its endpoint.
export async function startEverything(t) {
  const child = start(t, [process.execPath, '-e', launcher]);
  for (;;) {
    const line = await child.readLine();
    if (/^\d+$/.test(line)) return `http://127.0.0.1:${line}/mcp`;
  }
}
