// Questions, answers and grants, through the operator's socket.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';

import { operatorPath, watchAs } from '../../common/node/operator.mjs';
import { ALLOW_LOOPBACK, reload, startWithPolicy } from '../../common/node/policy.mjs';
import { connect } from '../../common/node/rpc.mjs';
import { buildDir, startOrigin } from '../../common/node/servers.mjs';

async function startAsking(t, policy, args = [], env = {}) {
  const seen = [];
  const origin = await startOrigin(t, async (request, response) => response.end(String(seen.push(`${request.method} ${request.url}${await text(request)}`))));
  const socket = operatorPath(t);
  const scene = await startWithPolicy(t, policy, { args: ['--operator-socket', socket, ...args], env });
  // Resolves with the status, or with the error's text.
  const ask = (where, more) => scene.fetch(new URL(where, origin.url).href, more).then(({ status, error }) => status ?? error.message, String);
  return { ...scene, origin, seen, socket, ask, watch: (params) => watchAs(t, socket, params) };
}

// A server with a clock that the test can move.
async function startWithClock(t, policy, args) {
  const file = operatorPath(t);
  const lead = (seconds) => fs.writeFileSync(file, new BigInt64Array([BigInt(seconds) * 10n ** 9n]), { flag: fs.existsSync(file) ? 'r+' : 'w' });
  lead(0);
  const env = { FAKE_CLOCK_FILE: file, LD_PRELOAD: path.join(buildDir, 'tests/libfake_clock.so'), ASAN_OPTIONS: 'verify_asan_link_order=0' };
  return { ...(await startAsking(t, policy, args, env)), lead };
}

test('once lets one request go, run grants the block, and no is remembered', async (t) => {
  const { ask, watch, seen, origin, audit, server } = await startAsking(t, '', ['--ask', '--threads', '2']);
  const person = await watch();
  const [status, question] = await Promise.all([ask('/a?key=1'), person.answerNext('once', { by: 'Ann' })]);
  const block = `[[allow]]\nhosts = ["${origin.url}"]\nmethods = ["GET", "HEAD"]`;
  assert.deepEqual([status, question.method, question.url, question.block], [200, 'GET', `${origin.url}/a?key=1`, block]);
  const [line] = await audit(() => true);
  assert.deepEqual([line.decision, line.rule, line.answer], ['allowed', 'granted', 'once']);
  assert.match(line.answered_by, /^Ann \(\w+\)$/);

  assert.match((await Promise.all([ask('/a?key=1'), person.answerNext('no')]))[0], /A person was asked, and said no/);
  assert.match(await ask('/a?key=1'), /said no/);
  assert.equal((await Promise.all([ask('/b'), person.answerNext('run')]))[0], 200);
  await reload(server);
  // The second connection is on the other loop.
  assert.equal((await (await connect(t, server.url)).fetch({ method: 'GET', url: `${origin.url}/c` })).status, 200);
  assert.match((await Promise.all([ask('/d', { method: 'POST' }), person.answerNext('no')]))[1].block, /methods = \["POST"\]\npaths = \["\/d"\]$/);
  assert.deepEqual(seen, ['GET /a?key=1', 'GET /b', 'GET /c']);
  await server.stop();
  assert.ok(server.stderr.includes(`To keep them, add them to a policy file.\n\n${block}\n`), server.stderr);
});

