// What a recording hides and what it leaves, and `scan`.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import zlib from 'node:zlib';

import { run } from '../../common/node/process.mjs';
import { harPath, readLog, startTape, withTape, writeHar } from '../../common/node/recording.mjs';
import { serverBinary, sourceDir, startOrigin } from '../../common/node/servers.mjs';

const RANDOM = ['q7Zk2mVx9TfB4nLw8RcY3hJd', 'P0o9I8u7Y6t5R4e3W2q1L0k9', 'Z1x2C3v4B5n6M7a8S9d0F1g2'];
const scan = (...words) => run([serverBinary, 'scan', ...words]);
const startJsonOrigin = (t, answer) => startOrigin(t, (request, response) => response.end(JSON.stringify(answer(request))));

function assertLacks(file, ...values) {
  for (const value of values) assert.ok(!fs.readFileSync(file, 'utf8').includes(value), value);
}

test('a variable is hidden in a path, a word is not, and one line names what was', async (t) => {
  const { url } = await startJsonOrigin(t, (request) => ({ asked: request.url, engine: 'postgres' }));
  const file = harPath(t);
  const tape = await startTape(t, ['--record', file], { env: { CHAT_TOKEN: RANDOM[0], POSTGRES_PASSWORD: 'postgres' } });
  await tape.ask(`${url}/hook/${RANDOM[0]}/postgres`, { headers: { 'x-rapidapi-key': RANDOM[1] } });
  assert.equal(await tape.finish(), 0);
  assertLacks(file, ...RANDOM);
  assert.match(tape.server.stderr, /hidden in .*tape\.har: \$CHAT_TOKEN, x-rapidapi-key\n/);
  const { text } = await withTape(t, ['--replay', file], (ask) => ask(`${url}/hook/other/postgres`));
  assert.match(text, /^{"asked":"\/hook\/REDACT7\w{17}\/postgres","engine":"postgres"}$/);
});

for (const coding of ['identity', 'gzip']) {
  test(`a key that a model spells out is hidden, and replay goes on with its stand-in: ${coding}`, async (t) => {
    const { url } = await startOrigin(t, (request, response) => {
      if (request.url !== '/chat') return response.end('welcome');
      const events = `{"token":"${RANDOM[0]}"}`.match(/.{1,4}/g).map((content) => `data: ${JSON.stringify({ choices: [{ index: 0, delta: { content } }] })}\n\n`);
      response.writeHead(200, { 'content-type': 'text/event-stream', 'content-encoding': coding });
      return response.end(coding === 'gzip' ? zlib.gzipSync(events.join('')) : events.join(''));
    });
    const file = harPath(t);
    async function useToken(ask) {
      const { body, text } = await ask(`${url}/chat`, { headers: { 'accept-encoding': 'gzip' } });
      const events = text.startsWith('data:') ? text : String(zlib.gunzipSync(body));
      const { token } = JSON.parse(events.match(/{.*}/g).map((event) => JSON.parse(event).choices[0].delta.content).join(''));
      assert.equal((await ask(`${url}/use/${token}`)).text, 'welcome');
      return token;
    }
    assert.equal(await withTape(t, ['--record', file], useToken), RANDOM[0]);
    assertLacks(file, RANDOM[0]);
    assert.match(await withTape(t, ['--replay', file, '--fail-on-unused'], useToken), /^REDACT7\w{17}$/);
    assert.equal((await scan(file)).status, 0);
  });
}

for (const flags of [[], ['--record-stable'], ['--record-overwrite']]) {
  test(`a value is hidden in the entries before the one that shows what it is ${flags}`, async (t) => {
    const { url } = await startJsonOrigin(t, (request) => ({ data: request.url === '/first' ? RANDOM[0] : 'welcome' }));
    const file = harPath(t);
    async function logIn(ask) {
      const { data } = JSON.parse((await ask(`${url}/first`)).text);
      await ask(`${url}/between/${data}`);
      return (await ask(`${url}/second`, { headers: { authorization: `Bearer ${data}` } })).text;
    }
    await withTape(t, ['--record', file, ...flags], logIn);
    assertLacks(file, RANDOM[0]);
    assert.equal((await readLog(file)).entries.length, 3);
    assert.equal(await withTape(t, ['--replay', file, '--fail-on-unused', ...flags], logIn), '{"data":"welcome"}');
  });
}

