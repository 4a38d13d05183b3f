// The policy of docs/body-rules.md, under real git, gh and the MCP SDK.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import path from 'node:path';
import { json } from 'node:stream/consumers';

import { z } from 'zod';

import { git, makeRepository } from '../common/node/git.mjs';
import { example, tryAsWritten } from '../common/node/manual-scene.mjs';
import { forwardTo, startMcpServer, textResult } from '../common/node/mcp-server.mjs';
import { watchAs } from '../common/node/operator.mjs';
import { has, startSites, testAsEach } from '../common/node/run-scene.mjs';
import { sourceDir } from '../common/node/servers.mjs';

const POLICY = ['--policy', 'policy.toml'];
const policy = example('body-rules.md', 'git_refs');
const AUTHOR = '-c user.name=A -c user.email=a@example.test';

async function startForge(t, caller) {
  const repository = await makeRepository(t, 'README', 'code');
  await git(repository.folder, 'config', 'receive.denyCurrentBranch', 'ignore');
  const sites = await startSites(t, (request, response) => {
    request.url = request.url.replace('/acme/app.git', '/repo');
    return repository.serve(request, response);
  });
  return { sites, refs: () => git(repository.folder, 'for-each-ref', '--format=%(refname) %(subject)'), inClone: async (script) => {
    const { stdout, stderr } = await caller.run([...POLICY, '--audit-log', 'audit'], `cd /tmp; git clone -q --depth 1 https://git.example/acme/app.git app; cd app; ${script}`);
    return stdout + stderr;
  } };
}

