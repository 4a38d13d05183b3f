// `run --cassettes`, and the URL by which its command changes them.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { text } from 'node:stream/consumers';

import { connect } from '../../common/node/rpc.mjs';
import { node, startSites, testAsEach } from '../../common/node/run-scene.mjs';
import { startServer } from '../../common/node/servers.mjs';
import { gate } from '../../common/node/wait.mjs';

const CASSETTES = ['--cassettes', 'tapes'];
const PRELUDE = `
  import assert from 'node:assert/strict';
  import { once } from 'node:events';
  import fs from 'node:fs';
  import https from 'node:https';
  import { text } from 'node:stream/consumers';
  const control = async (method, path, body) =>
    (await fetch(process.env.EXEC_SERVER_CONTROL + path, { method, body: JSON.stringify(body) })).json();
  const insert = (order) => control('PUT', '/cassette', order);
  const eject = (query = '') => control('DELETE', '/cassette' + query);
  const agent = new https.Agent({ keepAlive: true, maxSockets: 1 });
  const open = async (path, options) => (await once(https.get('https://api.example' + path, options), 'response'))[0];
  const get = async (path) => text(await open(path, { agent }));`;

// The script's own assertions decide the status.
const script = (body) => node(`${PRELUDE}${body}\nprocess.exit();`);
const urlsIn = (caller, name) => JSON.parse(caller.read(`tapes/${name}.har`)).log.entries.map(({ request }) => request.url.slice(19));

async function startCounter(t) {
  let count = 0;
  return startSites(t, (request, response) => response.end(`${request.url} ${++count}`));
}

testAsEach('each test has its file, on one kept-alive connection, and replays alone', async (t, caller) => {
  const sites = await startCounter(t);
  await caller.output(CASSETTES, script(`
    const sockets = new Set();
    for (const [name, count] of [['first', 1], ['deep/er/second', 2]]) {
      assert.equal((await insert({ name })).mode, 'record');
      const response = await open('/same', { agent });
      sockets.add(response.socket);
      assert.equal(await text(response), '/same ' + count);
      assert.deepEqual(await eject(), { misses: [], unused: [], warnings: [], saved: true });
    }
    assert.equal(sockets.size, 1);
    fs.writeFileSync(process.env.HOME + '/not-confined', '');`));
  assert.ok(caller.exists('~/not-confined'));
  await sites.stop();
  await caller.output(CASSETTES, script(`
    assert.equal((await insert({ name: 'deep/er/second' })).mode, 'replay');
    assert.equal(await get('/same'), '/same 2');
    await eject();
    await insert({ name: 'first' });
    assert.equal((await open('/other?q=1')).statusCode, 424);
    assert.deepEqual((await control('GET', '/cassette/requests')).requests.map(({ url }) => url), ['https://api.example/other?q=1']);
    const { misses, unused } = await eject();
    assert.match(misses.join(), /^no recorded answer for GET .*nearest is entry 1 of .*first.har/);
    assert.match(unused.join(), /GET https:..api.example.same/);`));
});

testAsEach('the modes, the options, and what keeps the old file', async (t, caller) => {
  await startCounter(t);
  await caller.output(CASSETTES, script(`
    const refused = await open('/none');
    assert.equal(refused.statusCode, 424);
    assert.match(await text(refused), /no cassette is in/);
    assert.equal((await eject()).status, 409);
    assert.equal((await insert({ name: 'a', mode: 'replay' })).status, 404);

    await insert({ name: 'a', redact: 'pin' });
    await get('/one?pin=1234&time=1');
    assert.equal((await insert({ name: 'b' })).status, 409);
    await eject();
    const saved = fs.readFileSync('tapes/a.har', 'utf8');
    for (const mode of ['record', 'extend']) {
      await insert({ name: 'a', mode });
      await get('/dropped');
      assert.equal((await eject('?save=false')).saved, false);
      assert.equal(fs.readFileSync('tapes/a.har', 'utf8'), saved);
    }
    await insert({ name: 'a', mode: 'extend', ignore: ['query:time'] });
    assert.match(await get('/one?pin=9&time=2'), / 1$/);
    assert.equal(await get('/two'), '/two 4');
    await eject();
    await insert({ mode: 'live' });
    assert.equal(await get('/live'), '/live 5');`));
  assert.deepEqual(urlsIn(caller, 'a'), ['/one?pin=__REDACTED__&time=1', '/two']);
  assert.deepEqual(fs.readdirSync(caller.at('tapes')), ['a.har']);

  const leftIn = (name, rest) => caller.run(CASSETTES, script(`await insert({ name: '${name}' }); await get('/left'); ${rest}`));
  assert.equal((await leftIn('failed', 'process.exit(3)')).status, 3);
  assert.equal((await leftIn('passed', '')).status, 0);
  assert.deepEqual(fs.readdirSync(caller.at('tapes')), ['a.har', 'passed.har']);
  assert.equal((await leftIn('a', '')).status, 125);
});