test('deny beats ask, ask beats allow, and a grant lifts only the rule that asked', async (t) => {
  const { ask, watch, seen } = await startAsking(t, `${ALLOW_LOOPBACK}
    [[ask]]\nname = "writes"\nhosts = "127.0.0.1"\nmethods = "PUT"
    [[ask]]\nname = "keys"\nhosts = "127.0.0.1"\npaths = "/a/keys"
    [[deny]]\nhosts = "127.0.0.1"\npaths = "/never"`, ['--ask']);
  const person = await watch();
  assert.equal(await ask('/a'), 200);
  assert.match(await ask('/never', { method: 'PUT' }), /denied by the policy's rule/);
  assert.equal((await Promise.all([ask('/a', { method: 'PUT' }), person.answerNext('run')]))[1].rule, 'writes');
  assert.equal(await ask('/a/b', { method: 'PUT' }), 200);
  assert.equal((await Promise.all([ask('/a/keys', { method: 'PUT' }), person.answerNext('no')]))[1].rule, 'keys');
  assert.deepEqual(seen, ['GET /a', 'PUT /a', 'PUT /a/b']);
});

test('with nobody to answer it is denied at once, and can be granted later', async (t) => {
  const { ask, watch, audit } = await startAsking(t, '', ['--ask']);
  assert.match(await ask('/'), /no rule allows this host\. Nobody is there to be asked\. To allow it/);
  assert.equal((await audit(() => true))[0].answer, 'unwatched');
  const viewer = await watch({ answers: false });
  assert.match(await ask('/'), /Nobody is there/);
  assert.equal((await viewer.next('request')).error, 'denied');

  const person = await watch();
  const waiting = ask('/');
  await person.next('question');
  person.socket.end();
  assert.match(await waiting, /Nobody is there/);
  const { id } = await viewer.next('denial');
  assert.equal((await viewer.call('operator/answer', { id, answer: 'once' })).error.code, -32004);
  await viewer.call('operator/answer', { id, answer: 'run' });
  assert.equal(await ask('/'), 200);
});

test('equal questions are asked once, a grant settles the others, and their number has a limit', async (t) => {
  const { ask, watch, seen } = await startAsking(t, '', ['--ask']);
  const person = await watch();
  const asked = [ask('/0'), ...Array.from({ length: 100 }, (_, index) => ask(`/${index}`))];
  assert.match(await ask('/one-more'), /Too many questions/);
  await person.next('denial');
  assert.equal(person.waiting('question').length, 100);
  assert.deepEqual(seen, []);
  await person.answerNext('run');
  assert.deepEqual(await Promise.all(asked), Array(101).fill(200));
});

test('a request waits without its deadlines, for two minutes at most', async (t) => {
  const { ask, watch, lead } = await startWithClock(t, '', ['--ask', '--max-request-time', '50s']);
  const person = await watch();
  const limits = { timeoutMs: 30_000, idleTimeoutMs: 30_000, connectTimeoutMs: 30_000 };
  const patient = ask('/a', limits);
  const { id } = await person.next('question');
  lead(100);
  await person.call('operator/answer', { id, answer: 'once' });
  assert.equal(await patient, 200);
  await person.next('closed');

  const forgotten = ask('/b', limits);
  await person.next('question');
  lead(221);
  assert.match(await forgotten, /did not answer in time/);
  assert.equal((await person.next('closed')).answer, 'timeout');
});

test('a client that leaves withdraws its question, and no client can answer one', async (t) => {
  const { ask, watch, client, seen } = await startAsking(t, '', ['--ask']);
  const person = await watch();
  void ask('/');
  const { id } = await person.next('question');
  await assert.rejects(client.caller.call('operator/answer', { id, answer: 'run' }), /unknown method/);
  client.socket.terminate();
  assert.equal((await person.next('closed')).answer, 'withdrawn');
  assert.equal((await person.call('operator/answer', { id, answer: 'run' })).error.code, -32004);
  assert.equal((await person.call('http/request', {})).error.code, -32601);
  assert.deepEqual(seen, []);
});

test('an ask rule for an address holds whatever name leads there', async (t) => {
  const { ask, watch, origin, seen } = await startAsking(t, '[[allow]]\nhosts = "localhost:*"\n[[ask]]\nhosts = ["127.0.0.0/8", "::1"]');
  const person = await watch();
  const more = { method: 'POST', bodyBase64: btoa(' whole') };
  assert.equal((await Promise.all([ask(`http://localhost:${origin.port}/a`, more), person.answerNext('once')]))[0], 200);
  assert.match((await Promise.all([ask(`http://localhost:${origin.port}/b`, more), person.answerNext('no')]))[0], /said no/);
  assert.deepEqual(seen, ['POST /a whole']);
});

test('requests whose bodies are not shown are each asked about', async (t) => {
  const { ask, watch, seen } = await startAsking(t, '', ['--ask']);
  const person = await watch();
  const asked = ['a', 'b'].map((body) => ask('/', { method: 'POST', bodyBase64: btoa(body) }));
  assert.ok((await person.answerNext('no')).hasBody);
  await person.answerNext('once');
  await Promise.all(asked);
  assert.deepEqual(seen, ['POST /b']);
});
