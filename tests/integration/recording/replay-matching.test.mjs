// Which entry a request gets, and the flags and stubs that test harnesses use.
import assert from 'node:assert/strict';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import zlib from 'node:zlib';

import { run } from '../../common/node/process.mjs';
import { harPath, readLog, startTape, withTape, writeHar } from '../../common/node/recording.mjs';
import { serverBinary, startOrigin } from '../../common/node/servers.mjs';

const stub = (url, response, more = {}) => ({ request: { method: 'GET', url }, response, ...more });
const FORM = { 'content-type': 'application/x-www-form-urlencoded' };

// An origin whose answers are numbered from 1.
function startCounter(t) {
  let count = 0;
  return startOrigin(t, async (request, response) => {
    await buffer(request);
    response.writeHead(request.headers.range ? 206 : 200).end(String(++count));
  });
}

test('ranges and repeated parameters get their own bytes in any order', async (t) => {
  const { url } = await startCounter(t);
  const file = harPath(t);
  const requests = [
    [url],
    [url, { headers: { range: 'bytes=0-9' } }],
    [url, { headers: { range: 'bytes=10-19' } }],
    [`${url}/?p=1&p=2`],
    [`${url}/?p=2&p=1`],
  ];
  const askAll = (list) => async (ask) => {
    const texts = [];
    for (const request of list) texts.push((await ask(...request)).text);
    return texts.join();
  };
  assert.equal(await withTape(t, ['--record', file], askAll(requests)), '1,2,3,4,5');
  assert.equal(await withTape(t, ['--replay', file], askAll([...requests].reverse())), '5,4,3,2,1');
  const { ask } = await startTape(t, ['--replay', file]);
  assert.equal((await ask(url)).text, '1');
  assert.equal(
    (await ask(url, { headers: { range: 'bytes=5-6' } })).error.data.kind,
    'replay_miss',
  );
});

test('a Location in Latin-1 replays', async (t) => {
  const origin = await startOrigin(t, (request, response) => {
    if (request.url === '/old') response.writeHead(302, { location: '/caf\xe9' });
    response.end(request.url);
  });
  const file = harPath(t);
  await withTape(t, ['--record', file], (ask) => ask(origin.url));
  assert.equal((await readLog(file))._formatVersion, 2);
  const follow = async (ask) => (await ask(`${origin.url}/old`)).text;
  assert.equal(await withTape(t, ['--record', file], follow), '/caf%E9');
  assert.equal((await readLog(file))._formatVersion, 2);
  assert.equal(await withTape(t, ['--replay', file], follow), '/caf%E9');
});

test('a compressed request matches by its content', async (t) => {
  const { url } = await startCounter(t);
  const file = harPath(t);
  const post = (json, level) => async (ask) =>
    (
      await ask(url, {
        body: zlib.gzipSync(json, { level }),
        headers: { 'content-encoding': 'gzip' },
      })
    ).text;
  await withTape(t, ['--record', file], post('{"a":1,"b":2}', 9));
  assert.equal(await withTape(t, ['--replay', file], post('{"b":2,"a":1}', 0)), '1');
});

test('--match-ignore takes form fields and * in a pointer', async (t) => {
  const { url } = await startCounter(t);
  const file = harPath(t);
  const chat = (id, text) =>
    JSON.stringify({
      messages: [
        { id, text },
        { id: id + 1, text },
      ],
    });
  const converse = (id) => async (ask) => [
    (await ask(url, { body: chat(id, 'hi') })).text,
    (await ask(url, { body: `a=1&nonce=${id}`, headers: FORM })).text,
  ];
  await withTape(t, ['--record', file], converse(1));
  const flags = [
    '--replay',
    file,
    '--match-ignore',
    '/messages/*/id',
    '--match-ignore',
    'form:nonce',
  ];
  assert.deepEqual(await withTape(t, flags, converse(7)), ['1', '2']);
  const { ask } = await startTape(t, flags);
  assert.match((await ask(url, { body: chat(1, 'bye') })).error.message, /\/messages\/0\/text/);
});

test('each turn of a redacted chat, and a large request, find their own answers', async (t) => {
  const { url } = await startCounter(t);
  const file = harPath(t);
  const turn = (count, pin, text = 'hi') =>
    JSON.stringify({ messages: Array.from({ length: count }, () => ({ text, pin })) });
  const counts = [1, 2, 3, 4, 5, 6, 7, 5000];
  await withTape(t, ['--record', file, '--redact', 'pin'], async (ask) => {
    for (const count of counts) await ask(url, { body: turn(count, 'real') });
  });
  const { ask, finish } = await startTape(t, ['--replay', file]);
  for (const count of [3, 5000]) {
    const { error } = await ask(url, { body: turn(count, 'dummy', 'bye') });
    assert.match(error.message, /\/messages\/0\/text is "bye" instead of "hi"/);
  }
  const replies = await Promise.all(
    counts.map((count) => ask(url, { body: turn(count, 'dummy') })),
  );
  assert.equal(replies.map(({ text }) => text).join(), '1,2,3,4,5,6,7,8');
  assert.notEqual(await finish(), 0);
});

test('stubs put faults into live traffic', async (t) => {
  const { url } = await startCounter(t);
  const file = writeHar(t, [
    stub(`${url}/flaky`, { status: 503 }),
    stub('http://127.0.0.1:*/down/*', { _failure: 'connect' }, { _glob: true, _repeat: true }),
  ]);
  await withTape(
    t,
    ['--replay', file, '--replay-miss', 'fetch', '--fail-on-unused'],
    async (ask) => {
      assert.equal((await ask(`${url}/flaky`)).status, 503);
      assert.equal((await ask(`${url}/flaky`)).text, '1');
      for (const path of ['/down/a', '/down/b/c?d=1']) {
        assert.equal((await ask(url + path)).error.data.kind, 'connect');
      }
      assert.equal((await ask(`${url}/download`)).text, '2');
    },
  );
});

test('--fail-on-unused fails a run that left an entry', async (t) => {
  const file = writeHar(t, [stub('https://a.test/', { status: 200 })]);
  const { finish, server } = await startTape(t, ['--replay', file, '--fail-on-unused']);
  assert.notEqual(await finish(), 0);
  assert.match(server.stderr, /unused entry 1 of/);
});

test('streams that merely ran side by side do not wait for each other', async (t) => {
  const open = [];
  const { url } = await startOrigin(t, (_request, response) => {
    if (open.push(response) < 2) return;
    for (const one of open)
      one.writeHead(200, { 'content-type': 'text/event-stream' }).end('data: 1\n\n');
  });
  const file = harPath(t);
  await withTape(t, ['--record', file], (ask) =>
    Promise.all(['a', 'b'].map((body) => ask(url, { body }))),
  );
  await withTape(t, ['--replay', file], async (ask) => {
    for (const body of ['a', 'b']) assert.equal((await ask(url, { body })).text, 'data: 1\n\n');
  });
});

test('flags that cannot work together stop start-up', async (t) => {
  const file = writeHar(t, []);
  for (const [args, cause] of [
    [['--record-stable'], /need --record/],
    [['--fail-on-unused'], /need --replay/],
    [
      ['--replay', file, '--record', file, '--replay-miss', 'fetch'],
      /cannot stand beside --record/,
    ],
    [['--replay', file, '--record', file, '--record-overwrite'], /would lose the entries/],
  ]) {
    const { status, stderr } = await run([serverBinary, ...args]);
    assert.notEqual(status, 0);
    assert.match(stderr, cause);
  }
});
