// Sandboxed agents that share one login.
import assert from 'node:assert/strict';

import { finishLogin, startProtectedMcp } from '../common/node/oauth.mjs';
import { node, READ_MODULES, testAsEach } from '../common/node/run-scene.mjs';
import { serverBinary, sourceDir } from '../common/node/servers.mjs';

async function logIn(t, caller, env) {
  const mcp = await startProtectedMcp(t, { seconds: 6 });
  await finishLogin(caller.startPlain([serverBinary, 'login', mcp.url], { env: { BROWSER: 'true', ...env } }));
  const policy = caller.write('~/policy.toml', `[[allow]]\nhosts = "127.0.0.1:${mcp.port}"\n[[secret]]\noauth = "${mcp.url}"`);
  return { mcp, flags: ['--policy', policy] };
}

const SDK = `${sourceDir}/tests/node_modules/@modelcontextprotocol/sdk/dist/esm/client`;
const SECONDS = Number(process.env.AGENT_SECONDS ?? 13);

const agent = (url) => `
  import { Client } from '${SDK}/index.js';
  import { StreamableHTTPClientTransport } from '${SDK}/streamableHttp.js';
  globalThis.crypto ??= (await import('node:crypto')).webcrypto;
  const client = new Client({ name: 'agent', version: '1' });
  await client.connect(new StreamableHTTPClientTransport(new URL('${url}')));
  let calls = 0;
  for (const end = Date.now() + ${SECONDS * 1000}; Date.now() < end; ++calls) {
    const { content } = await client.callTool({ name: 'echo', arguments: { text: 'call ' + calls } });
    if (content[0].text !== 'call ' + calls) throw new Error(JSON.stringify(content));
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  await client.close();
  console.log(calls, JSON.stringify(process.env), await (await fetch('${url}/echo')).text());`;

testAsEach('three agents use an MCP server on tokens that rotate, with no failed call', async (t, caller) => {
  const { mcp, flags } = await logIn(t, caller);
  const agents = [1, 2, 3].map(() => caller.start([...flags, ...READ_MODULES], node(agent(mcp.url))));
  const exits = await Promise.all(agents.map(async (one) => [await one.process.stdout.toArray(), await one.exited]));
  for (const [index, [output, { status }]] of exits.entries()) {
    assert.equal(status, 0, agents[index].stderr);
    assert.match(`${output}`, /GET \*{43}/);
    for (const token of mcp.tokens) assert.ok(!`${output}${agents[index].stderr}`.includes(token));
  }
  t.diagnostic(`calls: ${exits.map(([output]) => parseInt(output))}; refreshes: ${mcp.grants.length - 1}`);
  assert.ok(mcp.grants.length > 2, mcp.grants);
});

for (const confinement of [[], ['--unconfined']]) {
  testAsEach(`no login can be read under run ${confinement}`, async (t, caller) => {
    for (const env of [{}, { XDG_STATE_HOME: caller.at('~/state') }]) await logIn(t, caller, env);
    const search = 'grep -rl access_token "$0" 2>/dev/null | wc -l';
    const home = caller.home;
    assert.equal(await caller.outside(search.replace('$0', home)), '2\n');
    const flags = confinement.length > 0 ? confinement : ['--read', caller.at('~/.local'), '--read', caller.at('~/state')];
    assert.equal(await caller.output(flags, ['sh', '-c', search, home], { env: { XDG_STATE_HOME: caller.at('~/state') } }), '0\n');
    const logins = caller.at('~/.local/state/exec-server/logins');
    const { status, stderr } = await (confinement.length > 0 ? caller.run(confinement, 'cat *', { cwd: logins }) : caller.run(['--read', logins], 'true'));
    assert.deepEqual([status, /holds your logins/.test(stderr)], [125, true]);
  });
}
