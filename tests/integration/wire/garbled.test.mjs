// An origin that breaks the rules of HTTP/2 and keeps its connection open.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import tls from 'node:tls';

import { connectForCalls } from '../../common/node/calls.mjs';
import { makeCertificate } from '../../common/node/certificate.mjs';
import { HTTP2 } from '../../common/node/protocols.mjs';
import { listen, startServer } from '../../common/node/servers.mjs';

const [DATA, HEADERS, SETTINGS] = [0, 1, 4];
const [END_STREAM, END_HEADERS] = [1, 4];
const PREFACE_SIZE = 24;
const { skip } = HTTP2;

function frame(type, flags, id, payload = '') {
  const head = Buffer.from([0, 0, 0, type, flags, 0, 0, 0, id]);
  head.writeUIntBE(payload.length, 0, 3);
  return Buffer.concat([head, Buffer.from(payload, 'latin1')]);
}

const literal = (text) => String.fromCharCode(text.length) + text;
const head = (id, fields) =>
  frame(HEADERS, END_HEADERS, id, Object.entries(fields).map((pair) => `\0${pair.map(literal).join('')}`).join(''));
const whole = (id, fields) => Buffer.concat([head(id, { ':status': '200', ...fields }), frame(DATA, END_STREAM, id, 'h2')]);

// The first request gets a good answer, and `answer(socket, id)` has all later ones over HTTP/2.
async function startScene(t, answer) {
  const certificate = await makeCertificate(t);
  let count = 0;
  const origin = tls.createServer({ ...certificate, ALPNProtocols: ['h2', 'http/1.1'] }, (socket) => {
    socket.on('error', () => {});
    if (socket.alpnProtocol !== 'h2') {
      socket.on('data', () => socket.write('HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nh1'));
      return;
    }
    socket.write(frame(SETTINGS, 0, 0));
    let input = Buffer.alloc(0);
    let at = PREFACE_SIZE;
    socket.on('data', (piece) => {
      input = Buffer.concat([input, piece]);
      for (; at + 9 <= input.length; at += 9 + input.readUIntBE(at, 3)) {
        if (input[at + 3] !== HEADERS) continue;
        if (++count === 1) socket.write(whole(input[at + 8]));
        else answer(socket, input[at + 8]);
      }
    });
  });
  const url = `https://127.0.0.1:${(await listen(t, origin)).port}`;
  const server = await startServer(t, ['--http2', '--ca-file', certificate.file]);
  const client = await connectForCalls(t, server.url);
  assert.equal(String((await client.fetch({ method: 'GET', url })).body), 'h2');
  return { url, client, server };
}

for (const [fault, bytes] of Object.entries({
  'a header of HTTP/1': (id) => whole(id, { upgrade: 'h2,h2c' }),
  'a name in upper case': (id) => whole(id, { 'X-A': 'b' }),
  'a bad status': (id) => whole(id, { ':status': '2x0' }),
  'a body before its head': (id) => frame(DATA, END_STREAM, id, 'x'),
})) {
  test(`after ${fault}, a GET goes again over HTTP/1.1`, { skip }, async (t) => {
    const { url, client } = await startScene(t, (socket, id) => socket.write(bytes(id)));
    const { error, body } = await client.fetch({ method: 'GET', url });
    assert.deepEqual([error, String(body)], [undefined, 'h1']);
  });

  test(`after ${fault}, a POST fails, and the next goes over HTTP/1.1`, { skip }, async (t) => {
    const { url, client } = await startScene(t, (socket, id) => socket.write(bytes(id)));
    const { error } = await client.fetch({ method: 'POST', url });
    assert.deepEqual(error.data, { kind: 'protocol', sent: true });
    assert.match(error.message, /broke a rule of HTTP\/2/);
    assert.equal(String((await client.fetch({ method: 'POST', url })).body), 'h1');
  });
}

for (const [fault, bytes] of Object.entries({
  'ends before its length': (id) => frame(DATA, END_STREAM, id),
  'turns to noise': () => Buffer.alloc(40, 255),
})) {
  test(`a body that later ${fault} is truncated`, { skip }, async (t) => {
    let goOn;
    const { url, client } = await startScene(t, (socket, id) => {
      socket.write(Buffer.concat([head(id, { ':status': '200', 'content-length': '10' }), frame(DATA, 0, id, 'part')]));
      goOn = () => socket.write(bytes(id));
    });
    const call = client.start({ method: 'GET', url, streamRequest: false });
    await call.until('the first piece', () => call.body.length > 0);
    goOn();
    assert.deepEqual([(await call.ended()).errorKind, String(call.body)], ['truncated', 'part']);
  });
}

test('another client still gets HTTP/2', { skip }, async (t) => {
  const answers = [{ upgrade: 'h2' }, {}];
  const { url, client, server } = await startScene(t, (socket, id) => socket.write(whole(id, answers.shift())));
  assert.equal(String((await client.fetch({ method: 'GET', url })).body), 'h1');
  assert.equal(String((await (await connectForCalls(t, server.url)).fetch({ method: 'GET', url })).body), 'h2');
});