testAsEach('git pushes to its own branches, and to nothing else', async (t, caller) => {
  const { refs, inClone, sites } = await startForge(t, caller);
  caller.write('policy.toml', policy);
  caller.write('large', randomBytes(40 << 20));
  await tryAsWritten(caller, example('body-rules.md', '--git-ref'));
  const commit = `cp ${caller.at('large')} .; git add large; git -c core.compression=0 ${AUTHOR} commit -qm Large`;
  const output = await inClone(`${commit}
    git -c pack.compression=0 push -f origin HEAD:main
    git -c pack.compression=0 push origin HEAD:refs/heads/agent/fix
    git tag v1; git push origin v1 HEAD:refs/heads/agent/both
    git push origin :agent/fix
    curl -sS -X PUT https://git.example/acme/app.git/pulls/1/merge`);
  assert.match(output, /\[remote rejected\] HEAD -> main \(a push to `refs\/heads\/main` .* allows this repository, but not this ref\)/);
  assert.match(output, /\[remote rejected\] v1 -> v1 \(a push to `refs\/tags\/v1`/);
  assert.match(output, /\[remote rejected\] HEAD -> agent\/both \(the whole push is denied\)/);
  assert.match(output, /\[remote rejected\] agent\/fix \(deleting .* but not deleting it\)/);
  assert.match(output, /PUT .*merge is denied .* not what is neither a fetch nor a push/);
  assert.equal(await refs(), 'refs/heads/agent/fix Large\nrefs/heads/main Add README');
  assert.equal(sites.requests.filter(({ headers }) => headers['transfer-encoding']).length, 1);
  const pushes = caller.read('audit').trim().split('\n').map(JSON.parse).filter((line) => line.git_refs);
  assert.deepEqual(pushes.map((line) => `${line.decision} ${line.git_refs.sort()}`), [
    'denied refs/heads/main', 'allowed refs/heads/agent/fix', 'denied refs/heads/agent/both,refs/tags/v1', 'denied :refs/heads/agent/fix',
  ]);

  // The refusal's own advice.
  caller.write('policy.toml', policy + output.match(/^remote: (\[\[allow\]\]).*\n(remote: .*\n){3}remote: git_delete.*\n/m)[0].replaceAll('remote: ', ''));
  await inClone('git push origin :refs/heads/agent/fix');
  assert.equal(await refs(), 'refs/heads/main Add README');
});

testAsEach('a deny block stops only pushes, and an ask block shows the refs', async (t, caller) => {
  const { refs } = await startForge(t, caller);
  caller.write('policy.toml', `[[allow]]\nhosts = "git.example"
    [[deny]]\nhosts = "git.example"\ngit_refs = "refs/heads/main"
    [[ask]]\nhosts = "git.example"\ngit_refs = "refs/tags/*"`);
  const socket = caller.at('~/operator');
  const run = caller.start([...POLICY, '--operator-socket', socket], `cd /tmp; git clone -q https://git.example/acme/app.git app; cd app
    git ${AUTHOR} commit -q --allow-empty -m New; git push -q origin HEAD:main; echo ready; read go; git push -q origin HEAD:refs/tags/v1 HEAD:refs/heads/b`);
  await run.readLine();
  const person = await watchAs(t, socket);
  run.process.stdin.write('\n');
  const question = await person.answerNext('once');
  assert.deepEqual(question.refs, ['refs/tags/v1', 'refs/heads/b']);
  assert.match(question.block, /paths = \["\/acme\/app.git"\]\ngit_refs = \["refs\/tags\/v1"\]$/);
  assert.equal((await run.wait()).status, 0, run.stderr);
  assert.equal(await refs(), 'refs/heads/b New\nrefs/heads/main Add README\nrefs/tags/v1 New');
});

for (const [host, flags] of [['api.git.example', POLICY], ['api.github.com', ['--preset', 'github']]]) {
  testAsEach(`gh lists pull requests at ${host}, and cannot merge one`, async (t, caller) => {
    const documents = [];
    await startSites(t, async (request, response) => {
      documents.push(`${request.headers.authorization} ${(await json(request)).query}`);
      const pullRequests = { totalCount: 1, nodes: [{ number: 7 }], pageInfo: {} };
      response.setHeader('content-type', 'application/json').end(JSON.stringify({ data: { repository: { pullRequests } } }));
    });
    caller.write('policy.toml', policy);
    const graphql = `gh api https://${host}/graphql -f query=`;
    const list = host === 'api.github.com' ? 'gh pr list -R acme/app --json number' : `${graphql}'query { a }'`;
    const merge = `${graphql}'query A { a } mutation B { mergePullRequest(input: {}) { a } }'`;
    const env = { GH_TOKEN: 'loot', GH_NO_UPDATE_NOTIFIER: '1' };
    const { stdout, stderr } = await caller.run(flags, `export GH_TOKEN=any; ${list}; ${merge}`, { env });
    assert.match(stdout, /"number":7.*a GraphQL mutation at .* allows only queries/s, stderr);
    assert.equal(documents.length, 1);
    assert.equal(documents[0].includes('loot'), host === 'api.github.com');
    await caller.output([...flags, '--allow', host], `GH_TOKEN=any ${merge}`, { env });
    assert.doesNotMatch(documents[1], /loot/);
  }, { skip: !has('gh') && 'gh is not installed' });
}

testAsEach('the MCP SDK opens issues in one organisation, and deletes when a person agrees', async (t, caller) => {
  const mcp = await startMcpServer(t, {
    addTools(server) {
      for (const name of ['create_issue', 'delete_repo', 'merge'])
        server.registerTool(name, { inputSchema: { repo: z.any().optional() } }, ({ repo }) => textResult(`${name} ${repo}`));
    },
  });
  await startSites(t, forwardTo(mcp));
  caller.write('policy.toml', policy);
  caller.mount(path.join(sourceDir, 'tests/node_modules'), 'node_modules');
  caller.write('client.mjs', `
    import readline from 'node:readline';
    import { Client } from '@modelcontextprotocol/sdk/client/index.js';
    import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
    globalThis.crypto ??= (await import('node:crypto')).webcrypto;
    const client = new Client({ name: 'agent', version: '1' });
    await client.connect(new StreamableHTTPClientTransport(new URL('https://mcp.example/mcp')));
    console.log((await client.listTools()).tools.map(({ name }) => name).join());
    for await (const line of readline.createInterface(process.stdin))
      console.log(await client.callTool(JSON.parse(line)).then(({ content }) => content[0].text, ({ message }) => message.split('\\n')[0]));
    await client.close();`);
  const socket = caller.at('~/operator');
  const run = caller.start([...POLICY, '--operator-socket', socket], ['node', 'client.mjs']);
  assert.equal(await run.readLine(), 'create_issue,delete_repo');
  const call = (name, args) => {
    run.process.stdin.write(`${JSON.stringify({ name, arguments: args })}\n`);
    return run.readLine();
  };
  assert.equal(await call('create_issue', { repo: 'acme/app' }), 'create_issue acme/app');
  for (const args of [{ repo: 'other/app' }, { repo: 'acme/../other' }, { repo: ['acme/app'] }, {}])
    assert.match(await call('create_issue', args), /allows this tool, but not with these arguments/);
  assert.match(await call('create_issue', { repo: 'acme/app', Repo: 'other/app' }), /differ from `repo` only in case/);
  assert.match(await call('delete_repo', { repo: 'acme/old' }), /wants a person's consent\. Nobody is there/);

  const person = await watchAs(t, socket);
  const [result, question] = await Promise.all([call('delete_repo', { repo: 'acme/old' }), person.answerNext('once')]);
  assert.deepEqual([result, question.tool, question.arguments], ['delete_repo acme/old', 'delete_repo', '{"repo":"acme/old"}']);
  assert.match((await Promise.all([call('delete_repo', { repo: 'acme/app' }), person.answerNext('no')]))[0], /said no/);
  assert.equal(mcp.requests.filter(({ message }) => message?.method === 'tools/call').length, 2);
});