test('page tokens lead to their own pages, are the same in the next recording, and never go live', async (t) => {
  const tokens = RANDOM.slice(0, 2);
  const asked = [];
  const { url } = await startJsonOrigin(t, (request) => {
    asked.push(request.url);
    const page = tokens.indexOf(request.url.split('=')[1]);
    return page < 0 ? tokens.map((nextToken) => ({ nextToken })) : page;
  });
  const file = harPath(t);
  const readPages = (order) => async (ask) => {
    const list = JSON.parse((await ask(url)).text);
    const pages = [];
    for (const index of order) pages.push((await ask(`${url}/?nextToken=${list[index].nextToken}`)).text);
    return pages;
  };
  const record = ['--record', file, '--record-stable', '--record-overwrite'];
  await withTape(t, record, readPages([0, 1]));
  assertLacks(file, ...tokens);
  const first = fs.readFileSync(file, 'utf8');
  tokens.splice(0, 2, RANDOM[2], RANDOM[0]);
  await withTape(t, record, readPages([1, 0]));
  assert.equal(fs.readFileSync(file, 'utf8'), first);
  assert.deepEqual(await withTape(t, ['--replay', file], readPages([1, 0])), ['1', '0']);

  asked.length = 0;
  const { ask } = await startTape(t, ['--replay', file, '--record', file]);
  const [{ nextToken }] = JSON.parse((await ask(url)).text);
  for (const [target, more] of [[`/new/${nextToken}`], ['/new', { body: `a=${nextToken}` }], ['/new', { headers: { 'x-any': nextToken } }]]) {
    assert.match((await ask(url + target, more)).error.message, /record the whole run again/);
  }
  assert.deepEqual(asked, []);
});

for (const flags of [[], ['--record-stable']]) {
  test(`ids that look like keys are hidden, and still get their own answers ${flags}`, async (t) => {
    const { url } = await startJsonOrigin(t, (request) => RANDOM.findIndex((id) => request.url.includes(id)));
    const file = harPath(t);
    const lookUp = (order) => async (ask) => {
      const found = [];
      for (const index of order) {
        for (const start of ['/kv?key=', '/users/']) found.push((await ask(url + start + RANDOM[index])).text);
      }
      return found.join('');
    };
    await withTape(t, ['--record', file, ...flags], lookUp([0, 1, 2, 0]));
    assertLacks(file, ...RANDOM);
    assert.equal(await withTape(t, ['--replay', file], lookUp([2, 0, 0, 1])), '22000011');
  });
}

test('a miss does not print the request’s own token', async (t) => {
  const file = writeHar(t, [{ request: { method: 'GET', url: 'http://a.example/a?x=1' }, response: { status: 200 } }]);
  const { ask } = await startTape(t, ['--replay', file]);
  for (const start of ['/a?x=', '/']) {
    const { error } = await ask(`http://a.example${start}${RANDOM[0]}`, { headers: { authorization: `Bearer ${RANDOM[0]}` } });
    assert.match(error.message, /__REDACTED__/);
    assert.ok(!error.message.includes(RANDOM[0]));
  }
});

test('--keep and --redact-pattern change what is hidden, and what `scan` finds', async (t) => {
  const { url } = await startJsonOrigin(t, () => ({ token: RANDOM[0], note: 'PIN-48151623' }));
  const file = harPath(t);
  const flags = ['--keep', 'token', '--redact-pattern', 'PIN-(\\d+)'];
  await withTape(t, ['--record', file, ...flags], (ask) => ask(url));
  const { text } = await withTape(t, ['--replay', file, ...flags], (ask) => ask(url));
  assert.match(text, new RegExp(`^{"token":"${RANDOM[0]}","note":"PIN-7272727\\d"}$`));
  assert.equal((await scan(...flags, file)).status, 0);
  const { status, stdout } = await scan(file);
  assert.deepEqual([status, stdout], [1, `${file}: entry 1: token\n`]);
  const refused = await run([serverBinary, '--record', file, '--redact-pattern', '(']);
  assert.match(refused.stderr, /--redact-pattern.*not a regular expression/);
});

test('`scan` reads other tools’ files to the end, and tells a bad file from a find', async (t) => {
  const entry = (request, response = {}, more = {}) => ({
    request: { method: 'GET', url: 'https://a.example/', ...request },
    response: { status: 200, ...response },
    ...more,
  });
  const packed = zlib.gzipSync(`{"password":"${RANDOM[0]}"}`).toString('base64');
  for (const [held, expected] of [
    [entry({ headers: [{ name: 'Authorization', value: 'Bearer abc' }] }), /entry 2: authorization/],
    [entry({ url: `https://ann:${RANDOM[0]}@a.example/` }), /password|authorization/],
    [entry({}, { headers: [{ name: 'Content-Encoding', value: 'gzip' }], content: { text: packed, encoding: 'base64' } }), /entry 2: password/],
    [entry({}, {}, { _webSocketMessages: [{ data: `{"token":"${RANDOM[0]}"}` }] }), /outside what replay reads: token/],
  ]) {
    const { status, stdout } = await scan(writeHar(t, [entry({})]), writeHar(t, [entry({}), held], { exported: true }));
    assert.equal(status, 1, expected);
    assert.match(stdout, expected);
    assert.ok(!stdout.includes(RANDOM[0]));
  }
  assert.equal((await scan(path.join(sourceDir, 'README.md'))).status, 2);
  assert.equal((await scan(...['recording-2.har', 'recording-2-stable.har'].map((name) => path.join(sourceDir, 'tests/released', name)))).status, 0);
});
