// What --record leaves on disk: nothing lost, no credential, and the same file from the same run.
import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import zlib from 'node:zlib';

import { harPath, readLog, startTape, withTape, writeHar } from '../../common/node/recording.mjs';
import { startOrigin } from '../../common/node/servers.mjs';

const FORM = { 'content-type': 'application/x-www-form-urlencoded' };
const multipart = (boundary, name, value) => ({
  body: `--${boundary}\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${value}\r\n--${boundary}--\r\n`,
  headers: { 'content-type': `multipart/form-data; boundary=${boundary}` },
});

test('bodies that come faster than they are written, and outgrow --max-memory, are all kept', async (t) => {
  const body = (target) => Buffer.alloc(3 << 20, target);
  const { url } = await startOrigin(t, (request, response) => response.end(body(request.url)));
  const file = harPath(t);
  const targets = Array.from({ length: 12 }, (_, i) => `/${i}`);
  const { ask, server, finishSlowly } = await startTape(t, ['--record', file, '--max-memory', '32MiB']);
  await Promise.all(targets.map((id) => ask(url + id, { streamResponse: true, requestId: id })));
  assert.equal(await finishSlowly(), 0, server.stderr);
  const { entries } = JSON.parse(fs.readFileSync(file)).log;
  assert.equal(entries.length, targets.length);
  for (const { request, response } of entries) {
    assert.ok(body(new URL(request.url).pathname).equals(Buffer.from(response.content.text)));
  }
  assert.deepEqual(fs.readdirSync(path.dirname(file)), ['tape.har']);
});

test('--record-overwrite replaces the file only after a run that ended well', async (t) => {
  const { url } = await startOrigin(t, (_request, response) => response.end('ok'));
  const file = harPath(t);
  const flags = ['--record', file, '--record-overwrite'];
  await withTape(t, flags, (ask) => ask(`${url}/old`));
  const old = fs.readFileSync(file, 'utf8');

  const killed = await startTape(t, flags);
  await killed.ask(`${url}/killed`);
  killed.server.process.kill('SIGKILL');
  await killed.server.wait();
  const unused = writeHar(t, [{ request: { method: 'GET', url }, response: { status: 200 } }]);
  const failed = await startTape(t, [...flags, '--replay', unused, '--fail-on-unused']);
  await failed.ask(`${url}/failed`);
  assert.notEqual(await failed.finish(), 0);
  assert.notEqual(await (await startTape(t, flags)).finish(), 0);
  assert.equal(fs.readFileSync(file, 'utf8'), old);

  await withTape(t, flags, (ask) => ask(`${url}/new`));
  assert.deepEqual(
    (await readLog(file)).entries.map(({ request }) => request.url),
    [`${url}/new`],
  );
  assert.deepEqual(fs.readdirSync(path.dirname(file)), ['tape.har']);
});

test('--record-stable writes the same file whatever the times, ids, order and cuts', async (t) => {
  const events = 'data: one\n\ndata: two\r\n\r\ndata: three\n\n';
  let cut;
  let polls;
  const { url } = await startOrigin(t, async (request, response) => {
    await text(request);
    response.setHeader('x-request-id', randomUUID());
    response.setHeader(
      'set-cookie',
      `id=${randomUUID()}; Expires=${new Date(cut * 1e11).toUTCString()}; Path=/`,
    );
    if (request.url !== '/events')
      return response.end(request.url === '/poll' ? `${++polls}` : 'ok');
    response.setHeader('content-type', 'text/event-stream');
    response.write(events.slice(0, cut), () => response.end(events.slice(cut)));
  });
  const file = harPath(t);
  const converse = (paths) => async (ask) => {
    const headers = { 'idempotency-key': randomUUID() };
    await Promise.all(paths.map((one) => ask(url + one, { headers })));
    await ask(url, multipart(randomUUID(), 'note', 'hello'));
    return [(await ask(`${url}/poll`)).text, (await ask(`${url}/poll`)).text];
  };
  const texts = [];
  for (const paths of [
    ['/a', '/events', '/b'],
    ['/b', '/a', '/events'],
  ]) {
    [cut, polls] = [3 + 12 * texts.length, 0];
    await withTape(t, ['--record', file, '--record-overwrite', '--record-stable'], converse(paths));
    texts.push(fs.readFileSync(file, 'utf8'));
  }
  assert.equal(texts[1], texts[0]);
  const log = await readLog(file);
  assert.equal(log._formatVersion, 3);
  const { response } = log.entries.find(({ request }) => request.url.endsWith('/events'));
  assert.deepEqual(response._pieces, [{ size: 11 }, { size: 13 }, { size: 13 }]);
  assert.deepEqual(
    await withTape(t, ['--replay', file, '--fail-on-unused'], converse(['/events', '/b', '/a'])),
    ['1', '2'],
  );

  await withTape(t, ['--replay', file, '--record', file, '--record-stable'], (ask) =>
    ask(`${url}/added`),
  );
  assert.deepEqual((await readLog(file)).entries.slice(0, -1), log.entries);
  const { server } = await startTape(t, ['--replay', file, '--match', 'method']);
  await server.waitForStderr('was sorted for `--match method,url,body`');
});

