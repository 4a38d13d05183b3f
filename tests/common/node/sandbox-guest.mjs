// Runs inside the sandbox, in a folder of its own, and prints what its tools saw as JSON.
import fs from 'node:fs';

import { git } from './git.mjs';
import { connectMcpClient } from './mcp-client.mjs';
import { Child, run } from './process.mjs';

const [binary, allowed, forbidden, mcp] = process.argv.slice(2);
const env = { EXEC_SERVER_URL: process.env.EXEC_SERVER_URL };
const bridges = [];

function bridgeTo(base) {
  bridges.push(new Child([binary, 'bridge', '--to', base], { env }));
  return bridges.at(-1).readLine();
}

const curl = (...args) => run(['curl', '-s', '-w', ' %{http_code}', ...args]);

const seen = {};
try {
  seen.direct = (await curl(allowed)).status;

  const api = await bridgeTo(allowed);
  seen.curl = (await curl(`${api}/whoami`)).stdout;
  seen.otherPath = (await curl(`${api}/admin`)).stdout;
  seen.otherOrigin = (await curl(await bridgeTo(forbidden))).stdout;
  seen.redirected = (await run([binary, 'fetch', '-L', `${allowed}/away`], { env })).status;

  await git('.', 'clone', `${api}/repo`);
  seen.git = fs.readFileSync('repo/README', 'utf8');

  const { client } = await connectMcpClient(await bridgeTo(mcp));
  seen.mcp = (await client.callTool({ name: 'echo', arguments: { text: 'hi' } })).content[0].text;
  await client.close();
} finally {
  await Promise.all(bridges.map((bridge) => bridge.stop()));
}
console.log(JSON.stringify(seen));
