// WebSockets, recorded and replayed through a bridge.
import assert from 'node:assert/strict';
import { on, once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

import WebSocket, { WebSocketServer } from 'ws';

import { defer } from '../../common/node/cleanup.mjs';
import { connectThrough, policyFlags, startProxy, transcribe } from '../../common/node/proxy.mjs';
import { harPath, readLog, writeHar } from '../../common/node/recording.mjs';
import { listen, startBridge, startOrigin, startServer } from '../../common/node/servers.mjs';

const BYTES = Buffer.from([0, 255, 128, 10]);

function startSockets(t, onSocket) {
  const server = http.createServer();
  new WebSocketServer({ server, perMessageDeflate: true }).on('connection', onSocket);
  return listen(t, server);
}

// `use` gets a function that opens a socket. Resolves with its `result`, and how the server ended.
async function through(t, base, flags, use) {
  const server = await startServer(t, flags);
  const bridge = await startBridge(t, base, server.url);
  const result = await use(async (protocols) => {
    const socket = new WebSocket(`${bridge.url}/talk`, protocols);
    defer(t, () => socket.terminate());
    const messages = on(socket, 'message');
    socket.next = async () => messages.next().then(({ value: [data, isBinary] }) => (isBinary ? data : String(data)));
    socket.closed = once(socket, 'close').then(([code, reason]) => [code, String(reason)]);
    await once(socket, 'open');
    return socket;
  });
  await bridge.stop();
  return { result, status: (await server.stop()).status, stderr: server.stderr };
}

const stub = (messages, response) => ({
  request: { method: 'GET', url: 'ws://api.example/talk' },
  response: { status: 101, ...response },
  _webSocketMessages: messages.map(([type, data]) => ({ type, data })),
});

test('text, binary and fragmented messages and a close replay as they were', async (t) => {
  const large = 'é'.repeat(200_000);
  const origin = await startSockets(t, (socket, { headers }) => {
    socket.send(`hello ${headers['sec-websocket-extensions']}`);
    socket.ping();
    socket.on('message', (data, binary) => {
      if (String(data) === 'bye') return socket.close(4001, 'as asked');
      socket.send(data.subarray(0, 1), { binary, fin: false });
      return socket.send(data.subarray(1), { binary });
    });
  });
  const talk = async (open) => {
    const socket = await open(['chat']);
    const heard = [socket.protocol, await socket.next()];
    socket.send('in ', { fin: false });
    socket.ping('between');
    socket.send('parts');
    heard.push(String(await once(socket, 'pong')), await socket.next());
    for (const message of [BYTES, large, '']) {
      socket.send(message);
      heard.push(await socket.next());
    }
    socket.send('bye');
    return [...heard, await socket.closed];
  };
  const expected = ['chat', 'hello undefined', 'between', 'in parts', BYTES, large, '', [4001, 'as asked']];
  const files = [harPath(t), harPath(t)];
  for (const file of files) assert.deepEqual((await through(t, origin.url, ['--record', file, '--record-stable'], talk)).result, expected);
  assert.equal(fs.readFileSync(files[0], 'utf8'), fs.readFileSync(files[1], 'utf8'));
  const [{ request, _webSocketMessages: messages }] = (await readLog(files[0])).entries;
  assert.equal(request.url, `ws://127.0.0.1:${origin.port}/talk`);
  assert.deepEqual(messages.slice(1, 4), [
    { type: 'send', time: 0, opcode: 1, data: 'in parts' },
    { type: 'receive', time: 0, opcode: 1, data: 'in parts' },
    { type: 'send', time: 0, opcode: 2, data: BYTES.toString('base64') },
  ]);
  await origin.stop();
  const { result, status } = await through(t, origin.url, ['--replay', files[0], '--fail-on-unused'], talk);
  assert.deepEqual([result, status], [expected, 0]);
});

test('an answer waits for its question, which matches as a body does', async (t) => {
  const file = writeHar(t, [stub([['send', '{"a":1,"time":1}'], ['receive', 'answer']])]);
  const { status } = await through(t, 'http://api.example', ['--replay', file, '--match-ignore', '/time'], async (open) => {
    const socket = await open();
    let isAnswered = false;
    socket.on('message', () => (isAnswered = true)).ping();
    await once(socket, 'pong');
    assert.ok(!isAnswered);
    socket.send('{"time": 2, "a": 1}');
    assert.equal(await socket.next(), 'answer');
    socket.close(1000, 'done');
    assert.deepEqual(await socket.closed, [1000, 'done']);
  });
  assert.equal(status, 0);
});

for (const [message, why] of [
  ['{"city":"Oslo"}', /\/city is "Oslo" instead of "Rome"/],
  [BYTES, /binary instead of text/],
]) {
  test(`another message is a miss that closes the socket: ${why.source}`, async (t) => {
    const file = writeHar(t, [stub([['send', '{"city":"Rome"}'], ['receive', 'warm']])]);
    const { result, status, stderr } = await through(t, 'http://api.example', ['--replay', file], async (open) => {
      const socket = await open();
      socket.send(message);
      return socket.closed;
    });
    assert.deepEqual([result[0], status], [1008, 1]);
    assert.match(result[1], why);
    assert.match(stderr, why);
  });
}

test('messages that the client leaves unsent count as unused', async (t) => {
  const file = writeHar(t, [stub([['receive', 'hello'], ['send', 'a']])]);
  const { status, stderr } = await through(t, 'http://api.example', ['--replay', file, '--fail-on-unused'], async (open) => (await open()).next());
  assert.equal(status, 1);
  assert.match(stderr, /unused messages of entry 1/);
});

test('sockets to one URL are told apart by their first message, and an origin can hang up', async (t) => {
  const file = writeHar(t, ['a', 'b'].map((name) => stub([['send', name], ['receive', `for ${name}`]], { _open: false })));
  const { status } = await through(t, 'http://api.example', ['--replay', file, '--fail-on-unused'], async (open) => {
    for (const name of ['b', 'a']) {
      const socket = await open();
      socket.send(name);
      assert.deepEqual([await socket.next(), await socket.closed], [`for ${name}`, [1006, '']]);
    }
  });
  assert.equal(status, 0);
});

test('credentials are hidden in messages and subprotocols, and replay needs none', async (t) => {
  const [sent, issued, offered] = ['Zq8xV2mLr5Tn9KbW3cYd7HsF', 'Pj4gN6uEa1Rk8XoM5vBt2QwZ', 'sk-proj-Hn3Lw7Cx9Vb2Mk5Jd8Fg4Ts6Ry1Pq0Za'];
  const origin = await startSockets(t, (socket) => {
    socket.once('message', () => socket.send(JSON.stringify({ access_token: issued, seen: sent })));
    socket.on('message', (data) => String(data).startsWith('use') && socket.send('welcome'));
  });
  const talk = (key, protocol) => async (open) => {
    const socket = await open(['realtime', `openai-insecure-api-key.${protocol}`]);
    socket.send(JSON.stringify({ api_key: key }));
    socket.send(`use ${JSON.parse(await socket.next()).access_token}`);
    return socket.next();
  };
  const file = harPath(t);
  await through(t, origin.url, ['--record', file], talk(sent, offered));
  assert.doesNotMatch(fs.readFileSync(file, 'utf8'), new RegExp([sent, issued, offered].join('|')));
  const { result, status } = await through(t, origin.url, ['--replay', file], talk('other', 'unused'));
  assert.deepEqual([result, status], ['welcome', 0]);
});

test('a tunnel is said not to replay when it is recorded', async (t) => {
  const origin = await startOrigin(t, (_request, response) => response.end('through'));
  const host = `127.0.0.1:${origin.port}`;
  const proxy = await startProxy(t, [...policyFlags(t, `[[allow]]\nhosts = ["${host}"]\ntunnel = true`), '--record', harPath(t)]);
  const socket = await connectThrough(t, proxy, host);
  socket.end('GET / HTTP/1.0\r\n\r\n');
  await transcribe(socket).ended;
  await proxy.stop();
  assert.match(proxy.stderr, /tunnel.*replay/);
});

test('the messages in a recording of format 3 replay whole', async (t) => {
  const file = fileURLToPath(new URL('../../fixtures/har/version-3-websocket.har', import.meta.url));
  const { result, status } = await through(t, 'http://127.0.0.1:38421', ['--replay', file, '--fail-on-unused'], async (open) => {
    const socket = await open(['chat']);
    socket.send('{"password":"other"}');
    return [socket.protocol, await socket.next(), await socket.next(), await socket.closed];
  });
  assert.deepEqual([result, status], [['chat', 'é', BYTES, [4001, 'done']], 0]);
});
