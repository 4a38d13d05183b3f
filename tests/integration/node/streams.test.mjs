// The package's fetch: streams in both directions, back-pressure and aborting.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import v8 from 'node:v8';
import vm from 'node:vm';

import { failure, fetchThrough, SERVERS } from '../../common/node/node-package.mjs';
import { startHeldOrigin, startOrigin, startReference, startServer } from '../../common/node/servers.mjs';
import { gate, waitUntil, withDeadline } from '../../common/node/wait.mjs';

v8.setFlagsFromString('--expose-gc');
const collectGarbage = vm.runInNewContext('gc');

const MIB = 1 << 20;
const hangUp = (response) => withDeadline('a hang-up', once(response, 'close'));
const readText = async (reader) => Buffer.from((await reader.read()).value).toString();
const post = (body) => ({ method: 'POST', body, duplex: 'half' });

// MiB after MiB, each filled with its own number, made only when it is asked for.
function countedSource(mebibytes) {
  const source = { mebibytes, made: 0, hash: createHash('sha1'), cancelled: gate() };
  source.stream = new ReadableStream({
    pull(controller) {
      if (source.made === source.mebibytes) return controller.close();
      const chunk = Buffer.alloc(MIB, source.made++);
      source.hash.update(chunk);
      controller.enqueue(chunk);
    },
    cancel: source.cancelled.open,
  });
  return source;
}

// That nothing more is taken is no event, so this looks until the count stands still.
async function untilStalled(source) {
  await waitUntil('the first bytes', () => source.made > 2);
  for (let before; before !== source.made; await sleep(300)) before = source.made;
}

async function hashOf(chunks) {
  const hash = createHash('sha1');
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
}

// A fetch whose response has begun with `first`, and the origin's side of it.
async function openStream(t, fetch, makeArguments = (url) => [url]) {
  const origin = await startHeldOrigin(t);
  const fetching = fetch(...makeArguments(origin.url));
  const source = await origin.response();
  source.write('first');
  const reader = (await fetching).body.getReader();
  assert.equal(await readText(reader), 'first');
  return { source, reader };
}

for (const [serverName, start] of Object.entries(SERVERS)) {
  test(`through ${serverName}`, async (t) => {
    const fetch = fetchThrough(t, (await start(t)).url);
    const plain = await startOrigin(t, (_request, response) => response.end('plain'));
    const assertStillWorks = async () =>
      assert.equal(await (await fetch(plain.url)).text(), 'plain');

    await t.test('pieces arrive one by one, and a cut comes after them', async (t) => {
      const { source, reader } = await openStream(t, fetch);
      source.write('second', () => source.destroy());
      await assertStillWorks();
      assert.equal(await readText(reader), 'second');
      await assert.rejects(reader.read(), failure('truncated', true));
    });

    await t.test('a reader can bring its own buffer', async () => {
      const reader = (await fetch(plain.url)).body.getReader({ mode: 'byob' });
      const read = async () => Buffer.from((await reader.read(new Uint8Array(3))).value).toString();
      assert.deepEqual([await read(), await read(), await read()], ['pla', 'in', '']);
    });

    await t.test('a slow reader slows its origin, and no other request', async (t) => {
      const source = countedSource(Infinity);
      const origin = await startOrigin(t, (_request, response) => {
        Readable.fromWeb(source.stream).pipe(response);
      });
      const reader = (await fetch(origin.url)).body.getReader();
      await withDeadline('the origin to stall', untilStalled(source));
      // The reference itself holds over 100 MiB.
      assert.ok(source.made < (start === startServer ? 64 : 256), `${source.made} MiB`);
      await assertStillWorks();
      for (let offset = 0; offset < 8 * MIB;) {
        const { value } = await reader.read();
        assert.equal(value[0], Math.floor(offset / MIB));
        offset += value.length;
      }
      await reader.cancel();
    });

    await t.test('a request that hangs holds up no other, and aborting ends it', async (t) => {
      const origin = await startHeldOrigin(t);
      const controller = new AbortController();
      const fetching = fetch(origin.url, { signal: controller.signal });
      const closing = hangUp(await origin.response());
      await assertStillWorks();
      controller.abort();
      await assert.rejects(fetching, { name: 'AbortError' });
      await closing;
    });

    await t.test('aborting fails a body with the reason, and spares its neighbour', async (t) => {
      const controller = new AbortController();
      const { signal } = controller;
      const aborted = await openStream(t, fetch, (url) => [new Request(url, { signal })]);
      const neighbour = await openStream(t, fetch);
      collectGarbage();
      const [reading, closing] = [aborted.reader.read(), hangUp(aborted.source)];
      controller.abort('enough');
      await assert.rejects(withDeadline('the abort', reading), (reason) => reason === 'enough');
      await closing;
      neighbour.source.end('last');
      assert.equal(await readText(neighbour.reader), 'last');
    });

    await t.test('aborting fails a body that is not being read', async (t) => {
      const controller = new AbortController();
      const { reader } = await openStream(t, fetch, (url) => [url, { signal: controller.signal }]);
      collectGarbage();
      controller.abort();
      await assert.rejects(withDeadline('the abort', reader.closed), { name: 'AbortError' });
    });

    await t.test('cancelling a body hangs up on the origin', async (t) => {
      const { source, reader } = await openStream(t, fetch);
      await Promise.all([hangUp(source), reader.cancel()]);
    });

    await t.test('a body that nobody can read any more is cancelled', async (t) => {
      const origin = await startHeldOrigin(t);
      const status = fetch(origin.url).then((response) => response.status);
      const source = await origin.response();
      source.write('never read');
      assert.equal(await status, 200);
      await waitUntil('a hang-up', () => collectGarbage() || source.destroyed);
    });

    await t.test("a redirect's endless body is not waited for", async (t) => {
      const origin = await startHeldOrigin(t);
      const fetching = fetch(origin.url);
      const source = await origin.response();
      const closing = hangUp(source);
      source.writeHead(302, { location: plain.url }).write('and so on');
      assert.equal(await (await fetching).text(), 'plain');
      await closing;
    });

    await t.test('many at once each get their own answer', async (t) => {
      const echo = await startOrigin(t, (request, response) => request.pipe(response));
      const bodies = Array.from({ length: 50 }, (_, i) => `body ${i}`);
      const answers = bodies.map(async (body) => (await fetch(echo.url, post(body))).text());
      assert.deepEqual(await Promise.all(answers), bodies);
    });

    await t.test('aborting cancels an upload that is waiting for its source', async () => {
      const [pulled, cancelled] = [gate(), gate()];
      const source = { pull: () => pulled.open(), cancel: cancelled.open };
      const body = new ReadableStream(source, { highWaterMark: 0 });
      const controller = new AbortController();
      const fetching = fetch(plain.url, { ...post(body), signal: controller.signal });
      await pulled.opened;
      controller.abort('enough');
      await assert.rejects(fetching, (reason) => reason === 'enough');
      assert.equal(await withDeadline('the cancel', cancelled.opened), 'enough');
    });
  });
}

