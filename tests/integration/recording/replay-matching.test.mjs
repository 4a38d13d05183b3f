// Which entry a request gets, and the flags and stubs that test harnesses use.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import zlib from 'node:zlib';

import { connectForCalls } from '../../common/node/calls.mjs';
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
  assert.equal((await readLog(file))._formatVersion, 3);
  const follow = async (ask) => (await ask(`${origin.url}/old`)).text;
  assert.equal(await withTape(t, ['--record', file], follow), '/caf%E9');
  assert.equal((await readLog(file))._formatVersion, 3);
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
    [['--fail-on-unused'], /need --record or --replay/],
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

test('requests that differ only in a header get their own answers in any order', async (t) => {
  const { url } = await startCounter(t);
  const file = harPath(t);
  const list = [{ 'x-amz-target': 'Get' }, { 'x-amz-target': 'Delete' }, { accept: 'text/csv' }, { accept: 'text/html' }];
  const askAll = (requests) => async (ask) => {
    const texts = [];
    for (const headers of requests) texts.push((await ask(url, { body: '{}', headers })).text);
    return texts.join();
  };
  assert.equal(await withTape(t, ['--record', file], askAll(list)), '1,2,3,4');
  assert.equal(await withTape(t, ['--replay', file], askAll([...list].reverse())), '4,3,2,1');
});

test('--match-mask leaves a part of a path and of a prompt out', async (t) => {
  const { url } = await startCounter(t);
  const file = harPath(t);
  const flags = ['--match-mask', '\\d{4}-\\d\\d-\\d\\d', '--match-mask', '/jobs/([-0-9a-f]{36})'];
  const askOn = (day, city) => (ask) =>
    ask(`${url}/jobs/${randomUUID()}`, { body: JSON.stringify({ prompt: `Today is ${day}. Is it warm in ${city}?` }) });
  await withTape(t, ['--record', file, ...flags], askOn('2025-01-02', 'Rome'));
  const { ask } = await startTape(t, ['--replay', file, ...flags]);
  assert.match((await askOn('2026-03-04', 'Oslo')(ask)).error.message, /Oslo.* instead of .*Rome/);
  assert.equal((await askOn('2026-03-04', 'Rome')(ask)).text, '1');
});

for (const flags of [[], ['--record-stable']]) {
  test(`a stream waits for the answer to its question, and not for other POSTs ${flags}`, async (t) => {
    let stream;
    const { url } = await startOrigin(t, (request, response) => {
      if (request.url !== '/run') return response.end();
      stream = response.writeHead(200, { 'content-type': 'text/event-stream' });
      return stream.write('data: {"step":"one","model":"m-2024"}\n\n');
    });
    const file = harPath(t);
    const reply = { body: '{"approval":"ask_81x2","allow":true}' };
    async function openStream(server) {
      const client = await connectForCalls(t, server.url);
      const call = client.start({ method: 'POST', url: `${url}/run`, streamRequest: false });
      return [call, (word) => call.until(word, () => call.body.includes(word))];
    }
    await withTape(t, ['--record', file, ...flags], async (ask, { server }) => {
      const [call, hear] = await openStream(server);
      await hear('one');
      await ask(`${url}/metrics`, { body: '{"model":"m-2024"}' });
      stream.write('data: {"step":"another","model":"m-2024"}\n\ndata: {"approval":"ask_81x2"}\n\n');
      await hear('approval');
      await ask(`${url}/approvals`, reply);
      stream.end('data: {"step":"two"}\n\n');
      await call.ended();
    });
    await withTape(t, ['--replay', file], async (ask, { server }) => {
      const [call, hear] = await openStream(server);
      await hear('approval');
      await ask(`${url}/metrics`, { body: '{"model":"m-2024"}' });
      assert.ok(!call.body.includes('two'));
      await ask(`${url}/approvals`, reply);
      await hear('two');
    });
  });
}

test('in a stable recording, a word that changes is a line that changes', async (t) => {
  const prose = (word) => Array.from({ length: 300 }, (_, i) => `Rule ${i} is about "${i === 150 ? word : 'tea'}" and é.`);
  const events = (word) => prose(word).map((delta) => `data: ${JSON.stringify({ delta })}\r\n\r\n`).join('');
  const { url } = await startOrigin(t, async (request, response) => {
    const word = (await buffer(request)).includes('coffee') ? 'coffee' : 'tea';
    response.writeHead(200, { 'content-type': 'text/event-stream' }).end(events(word));
  });
  const chat = (word) => (ask) =>
    ask(url, { body: JSON.stringify({ input: prose(word).join(' ') }), headers: { 'user-agent': `agent/${word}`, 'sec-websocket-key': word } });
  const files = { tea: harPath(t), coffee: harPath(t) };
  for (const [word, file] of Object.entries(files)) {
    await withTape(t, ['--record', file, '--record-stable'], chat(word));
    await readLog(file);
    assert.equal((await withTape(t, ['--replay', file], chat(word))).text, events(word));
  }
  const { stdout } = await run(['diff', ...Object.values(files)]);
  assert.ok(stdout.match(/^>/gm).length <= 4 && stdout.length < 2000, stdout);
});

test('a recording of format 3 replays whole', async (t) => {
  const file = fileURLToPath(new URL('../../fixtures/har/version-3.har', import.meta.url));
  const site = 'http://127.0.0.1:38420';
  await withTape(t, ['--replay', file, '--fail-on-unused'], async (ask) => {
    const { token } = JSON.parse((await ask(`${site}/login`, { body: 'password=other', headers: FORM })).text);
    const { text } = await ask(`${site}/chat/${token}`, { body: JSON.stringify({ words: Array(30).fill('word') }) });
    assert.equal(text, Array.from({ length: 12 }, (_, index) => `data: {"index":${index},"text":"é"}\n\n`).join(''));
  });
});
