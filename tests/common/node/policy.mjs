import fs from 'node:fs';
import path from 'node:path';

import { tempDir } from './cleanup.mjs';
import { connect } from './rpc.mjs';
import { startServer } from './servers.mjs';
import { waitUntil } from './wait.mjs';

// An allow rule for the origins that tests start.
export const ALLOW_LOOPBACK = '[[allow]]\nhosts = "127.0.0.1:*"\n';

// Sends SIGHUP, and resolves with what the server logged up to the end of that reload.
export async function reload(server) {
  const start = server.stderr.length;
  server.process.kill('SIGHUP');
  await waitUntil('a reload', () => server.stderr.includes('reloaded the', start));
  return server.stderr.slice(start);
}

export const metricsOf = async (server) => (await fetch(`${server.httpUrl}/metrics`)).text();

// A server under `policy`, with an audit log and a client. `files` lie beside the policy file.
export async function startWithPolicy(t, policy, { files = {}, args = [], env } = {}) {
  const folder = tempDir(t);
  const at = (name) => path.join(folder, name);
  const write = (name, text) => fs.writeFileSync(at(name), text);
  const read = (name) => (fs.existsSync(at(name)) ? fs.readFileSync(at(name), 'utf8') : '');
  for (const entry of Object.entries({ ...files, 'policy.toml': policy })) write(...entry);
  const flags = ['--policy', at('policy.toml'), '--audit-log', at('audit')];
  const server = await startServer(t, [...flags, ...args], { env, cwd: folder });
  const client = await connect(t, server.url);
  let count = 0;
  return {
    at,
    write,
    read,
    server,
    client,
    fetch: (url, more) => client.fetch({ method: 'GET', url, requestId: `r${++count}`, ...more }),
    // Resolves with the audit log's lines, once one of them passes `isAwaited`.
    audit: (isAwaited) =>
      waitUntil('an audit line', () => {
        const lines = read('audit').split('\n').slice(0, -1).map(JSON.parse);
        return lines.some(isAwaited) && lines;
      }),
  };
}