testAsEach('a held run cannot be widened, and CI records nothing by itself', async (t, caller) => {
  const sites = await startCounter(t);
  await caller.output([...CASSETTES, '--replay-only'], script(`
    for (const mode of ['record', 'extend', 'live']) assert.equal((await insert({ name: 'a', mode })).status, 403);
    assert.match((await insert({ name: 'a' })).error, /does not exist, and it is not recorded because of --replay-only/);`));
  await caller.output(CASSETTES, script(`assert.match((await insert({ name: 'a' })).error, /CI is set/);`), { env: { CI: '1' } });
  assert.equal(sites.requests.length, 0);
});

testAsEach('an order names no other file, program or flag', async (t, caller) => {
  await startCounter(t);
  caller.write('~/outside/kept.har', 'not ours');
  await caller.outside('mkdir tapes; ln -s ~/outside tapes/folder; ln -s ~/outside/kept.har tapes/file.har');
  await caller.run(CASSETTES, 'true');
  const { status, stdout, stderr } = await caller.run(CASSETTES, script(`
    for (const name of ['../a', 'a/../../b', '/tmp/a', '', '.git/a', 'a\\0b', 'folder/kept', 'file', 'x'.repeat(244)])
      assert.equal((await insert({ name, mode: 'record' })).status, 400, name);
    for (const more of [{ args: ['--help'] }, { program: 'sh' }, { mask: '(' }, { mode: 'once' }])
      assert.equal((await insert({ name: 'a', ...more })).status, 400);
    assert.equal((await fetch(new URL('/cassette', process.env.EXEC_SERVER_CONTROL))).status, 404);

    await insert({ name: 'swapped/kept', mode: 'record' });
    await get('/');
    fs.renameSync('tapes/swapped', 'tapes/moved');
    fs.symlinkSync(process.env.HOME + '/outside', 'tapes/swapped');
    console.log((await eject()).status);`));
  assert.deepEqual([status, stdout], [125, '500\n'], stderr);
  assert.deepEqual(fs.readdirSync(caller.at('~/outside')), ['kept.har']);
  assert.equal(caller.read('~/outside/kept.har'), 'not ours');
});

testAsEach('a stream that outlives its test is cut, and stays in that test’s file', async (t, caller) => {
  const stream = gate();
  await startSites(t, async (request, response) => {
    if (request.url === '/stream') return response.write('early', () => stream.open(response));
    (await stream.opened).end('late');
    return response.end(await text(request));
  });
  await caller.output(CASSETTES, script(`
    await insert({ name: 'first' });
    const response = await open('/stream');
    response.req.on('error', () => {});
    const cut = assert.rejects(text(response), { code: 'ECONNRESET' });
    await eject();
    await insert({ name: 'second' });
    await get('/next');
    await cut;
    await eject();`));
  assert.deepEqual([urlsIn(caller, 'first'), urlsIn(caller, 'second')], [['/stream'], ['/next']]);
  const [{ response }] = JSON.parse(caller.read('tapes/first.har')).log.entries;
  assert.deepEqual([response.content.text, response._open], ['early', true]);
});

testAsEach('a policy still judges, and a shared server has no cassettes', async (t, caller) => {
  await startCounter(t);
  await caller.output([...CASSETTES, '--allow', 'other.example'], script(`
    await insert({ mode: 'live' });
    assert.equal((await open('/')).statusCode, 403);`));
  const server = await startServer(t);
  assert.match((await caller.run(['--server', server.url, ...CASSETTES], 'true')).stderr, /needs a private server/);
  assert.equal(await caller.output([], 'echo "${EXEC_SERVER_CONTROL-none}"', { env: { EXEC_SERVER_CONTROL: 'outer' } }), 'none\n');
  const client = await connect(t, server.url);
  await assert.rejects(client.caller.call('cassette/insert', { name: 'a' }), /unknown method/);
});