test('an OAuth login is hidden, and replays', async (t) => {
  const tokens = {
    access_token: 'hush/a7Xk29+Qm4zT',
    refresh_token: 'hush-refresh',
    id_token: 'hush.8dK2p.x0Lq7Zr',
  };
  const { url } = await startOrigin(t, async (request, response) => {
    await text(request);
    if (request.url === '/form')
      return response.writeHead(200, FORM).end('access_token=hush-f4Tq8Wz1&scope=a');
    response.end(
      JSON.stringify(request.url === '/token' ? { ...tokens, expires_in: 60 } : { name: 'Ada' }),
    );
  });
  const login = (word) => async (ask) => {
    const body = `grant_type=authorization_code&client_secret=${word}&code_verifier=${word}-${randomUUID()}`;
    const granted = JSON.parse((await ask(`${url}/token`, { body, headers: FORM })).text);
    await ask(`${url}/token`, {
      body: JSON.stringify({ refresh_token: granted.refresh_token, password: word }),
    });
    await ask(`${url}/form`, multipart('b', 'password', word));
    await ask(`${url}/bucket?X-Amz-Security-Token=${word}`);
    const me = await ask(`${url}/me?t=${encodeURIComponent(granted.access_token)}`);
    return [granted.expires_in, me.text];
  };
  const file = harPath(t);
  const live = await withTape(t, ['--record', file], login('hush'));
  assert.doesNotMatch(fs.readFileSync(file, 'utf8'), /hush/);
  assert.deepEqual(await withTape(t, ['--replay', file], login('dummy')), live);
});

test('a value that was hidden once is hidden wherever it is used later', async (t) => {
  const ticket = `hush/${randomBytes(6).toString('hex')}+"é`;
  const { url } = await startOrigin(t, async (request, response) => {
    await text(request);
    if (request.url === '/login') return response.end(JSON.stringify({ ticket }));
    const link = `https://a.test/?next=${encodeURIComponent(`/?t=${encodeURIComponent(ticket)}`)}`;
    response.setHeader('link', link);
    response.end(
      JSON.stringify({ link, inner: JSON.stringify({ ticket, t: ticket }) }).replaceAll('/', '\\/'),
    );
  });
  const converse = async (ask) => {
    const value = JSON.parse((await ask(`${url}/login`)).text).ticket;
    const encoded = encodeURIComponent(value);
    const replies = [
      await ask(`${url}/files/${encoded}/1?t=${encoded}`, {
        headers: { 'x-trace': `for ${value}` },
      }),
      await ask(url, { body: JSON.stringify({ note: `use ${value}` }) }),
      await ask(url, { body: `t=${encoded}`, headers: FORM }),
      await ask(url, multipart('b', 't', value)),
      await ask(url, {
        body: zlib.gzipSync(JSON.stringify([value])),
        headers: { 'content-encoding': 'gzip' },
      }),
    ];
    return replies.map((reply) => Object.keys(JSON.parse(JSON.parse(reply.text).inner)));
  };
  const file = harPath(t);
  const live = await withTape(t, ['--record', file, '--redact', 'ticket'], converse);
  assert.doesNotMatch(fs.readFileSync(file, 'utf8'), /hush|"base64"/);
  assert.deepEqual(await withTape(t, ['--replay', file], converse), live);
});

test('a stable file hides a token before its first use, and is not added to with asterisks', async (t) => {
  let count = 0;
  const { url } = await startOrigin(t, (_request, response) =>
    response.end(`{"jwt":"hush-0123456789","n":${++count}}`),
  );
  const file = harPath(t);
  const visit = (target) => async (ask) => {
    const { jwt } = JSON.parse((await ask(`${url}/login`)).text);
    return ask(url + target, { headers: { authorization: `Bearer ${jwt}` } });
  };
  await withTape(t, ['--record', file, '--record-stable'], visit('/me'));
  assert.doesNotMatch(fs.readFileSync(file, 'utf8'), /hush/);
  const { ask } = await startTape(t, ['--replay', file, '--record', file]);
  assert.match((await visit('/new')(ask)).error.message, /record the whole run again/);
  assert.equal(count, 2);
});
