// What other tools save replays as the right bytes, or as a miss that says why.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { test } from 'node:test';
import zlib from 'node:zlib';

import { run } from '../../common/node/process.mjs';
import { harPath, pairs, startTape, withTape, writeHar } from '../../common/node/recording.mjs';
import { serverBinary } from '../../common/node/servers.mjs';

const SITE = 'https://site.test';
const PNG = Buffer.from('89504e470d0a1a0a0000000d49484452ffd8c0', 'hex');
const TEXT = '{"greeting":"héllo"}';
const GZIP = zlib.gzipSync(TEXT);

const entry = (path, { headers, ...response }, request = {}) => ({
  request: { method: 'GET', url: SITE + path, ...request },
  response: { status: 200, headers: pairs(headers), ...response },
});
const exported = (t, entries) => ['--replay', writeHar(t, entries, { exported: true })];
const chunks = (bytes, encoding) =>
  JSON.stringify([bytes.subarray(0, 7), bytes.subarray(7)].map((part) => part.toString(encoding)));

test('a body that was left out, cut or damaged is a miss', async (t) => {
  const cases = [
    [{ content: { size: 900, text: '' } }, /did not save it/],
    [{ content: { size: 0 }, headers: { 'content-length': '900' } }, /did not save it/],
    [{ content: { size: -1 }, bodySize: -1 }, /did not save it/],
    [{ status: 201, content: { size: 9 }, headers: { location: '/a' } }, /did not save it/],
    [{ content: { size: 2e6, text: 'é' + 'a'.repeat(2 ** 20 - 1) } }, /cut at 1MiB/],
    [{ content: { size: 2e6, text: '漢'.repeat(2 ** 20) } }, /cut at 1MiB/],
    [{ content: { size: 900, text: 'short' } }, /5 bytes, but its content.size says 900/],
    [{ content: { text: 'short' }, headers: { 'content-length': '90' } }, /Content-Length says 90/],
    [{ content: { mimeType: 'image/png', text: PNG.toString() } }, /lost some of its bytes/],
    [{ content: { text: GZIP.toString() }, headers: { 'content-encoding': 'gzip' } }, /lost some/],
    [
      { content: { size: 5000, mimeType: 'text/plain; charset=iso-8859-1', text: 'café cut' } },
      /says 5000/,
    ],
    [{ content: { mimeType: 'application/octet-stream', text: 'a\ufffd' } }, /lost some/],
    [
      {
        content: { encoding: 'base64', text: GZIP.subarray(0, 20).toString('base64') },
        headers: { 'content-encoding': 'gzip' },
      },
      /still compressed/,
    ],
    [{ status: 304, content: { size: 900 } }, /did not save it/],
  ];
  const entries = cases.map(([response], i) => entry(`/${i}`, response));
  const { ask } = await startTape(t, exported(t, entries));
  for (const [i, [, cause]] of cases.entries()) {
    const { error } = await ask(`${SITE}/${i}`);
    assert.equal(error?.data.kind, 'replay_miss', `case ${i}`);
    assert.match(error.message, cause);
  }
});

test('a body gives the same bytes however it was saved', async (t) => {
  const gzip = { 'content-encoding': 'gzip' };
  const image = { 'content-type': 'image/png' };
  const cases = [
    ['', { content: { size: 0 }, headers: { 'content-length': '0' } }],
    ['', { content: { size: 0, text: '' } }],
    ['', { content: { size: 0 }, headers: { ...gzip, 'content-length': '20' } }],
    [TEXT, { content: { size: TEXT.length, text: TEXT } }],
    [TEXT, { content: { size: 24, text: TEXT } }],
    [TEXT, { content: { size: 21, text: TEXT }, headers: { ...gzip, 'content-length': '41' } }],
    [TEXT, { content: { encoding: 'base64', text: GZIP.toString('base64') }, headers: gzip }],
    [TEXT, { content: { text: GZIP.toString('base64') }, headers: gzip }],
    [TEXT, { content: { text: GZIP.toString('latin1') }, headers: gzip }],
    [TEXT, { content: { encoding: 'base64', text: chunks(GZIP, 'base64') }, headers: gzip }],
    [TEXT, { content: { _isBinary: true, text: chunks(GZIP, 'hex') }, headers: gzip }],
    [TEXT, { content: { text: chunks(GZIP, 'hex') }, headers: gzip }],
    [PNG, { content: { text: PNG.toString('base64') }, headers: image }],
    [PNG, { content: { size: PNG.length, text: PNG.toString('base64') } }],
    [PNG, { content: { text: PNG.toString('latin1') }, headers: image }],
    [PNG, { content: { _isBinary: true, text: PNG.toString('hex') } }],
    ['["abcd","ef01"]', { content: { text: '["abcd","ef01"]' }, headers: gzip }],
    ['word', { content: { size: 4, text: 'word' } }],
    [
      GZIP,
      {
        content: { encoding: 'base64', text: GZIP.toString('base64') },
        headers: { ...gzip, 'content-length': '64' },
      },
    ],
  ];
  const entries = cases.map(([, response], i) => entry(`/${i}`, response));
  await withTape(t, exported(t, entries), async (ask) => {
    for (const [i, [bytes]] of cases.entries()) {
      const { body, error } = await ask(`${SITE}/${i}`);
      assert.deepEqual(body, Buffer.from(bytes), `case ${i}: ${error?.message}`);
    }
  });
});

