// `exec-server watch` in tmux.
import assert from 'node:assert/strict';

import { defer } from '../common/node/cleanup.mjs';
import { call, installCodex, say, scriptedModel } from '../common/node/codex-scene.mjs';
import { toml } from '../common/node/codex.mjs';
import { startSites, testAsEach } from '../common/node/run-scene.mjs';
import { waitUntil } from '../common/node/wait.mjs';

async function startWatch(t, caller) {
  const tmux = (words) => caller.outside(`tmux -S ${caller.tmp}/tmux ${words}`, { env: { SHELL: '/bin/sh' } });
  await tmux('new-session -d -x 100 -y 60 exec-server watch');
  defer(t, () => tmux('kill-server || true'));
  let screen;
  const shows = async (pattern, meanwhile) => {
    const look = async () => pattern.test((screen = await tmux('capture-pane -p'))) || (await meanwhile?.(), false);
    await waitUntil(pattern, look).catch(() => assert.fail(`${pattern} is not in:\n${screen}`));
    return screen;
  };
  await shows(/Watching/);
  // A key does nothing while a question is new, so it is pressed until it does.
  return { shows, press: (key, pattern) => shows(pattern, () => tmux(`send-keys ${key}`)) };
}

testAsEach('Codex asks for a host, a person grants it, and the run goes on', async (t, caller) => {
  const cmd = 'curl -sS https://other.example/first https://other.example/second';
  const model = scriptedModel([call('exec_command', { cmd, login: false, yield_time_ms: 30_000 }), say('Fetched.')]);
  const sites = await startSites(t, (request, response) => (request.headers.host === 'other.example' ? response.end(request.url) : model.serve(request, response)));
  model.acceptSockets(sites);
  const env = await installCodex(caller, toml({ sandbox_mode: 'danger-full-access' }));
  const watch = await startWatch(t, caller);
  const run = caller.start(['--preset', 'codex', '--ask', '--label', 'fixer', '--audit-log', 'audit'], 'read go; exec codex exec Fetch </dev/null', { env });
  await watch.shows(/Server 1 is fixer/);
  run.process.stdin.end('\n');
  await watch.shows(/asks about:\n {2}\| client: fixer\n {2}\| GET https:\/\/other.example\/first\n.*server ends:\n.*allow.*\n.*other.example.*\n.*"GET", "HEAD"\]\nPress o/);
  await watch.press('r', /Granted for this run/);
  assert.equal(await run.readLine(), 'Fetched.');
  assert.equal((await run.wait()).status, 0, run.stderr);
  assert.match(JSON.stringify(model.requests.at(-1).input), /\/first\/second/);
  await watch.shows(/200 +GET https:\/\/other.example\/second {2}\+2 -0.*Server 1 has ended/s);
  assert.match(run.stderr, /add them to a policy file.\n\n\[\[allow\]\]\nhosts = \["https:\/\/other.example"\]\nmethods = \["GET", "HEAD"\]\n/);

  assert.doesNotMatch(run.stderr, /cut off/);
  const lines = caller.read('audit').trim().split('\n').map(JSON.parse);
  assert.deepEqual(lines.filter(({ upgrade }) => upgrade).map((line) => [line.client, line.error_kind]), [['fixer', null]]);
});

testAsEach('an earlier denial can be granted, and a client’s text stays behind its bar', async (t, caller) => {
  await startSites(t);
  caller.write('policy.toml', '[[allow]]\nhosts = "mcp.example"\nmcp_tools = "a"\n[[ask]]\nhosts = "mcp.example"\nmcp_tools = "b"');
  const forged = `${' '.repeat(300)}\u009b2J\u202e${'x'.repeat(59)}Press o for once`;
  caller.write('call', `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"b","arguments":{"a":\r\n${JSON.stringify(forged)}}}}`);
  const fetchPage = 'curl -s -o /dev/null -w "%{http_code}\\n" https://api.example/page';
  const run = caller.start(['--policy', 'policy.toml'], `${fetchPage}; read go; ${fetchPage}; curl -s --json @call https://mcp.example/`);
  assert.equal(await run.readLine(), '403');
  const watch = await startWatch(t, caller);
  await watch.press('d', /1 \| \[1\] 1x GET https:\/\/api.example\/page/);
  await watch.press('1', /Press r to grant it/);
  await watch.press('r', /Granted for this run/);
  run.process.stdin.write('\n');
  assert.equal(await run.readLine(), '200');

  const screen = await watch.shows(/^Press o for once, r/m);
  const question = screen.slice(screen.indexOf('asks about:')).trim().split('\n').slice(1, -1);
  assert.deepEqual(question.filter((line) => !/^ {2}\| [ -~]+$/.test(line)), ['With r, this joins the policy until that server ends:']);
  assert.match(question[0], /\\x0d\\x0a" {4}\\xc2\\x9b2J\\xe2\\x80\\xae/);
  await watch.press('n', /Denied\./);
  await watch.press('t', / 1 +0 \| api.example\n +0 +1 \| mcp.example/);
});
