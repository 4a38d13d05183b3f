// The package's cassettes: modes, options, misses, and the life of the private server.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';

import { tempDir } from '../../common/node/cleanup.mjs';
import { failure, fetchThrough, openCassette, packageUrl } from '../../common/node/node-package.mjs';
import { run } from '../../common/node/process.mjs';
import { serverBinary, startHeldOrigin, startOrigin } from '../../common/node/servers.mjs';
import { waitUntil } from '../../common/node/wait.mjs';

delete process.env.CI;
delete process.env.EXEC_SERVER_CASSETTE_MODE;

const newFile = (t) => path.join(tempDir(t), 'new folder', 'api.har');
const get = async (tape, url, init) => (await tape.fetch(url, init)).text();
const entriesOf = (file) => JSON.parse(fs.readFileSync(file, 'utf8')).log.entries;

// Its answers count up, so a replayed one can be told from a fresh one.
function startCounter(t) {
  let count = 0;
  return startOrigin(t, (request, response) => {
    buffer(request).then(() => response.end(`answer ${++count}`));
  });
}

function stubFile(t, ...responses) {
  const file = path.join(tempDir(t), 'stubs.har');
  const request = { method: 'GET', url: 'https://api.example/orders' };
  const entries = responses.map((response) => ({ request, response }));
  fs.writeFileSync(file, JSON.stringify({ log: { entries } }));
  return file;
}

// Opens a cassette, makes the requests and closes it.
async function play(t, file, options, ...urls) {
  const tape = await openCassette(t, file, options);
  const answers = [];
  for (const url of urls) answers.push(await get(tape, ...[url].flat()));
  await tape.close();
  return [tape.mode, ...answers];
}

// Runs a script that has `cassette`, and finds the server on PATH.
const runScript = (script, env, wrapper = []) =>
  run(
    [
      ...wrapper,
      process.execPath,
      '--input-type=module',
      '-e',
      `import { cassette } from '${packageUrl}'; ${script}`,
    ],
    { env: { PATH: path.dirname(serverBinary), ...env } },
  );

test('the four modes', async (t) => {
  const file = newFile(t);
  const { url } = await startCounter(t);
  const [a, b] = [`${url}/a`, `${url}/b`];
  await assert.rejects(play(t, file, { mode: 'replay' }), /api.har does not exist/);
  await assert.rejects(play(t, file, { mode: 'once' }), /"once" is not one of auto, record/);
  assert.deepEqual(await play(t, file, {}, a), ['record', 'answer 1']);
  assert.deepEqual(await play(t, pathToFileURL(file), {}, a), ['replay', 'answer 1']);
  assert.deepEqual(await play(t, file, { mode: 'extend' }, a, b), [
    'extend',
    'answer 1',
    'answer 2',
  ]);
  assert.deepEqual(await play(t, file, { mode: 'replay' }, b), ['replay', 'answer 2']);
  assert.deepEqual(await play(t, file, { mode: 'record' }, a), ['record', 'answer 3']);
  assert.equal(entriesOf(file).length, 1);
  assert.deepEqual(fs.readdirSync(path.dirname(file)), ['api.har']);
});

test('the environment chooses the mode and the program', async (t) => {
  const script = `const tape = await cassette('${newFile(t)}'); await tape.close();
    console.log(tape.mode);`;
  const modeWith = async (env) => {
    const { stdout, stderr } = await runScript(script, env);
    return stdout + stderr;
  };
  assert.match(await modeWith({ CI: 'true' }), /not recorded because CI is set/);
  assert.match(await modeWith({ PATH: tempDir(t) }), /no such program.*EXEC_SERVER_PROGRAM/);
  assert.equal(await modeWith({ CI: 'false' }), 'record\n');
  assert.equal(await modeWith({ PATH: tempDir(t), EXEC_SERVER_PROGRAM: serverBinary }), 'replay\n');
  assert.equal(await modeWith({ CI: '1', EXEC_SERVER_CASSETTE_MODE: 'record' }), 'record\n');
});

test('a miss fails its fetch, and close() too, with the nearest entry', async (t) => {
  const file = newFile(t);
  const { url } = await startCounter(t);
  const ask = (city) => [url, { method: 'POST', body: JSON.stringify({ city }) }];
  await play(t, file, {}, ask('Rome'));
  const tape = await openCassette(t, file);
  const nearest = /the nearest is entry 1 .*"Oslo" instead of "Rome"/;
  await assert.rejects(tape.fetch(...ask('Oslo')), failure('replay_miss', false, nearest));
  await assert.rejects(tape.close(), nearest);
});

test('failOnUnused makes close() name the entry', async (t) => {
  const file = stubFile(t, { status: 200 });
  await play(t, file, {});
  await assert.rejects(
    play(t, file, { failOnUnused: true }),
    /unused entry 1 .*api.example\/orders/,
  );
});

