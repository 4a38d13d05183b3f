// What a rule for MCP tools does with bodies and responses that no SDK would write.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';

import { connectForCalls } from '../../common/node/calls.mjs';
import { reload, startWithPolicy } from '../../common/node/policy.mjs';
import { startHeldOrigin, startOrigin } from '../../common/node/servers.mjs';
import { waitUntil } from '../../common/node/wait.mjs';

const RULES = `
allow.hosts = "127.0.0.1:*"
deny = { name = "no-bad", hosts = "127.0.0.1", mcp_tools = "bad*" }`;

const call = (name, id = 1) =>
  JSON.stringify({ jsonrpc: '2.0', id, method: 'tools/call', params: { name } });
const LIST = '{"jsonrpc":"2.0","id":1,"method":"tools/list"}';
const ODD_VALUES = ['"cut \\ud83d"', '"\\ude00 cut"', '1e999', '-1.5E+999', '1234567890'.repeat(3)];
const post = (body, headers = {}) => ({
  method: 'POST',
  bodyBase64: Buffer.from(body).toString('base64'),
  headers: Object.entries(headers).map(([name, value]) => ({ name, value })),
});

async function startCountingScene(t) {
  const origin = await startOrigin(t, (request, response) => {
    origin.count += 1;
    request.resume().on('end', () => response.end('reached'));
  });
  origin.count = 0;
  return { origin, ...(await startWithPolicy(t, RULES)) };
}

test('a request that could be read in two ways never reaches the origin', async (t) => {
  const { origin, fetch } = await startCountingScene(t);
  const withParams = (params) => `{"id":1,"method":"tools/call","params":${params}}`;
  for (const [body, cause, headers] of [
    [call('bad'), /rule `no-bad`/, { 'content-type': 'text/plain' }],
    [call('BAD_one'), /rule `no-bad`/],
    [String.raw`{"id":1,"\u006dethod":"Tools\/call","params":{"name":"b\u0061d"}}`, /`no-bad`$/],
    [withParams('{"name":"ok","name":"bad"}'), /the key `name` is repeated/],
    [gzipSync(call('bad')), /Content-Encoding/, { 'content-encoding': 'gzip' }],
    ['', /mcp-method disagrees/, { 'mcp-method': 'tools/call' }],
    [call('ok') + ' '.repeat(16 << 20), /limit of 16MiB/],
  ]) {
    const { error, body: answer } = await fetch(origin.url, post(body, headers));
    if (error) assert.equal(error.data.kind, 'denied');
    assert.match((error ?? JSON.parse(answer).error).message, cause);
  }
  assert.equal(origin.count, 0);
});

test('what can be read in one way goes through', async (t) => {
  const { origin, fetch } = await startCountingScene(t);
  for (const params of [
    post(call('ok'), { 'content-type': 'application/json; charset=UTF-8', 'mcp-name': 'ok' }),
    post(`[${call('a')},${call('b', 2)}]`),
    post('grant_type=refresh_token&refresh_token=a%2Fb&resource=http://h/mcp'),
    { method: 'DELETE' },
  ]) {
    assert.equal(`${(await fetch(origin.url, params)).body}`, 'reached');
  }
});