test('a signal that has aborted sends nothing, and a late one still fails the body', async (t) => {
  const fetch = fetchThrough(t, (await startServer(t)).url);
  const paths = [];
  const { url } = await startOrigin(t, (request, response) =>
    response.end(`${paths.push(request.url)}`),
  );
  await assert.rejects(fetch(`${url}/no`, { signal: AbortSignal.abort() }), { name: 'AbortError' });
  const controller = new AbortController();
  const response = await fetch(`${url}/yes`, { signal: controller.signal });
  await (await fetch(`${url}/later`)).text();
  controller.abort();
  await assert.rejects(response.text(), { name: 'AbortError' });
  assert.deepEqual(paths, ['/yes', '/later']);
});

test('twenty redirects whose bodies are still open cause no warning', async (t) => {
  const fetch = fetchThrough(t, (await startServer(t)).url);
  let hops = 0;
  const { url } = await startOrigin(t, (_request, response) => {
    if (hops++ < 20) response.writeHead(302, { location: '/' }).write('and so on');
    else response.end('there');
  });
  const warn = t.mock.method(process, 'emitWarning');
  assert.equal(await (await fetch(url)).text(), 'there');
  assert.equal(warn.mock.callCount(), 0);
});

test('a slow origin slows an upload, which may be larger than a message', async (t) => {
  const fetch = fetchThrough(t, (await startServer(t, ['--max-message-size', '128KiB'])).url);
  const origin = await startHeldOrigin(t);
  const source = countedSource(64);
  const fetching = fetch(origin.url, post(source.stream));
  const response = await origin.response();
  await untilStalled(source);
  assert.ok(source.made < 40, `${source.made} MiB`);
  source.mebibytes = source.made + 1;
  response.end(await hashOf(response.req));
  assert.equal(await (await fetching).text(), source.hash.digest('hex'));
});

test('a response can be read while its request is still being written', async (t) => {
  const fetch = fetchThrough(t, (await startServer(t)).url);
  const echo = await startOrigin(t, (request, response) => request.pipe(response));
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  const fetching = fetch(echo.url, post(readable));
  await writer.write(Buffer.from('one'));
  const reader = (await fetching).body.getReader();
  assert.equal(await readText(reader), 'one');
  await writer.write('two');
  assert.equal(await readText(reader), 'two');
  await writer.close();
  assert.ok((await reader.read()).done);
});

test('an early answer arrives, and cancels the rest of the upload', async (t) => {
  const fetch = fetchThrough(t, (await startServer(t)).url);
  const origin = await startOrigin(t, (_request, response) => response.writeHead(413).end('no'));
  const source = countedSource(Infinity);
  const response = await fetch(origin.url, post(source.stream));
  assert.deepEqual([response.status, await response.text()], [413, 'no']);
  await withDeadline('the cancel', source.cancelled.opened);
});

test('an upload whose source fails never looks whole to the origin', async (t) => {
  const fetch = fetchThrough(t, (await startServer(t)).url);
  const origin = await startHeldOrigin(t);
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  const fetching = fetch(origin.url, post(readable));
  await writer.write(Buffer.from('half'));
  const { req: request } = await origin.response();
  await Promise.all([
    assert.rejects(text(request), { code: 'ECONNRESET' }),
    assert.rejects(fetching, failure('request_body', true, /disk on fire/)),
    writer.abort(new Error('disk on fire')),
  ]);
});

test('the reference takes an upload of several frames, and no endless one', async (t) => {
  const fetch = fetchThrough(t, (await startReference(t)).url);
  const origin = await startOrigin(t, async (request, response) => {
    response.end(await hashOf(request));
  });
  const endless = countedSource(Infinity);
  await assert.rejects(fetch(origin.url, post(endless.stream)), failure('too_large', false));
  const source = countedSource(20);
  const response = await fetch(origin.url, post(source.stream));
  assert.equal(await response.text(), source.hash.digest('hex'));
});
