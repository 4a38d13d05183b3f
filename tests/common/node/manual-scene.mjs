// The hosts that the examples of the guides name, and a way to try those as written.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';

import { forwardTo, startMcpServer, textResult } from './mcp-server.mjs';
import { certificate, startSites } from './run-scene.mjs';
import { sourceDir } from './servers.mjs';

export const MCP_TOKEN = 'token-of-the-mcp-server';

// The one block of code on a page of the manual that holds `text`.
export function example(page, text) {
  const content = fs.readFileSync(path.join(sourceDir, 'docs', page), 'utf8');
  const blocks = [...content.matchAll(/^```\w*\n(.*?)^```/gms)].map(([, block]) => block);
  const found = blocks.filter((block) => block.includes(text));
  assert.equal(found.length, 1, `blocks of ${page} with ${text}`);
  return found[0];
}

// Runs a line of the manual, which must succeed. The server trusts the scene's origins by a variable.
export async function tryAsWritten(caller, script, { env, ...options } = {}) {
  const result = await caller.runPlain(['sh', '-ec', script], {
    ...options,
    env: { SSL_CERT_FILE: certificate.file, ...env },
  });
  assert.equal(result.status, 0, result.stdout + result.stderr);
  return result;
}

// https://mcp.example/mcp, which wants MCP_TOKEN. Each tool's result is "NAME was called".
// `other` serves the other hosts, and `calls()` names the tools that were called.
export async function startMcpExample(t, other) {
  const mcp = await startMcpServer(t, {
    addTools(server) {
      for (const name of ['get_issue', 'get_secret', 'search', 'delete_repo']) {
        server.registerTool(name, { annotations: { readOnlyHint: true } }, () => textResult(`${name} was called`));
      }
    },
  });
  const sites = await startSites(t, (request, response) => {
    const { headers } = request;
    if (headers.host !== 'mcp.example') return other(request, response);
    if (headers.authorization !== `Bearer ${MCP_TOKEN}`) return response.writeHead(401).end();
    return forwardTo(mcp)(request, response);
  });
  const calls = () =>
    mcp.requests.filter(({ message }) => message?.method === 'tools/call').map(({ message }) => message.params.name);
  return { ...sites, calls };
}