test('a word that a person wrote for a binary body stays that word', async (t) => {
  const texts = ['fake', 'pdfbytes', PNG.toString('base64')];
  const entries = texts.map((text) => entry('/', { content: { mimeType: 'image/png', text } }));
  await withTape(t, ['--replay', writeHar(t, entries)], async (ask) => {
    for (const bytes of ['fake', 'pdfbytes', PNG])
      assert.deepEqual((await ask(SITE)).body, Buffer.from(bytes));
  });
});

test('a 304 goes only to a request that has a copy', async (t) => {
  const headers = { 'if-none-match': '"1"' };
  const { ask } = await startTape(t, [
    ...exported(t, [
      entry('/cached', {
        status: 304,
        statusText: 'Not Modified',
        content: { size: 4, text: 'kept' },
      }),
      entry('/bare', { status: 304 }, { headers: pairs(headers) }),
    ]),
    '--replay-repeat',
  ]);
  const fresh = await ask(`${SITE}/cached`);
  assert.deepEqual([fresh.status, fresh.text], [200, 'kept']);
  for (const path of ['/cached', '/bare']) {
    const { status, text } = await ask(SITE + path, { headers });
    assert.deepEqual([status, text], [304, '']);
  }
  assert.match((await ask(`${SITE}/bare`)).error.message, /is a 304 with no body/);
});

test('header values may be numbers and lists, and repeats that count from 0 keep their order', async (t) => {
  const headers = { 'x-count': 3, 'set-cookie': ['a=1', 'b=2'] };
  const entries = [
    { _order: 0, ...entry('/other', { headers }, { headers: pairs(headers) }) },
    { _order: 0, ...entry('/', { status: 202 }) },
    { _order: 1, ...entry('/', { status: 200 }) },
  ];
  await withTape(t, exported(t, entries), async (ask) => {
    assert.deepEqual(
      (await ask(`${SITE}/other`)).headers.map(({ value }) => value),
      ['3', 'a=1', 'b=2'],
    );
    assert.deepEqual([(await ask(SITE)).status, (await ask(SITE)).status], [202, 200]);
  });
});

test('an odd entry is skipped in an export, and refused in a file of stubs', async (t) => {
  const odd = [entry('/a', { headers: { a: 'b\x02' } }), entry('/b', { status: 'error' })];
  const { ask, server } = await startTape(t, exported(t, [...odd, entry('/c', {})]));
  assert.equal((await ask(`${SITE}/c`)).status, 200);
  assert.match((await ask(`${SITE}/a`)).error.message, /could not be read, such as entry 1/);
  await server.waitForStderr('skipping entry 2: response.status must be a number');
  for (const one of odd) {
    const { status, stderr } = await run([serverBinary, '--replay', writeHar(t, [one])]);
    assert.notEqual(status, 0);
    assert.match(stderr, /entry 1: response\./);
  }
});

test("a browser's upload matches without the bytes of its file", async (t) => {
  const form = (boundary, note, bytes) =>
    `--${boundary}\r\nContent-Disposition: form-data; name="note"\r\n\r\n${note}\r\n` +
    `--${boundary}\r\nContent-Disposition: form-data; name="file"; filename="a;b.txt"\r\n` +
    `Content-Type: text/plain\r\n\r\n${bytes}\r\n--${boundary}--\r\n`;
  const type = (boundary) => `multipart/form-data; boundary=${boundary}`;
  const params = [
    { name: 'note', value: 'listed' },
    { name: 'file', fileName: 'a;b.txt' },
  ];
  const entries = [{ text: form('web', 'saved', '') }, { params }].map((data) =>
    entry('/', {}, { method: 'POST', postData: { mimeType: type('web'), ...data } }),
  );
  const { ask } = await startTape(t, exported(t, entries));
  const upload = (note) =>
    ask(SITE, { body: form('x', note, 'bytes'), headers: { 'content-type': type('x') } });
  assert.match((await upload('other')).error.message, /form field `note` differs/);
  assert.deepEqual([(await upload('listed')).status, (await upload('saved')).status], [200, 200]);
});

test('a fence or a comment is named with its line', async (t) => {
  const har = '{"log": {"entries": []}}';
  for (const [text, cause] of [
    ['```json\n' + har + '\n```', /line 1 is a Markdown fence/],
    ['\n// saved on Monday\n' + har, /line 2 is a comment/],
    ['Here it is:\n' + har, /line 1 does not start with \{/],
  ]) {
    const file = harPath(t);
    fs.writeFileSync(file, text);
    assert.match((await run([serverBinary, '--replay', file])).stderr, cause);
  }
});