test('half a surrogate pair or a huge number matters only where it decides the call', async (t) => {
  const origin = await startOrigin(t, (request, response) => request.pipe(response));
  const { fetch } = await startWithPolicy(t, RULES);
  const answerTo = async (body) => `${(await fetch(origin.url, post(body))).body}`;
  const withValue = (name, value) =>
    String.raw`{"id":"\ud83d","method":"tools/call","params":{"name":"${name}","arguments":{"a":${value}}}}`;
  for (const value of [...ODD_VALUES, String.raw`{"\ud83d":1}`]) {
    assert.equal(await answerTo(withValue('ok', value)), withValue('ok', value));
    assert.match(await answerTo(withValue('bad', value)), /"id":"\\ud83d".*rule `no-bad`"/);
  }
});

test('a body that cannot be judged is answered under its id, if it has one', async (t) => {
  const { origin, fetch } = await startCountingScene(t);
  const idLast = (params, id = 7) => `{"method":"tools/call","params":${params}, "id" : ${id}}`;
  const twice = '{"name":"ok","name":"bad","id":1,"text":"}\\"id\\":2"}';
  for (const [body, ids, headers] of [
    [idLast(twice), 7],
    [call('ok'), 1, { 'content-type': 'application/json; charset=latin1' }],
    [`[${idLast(twice)},{"method":"notifications/x"},${call('ok')}]`, [7, 1]],
  ]) {
    const { status, body: text } = await fetch(origin.url, post(body, headers));
    assert.equal(status, 200, `${body}`);
    const answer = JSON.parse(text);
    assert.deepEqual(Array.isArray(answer) ? answer.map(({ id }) => id) : answer.id, ids);
    assert.equal([answer].flat()[0].error.code, -32600);
  }
  for (const body of [
    `{"method":"x","params":${twice}}`,
    `[${Array(1001).fill(call('ok'))}]`,
  ]) {
    assert.equal((await fetch(origin.url, post(body))).error.data.kind, 'denied');
  }
  assert.equal(origin.count, 0);
});

test('a list with such values keeps its bytes, in JSON and in an event', async (t) => {
  let answer;
  const origin = await startOrigin(t, ({ url }, response) =>
    response.writeHead(200, { 'content-type': url.slice(1) }).end(answer),
  );
  const { fetch } = await startWithPolicy(t, RULES);
  for (const value of ODD_VALUES) {
    const tool = (name) => `{"name":"${name}","description":${value},"inputSchema":{"a":${value}}}`;
    const list = (...names) => `{"id":1,"result":{"tools":[${names.map(tool)}]}}`;
    for (const [type, wrap] of [
      ['application/json', (json) => json],
      ['text/event-stream', (json) => `data: ${json}\n\n`],
    ]) {
      answer = wrap(list('bad', 'ok', 'cut\\ud83d'));
      assert.equal(`${(await fetch(`${origin.url}/${type}`, post(LIST))).body}`, wrap(list('ok')));
    }
  }
});

test('one refused call refuses its batch, and each id is answered as it was written', async (t) => {
  const { origin, fetch, audit } = await startCountingScene(t);
  const huge = call('bad').replace('"id":1', '"id":12345678901234567890');
  const batch = `[${call('ok', 'a"b')},{"method":"notifications/x"},${huge}]`;
  const { status, body } = await fetch(origin.url, { ...post(batch), streamResponse: true });
  assert.equal(status, 200);
  assert.match(`${body}`, /^\[{"jsonrpc":"2.0","id":"a\\"b","error":.*"id":12345678901234567890,/);
  assert.equal(JSON.parse(body).length, 2);
  await audit((line) => line.mcp_tool === 'ok,bad' && line.rule === 'no-bad');
  assert.equal(origin.count, 0);
});

test('a refusal is marked as ours, and an origin cannot forge the mark', async (t) => {
  const origin = await startOrigin(t, (_request, response) =>
    response.writeHead(200, { 'Exec-Server-Error-Kind': ['denied', 'denied'] }).end(),
  );
  const marks = async ({ fetch }, tool) =>
    (await fetch(origin.url, post(call(tool)))).headers
      .filter(({ name }) => /^exec-server-error-kind$/i.test(name))
      .map(({ value }) => value);
  const guarded = await startWithPolicy(t, RULES);
  assert.deepEqual(await marks(guarded, 'bad'), ['denied']);
  assert.deepEqual(await marks(guarded, 'ok'), []);
  for (const rules of ['allow.hosts = "127.0.0.1:*"', `mode = "report"${RULES}`]) {
    assert.deepEqual(await marks(await startWithPolicy(t, rules), 'bad'), []);
  }
});

test('the error kind of a bridge that is the origin is passed on', async (t) => {
  const origin = await startOrigin(t, (_request, response) =>
    response.writeHead(502, { 'exec-server-error-kind': 'connect' }).end(),
  );
  const { fetch } = await startWithPolicy(t, RULES);
  const { headers } = await fetch(origin.url, post(call('ok')));
  assert.equal(headers.find(({ name }) => name === 'exec-server-error-kind').value, 'connect');
});

test('a streamed body is judged whole, by the rules in force when it ends', async (t) => {
  const { origin, server, write } = await startCountingScene(t);
  const client = await connectForCalls(t, server.url);
  const start = () => client.start({ method: 'POST', url: origin.url });
  const answerTo = async (upload, rest) => {
    await upload.upload(Buffer.from(rest));
    await upload.ended();
    return `${upload.body}`;
  };
  const padding = ' '.repeat(3 << 20);
  assert.match(await answerTo(start(), padding + call('bad')), /rule `no-bad`/);
  assert.equal(origin.count, 0);
  assert.equal(await answerTo(start(), padding + call('ok')), 'reached');

  const slow = start();
  slow.delta(' ');
  await client.caller.call('environment/info');
  write('policy.toml', RULES.replace('bad*', 'ok'));
  await reload(server);
  assert.match(await answerTo(slow, call('ok')), /rule `no-bad`/);
  const huge = client.start({ method: 'POST', url: origin.url, contentLength: 17 << 20 });
  assert.match((await huge.reply).error.message, /limit of 16MiB/);
  assert.equal(origin.count, 1);
});

test('an upload that began before there was a rule does not get past it', async (t) => {
  const origin = await startHeldOrigin(t);
  const { server, write } = await startWithPolicy(t, 'allow.hosts = "127.0.0.1:*"');
  const upload = (await connectForCalls(t, server.url)).start({ method: 'POST', url: origin.url });
  upload.delta(' ');
  await origin.response();
  write('policy.toml', RULES);
  await reload(server);
  assert.match((await upload.reply).error.message, /began before the rule/);
});

test('a call is judged again where a redirect leads', async (t) => {
  const target = await startOrigin(t, (_request, response) => response.end('reached'));
  const first = await startOrigin(t, (_request, response) =>
    response.writeHead(307, { location: target.url }).end(),
  );
  const { fetch } = await startWithPolicy(t, RULES.replace('1",', `1:${target.port}",`));
  assert.match(`${(await fetch(first.url, post(call('bad')))).body}`, /rule `no-bad`/);
});

const page = (...names) =>
  `{"id":1, "result":{"cacheScope":"${names.length > 2 ? 'public' : 'private'}","tools":[` +
  names.map((name) => `{"name":"${name}","inputSchema":{"x":{"max":1.50}}}`).join(',') +
  '],"nextCursor":"2"}}';
const WHOLE_PAGE = page('bad1', 'a', 'bad2', 'b', 'bad3');

test('a page of tools loses only the forbidden ones, also compressed or in a batch', async (t) => {
  let answer;
  const origin = await startOrigin(t, (_request, response) => {
    const body = gzipSync(answer);
    response.writeHead(200, { 'content-encoding': 'gzip', 'content-length': body.length }).end(body);
  });
  const { fetch } = await startWithPolicy(t, RULES);
  const list = (body) => fetch(origin.url, { ...post(body), decompress: false });
  answer = WHOLE_PAGE;
  assert.equal(`${(await list(LIST)).body}`, page('a', 'b'));
  answer = `[{"id":2,"result":{}},${WHOLE_PAGE}]`;
  assert.equal(`${(await list(`[${LIST}]`)).body}`, `[{"id":2,"result":{}},${page('a', 'b')}]`);
  const many = Array.from({ length: 20_000 }, (_, i) => `${i % 2 ? 'bad' : 'tool'}${i}`.padEnd(99, '_'));
  answer = page(...many);
  const { body } = await fetch(origin.url, { ...post(LIST), streamResponse: true });
  assert.equal(JSON.parse(body).result.tools.length, 10_000);
  answer = page('x'.repeat(16 << 20));
  assert.equal((await list(LIST)).error.data.kind, 'too_large');
  answer = WHOLE_PAGE.slice(0, -1);
  assert.match((await list(LIST)).error.message, /the list of MCP tools cannot be read/);
});

for (const [request, params, end] of [
  ['its answer', post(LIST), '\n'],
  ['a resumed stream', {}, '\r\n'],
]) {
  test(`a list is filtered in the events of ${request}, and no other event waits`, async (t) => {
    const origin = await startHeldOrigin(t);
    const { fetch, client } = await startWithPolicy(t, RULES);
    let received = '';
    client.socket.on('message', (data) => {
      received += atob(JSON.parse(data).params?.deltaBase64 ?? '');
    });
    const done = fetch(origin.url, { ...params, streamResponse: true });
    const response = await origin.response();
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    const lines = (text) => text.replaceAll('\n', end);
    for (const other of [': alive\n', 'id: 1\ndata: {"method":"x","params":{"tools":[1]}}\n\n']) {
      response.write(lines(other));
      await waitUntil('that event', () => received === lines(other));
      received = '';
    }
    const event = (json) => lines(`id: 2\ndata: ${json.replaceAll(',"in', ',\ndata: "in')}\n\n`);
    for (const byte of event(WHOLE_PAGE)) await new Promise((sent) => response.write(byte, sent));
    await waitUntil('the list', () => received === event(page('a', 'b')));
    response.end();
    assert.equal((await done).streamError, null);
  });
}