test('the same options serve for recording and for replay', async (t) => {
  const file = newFile(t);
  const { url } = await startCounter(t);
  for (const stable of [true, false]) {
    fs.rmSync(file, { force: true });
    const options = {
      stable,
      redact: ['x-private'],
      match: ['method', 'url', 'header:x-request-id'],
      ignore: 'query:time',
      failOnUnused: true,
      args: [
        '--replay-repeat',
        '--replay-timing',
        'instant',
        '--redact',
        'pin',
        '--max-requests=9',
      ],
    };
    const ask = (time, id) => [
      `${url}/?time=${time}&pin=4711-secret`,
      { headers: { 'x-request-id': id, 'x-private': 'hidden-secret' } },
    ];
    const [, one, two] = await play(t, file, options, ask(1, 'a'), ask(2, 'b'));
    assert.doesNotMatch(fs.readFileSync(file, 'utf8'), /-secret/);
    assert.equal(/"name": ?"date"/.test(fs.readFileSync(file, 'utf8')), !stable);
    const again = await play(t, file, options, ask(3, 'b'), ask(4, 'a'), ask(5, 'a'));
    assert.deepEqual(again, ['replay', two, one, one]);
  }
});

test('a server that cannot start says why', async (t) => {
  await assert.rejects(play(t, newFile(t), { args: ['--no-such-flag'] }), /--no-such-flag/);
  await assert.rejects(play(t, stubFile(t, { status: 200, body: 'x' }), {}), /entry 1.*body/);
});

test('requests lists what was asked, in order, and bodies of every kind replay', async (t) => {
  const file = newFile(t);
  const { url } = await startCounter(t);
  const large = Buffer.alloc(1_100_000, 0xfe);
  const answers = [];
  for (const mode of ['record', 'replay']) {
    const tape = await openCassette(t, file, { mode });
    const form = new FormData();
    form.append('a', 'b');
    const put = (body) => get(tape, url, { method: 'PUT', body, duplex: 'half' });
    const requests = [
      get(tape, `${url}/json`, { method: 'POST', body: '{"a":"é"}', headers: { 'X-A': '1' } }),
      get(tape, `${url}/plain`),
      ...[Readable.from([Buffer.from('a '), Buffer.from('stream')]), large, form].map(put),
    ];
    answers.push(await Promise.all(requests));
    await tape.close();
    const headers = { 'content-type': 'text/plain;charset=UTF-8', 'x-a': '1' };
    assert.deepEqual(tape.requests.slice(0, 3), [
      { method: 'POST', url: `${url}/json`, headers, body: '{"a":"é"}' },
      { method: 'GET', url: `${url}/plain`, headers: {}, body: '' },
      { method: 'PUT', url: `${url}/`, headers: {}, body: 'a stream' },
    ]);
    assert.ok(large.equals(tape.requests[3].bytes));
    assert.match(tape.requests[4].body, /name="a"\r\n\r\nb\r\n/);
  }
  assert.deepEqual(answers[1], answers[0]);
});

test('cassettes are apart, and url leads to their server', async (t) => {
  const files = [201, 202].map((status) => stubFile(t, { status }));
  const [one, two] = await Promise.all(files.map((file) => openCassette(t, file)));
  assert.equal((await two.fetch('https://api.example/orders')).status, 202);
  assert.equal((await fetchThrough(t, one.url)('https://api.example/orders')).status, 201);
  await Promise.all([one.close(), two.close()]);
  assert.ok(!fs.existsSync(path.dirname(one.url.slice('unix://'.length))));
});

test('a stream that is dropped just before its end is recorded whole', async (t) => {
  for (const doesEnd of [true, false]) {
    const file = newFile(t);
    const origin = await startHeldOrigin(t);
    const tape = await openCassette(t, file);
    const fetching = tape.fetch(origin.url);
    const source = await origin.response();
    source.write('all that is needed');
    await (await fetching).body.cancel();
    const closing = Promise.all([tape.close(), once(source, 'close')]);
    if (doesEnd) source.end();
    await closing;
    const [{ response }] = entriesOf(file);
    assert.deepEqual(
      [response.content.text, response._open ?? false, response._failure],
      ['all that is needed', !doesEnd, undefined],
    );
  }
});

test('a cassette works under fake timers', async (t) => {
  const file = newFile(t);
  const { url } = await startOrigin(t, (_request, response) => response.write('endless'));
  const script = `(await import('node:test')).mock.timers.enable();
    const tape = await cassette('${file}'); await tape.fetch('${url}'); await tape.close();`;
  const { status, stderr } = await runScript(script);
  assert.equal(status, 0, stderr);
  assert.equal(entriesOf(file).length, 1);
});

test('a process that ends without close() leaves the recording as it was', async (t) => {
  const file = newFile(t);
  const { url } = await startCounter(t);
  await play(t, file, {}, url);
  const before = fs.readFileSync(file, 'utf8');
  const temporary = tempDir(t);
  const endings = {
    '': 0,
    'throw 1': 1,
    'process.kill(process.pid, "SIGKILL")': 'SIGKILL',
    // As Ctrl-C does, to the group that setsid made.
    'process.kill(-process.pid, "SIGINT")': 'SIGINT',
  };
  for (const [ending, end] of Object.entries(endings)) {
    const script = `const tape = await cassette('${file}', { mode: 'record' });
      await (await tape.fetch('${url}/other')).text(); ${ending}`;
    const child = await runScript(script, { TMPDIR: temporary }, ['/usr/bin/setsid']);
    assert.equal(child.signal ?? child.status, end, child.stderr);
    if (!child.signal) assert.match(child.stderr, /api.har was not saved, because close\(\) was/);
    await waitUntil('the socket to go', () => fs.readdirSync(temporary).length === 0);
    assert.equal(fs.readFileSync(file, 'utf8'), before);
  }
  assert.deepEqual(await play(t, file, { mode: 'record' }, url), ['record', 'answer 6']);
  assert.deepEqual(fs.readdirSync(path.dirname(file)), ['api.har']);
});
