// docs/openrpc.json against the OpenRPC meta-schema, the server's source, and real traffic.
// The last test fails if the others have left any part of the file unused, so run them all.
import assert from 'node:assert/strict';
import { EventEmitter, once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import path from 'node:path';
import { test } from 'node:test';

import schemaOfSchemas from '@json-schema-tools/meta-schema';
import metaSchema from '@open-rpc/meta-schema';
import Ajv from 'ajv';
import { WebSocket, WebSocketServer } from 'ws';

import { makeCertificate } from '../../common/node/certificate.mjs';
import { defer, tempDir } from '../../common/node/cleanup.mjs';
import { Transcript, description, unused } from '../../common/node/openrpc.mjs';
import { ALLOW_LOOPBACK, startWithPolicy } from '../../common/node/policy.mjs';
import { run } from '../../common/node/process.mjs';
import { connect } from '../../common/node/rpc.mjs';
import { listen, serverBinary, sourceDir, startOrigin, startServer } from '../../common/node/servers.mjs';
import { withDeadline } from '../../common/node/wait.mjs';

const KINDS = description.components.schemas.ErrorKind.enum;
const REQUESTS = description.methods.filter(({ result }) => result);
const STREAM = { requestId: 'r', streamResponse: true };
const PIPE = { ...STREAM, streamRequest: true };

const readSource = (file) => fs.readFileSync(path.join(sourceDir, file), 'utf8');
const captures = (text, pattern) => [...new Set([...text.matchAll(pattern)].map(([, found]) => found))];

function sourceOf(folder) {
  const texts = fs.readdirSync(path.join(sourceDir, folder), { withFileTypes: true }).map((entry) => {
    const name = path.join(folder, entry.name);
    return entry.isDirectory() ? sourceOf(name) : readSource(name);
  });
  return texts.join('\n');
}

// A WebSocket whose every message, in both directions, is held to the file.
async function open(t, url) {
  const socket = new WebSocket(url);
  const transcript = new Transcript();
  const events = new EventEmitter().setMaxListeners(0);
  const inbox = [];
  let lastId = 0;
  socket.on('message', (data) => {
    const message = JSON.parse(data);
    transcript.fromServer(message);
    inbox.push(message);
    events.emit('message');
  });
  defer(t, () => socket.terminate());
  await withDeadline('a WebSocket handshake', once(socket, 'open'));

  // Takes the first message that `isAwaited` out of the inbox.
  async function take(isAwaited) {
    while (!inbox.some(isAwaited)) await withDeadline(String(isAwaited), once(events, 'message'));
    return inbox.splice(inbox.findIndex(isAwaited), 1)[0];
  }
  function send(message, options) {
    transcript.fromClient(message, options);
    socket.send(JSON.stringify(message));
  }
  function ask(method, params, options) {
    const id = ++lastId;
    send({ id, method, params }, options);
    return Object.assign(take((message) => message.id === id), { id });
  }
  return {
    socket,
    take,
    send,
    ask,
    notify: (method, params) => send({ method, params }),
    get: (target, more) => ask('http/request', { method: 'GET', url: target, ...more }),
    delta: async (isAwaited) => (await take(({ params }) => params?.seq && isAwaited(params))).params,
  };
}

async function openSession(t, url) {
  const client = await open(t, url);
  const { result } = await client.ask('initialize', { clientName: 'test' });
  client.notify('initialized');
  return { ...client, session: result };
}

async function startSession(t, flags) {
  return openSession(t, (await startServer(t, flags)).url);
}

test('the file is an OpenRPC document', () => {
  // Both name a meta-schema that is draft 7 under another address, with and without a final slash.
  const load = (schema) => {
    const text = JSON.stringify({ ...schema, $schema: undefined });
    return JSON.parse(text.replace(/(meta\.json-schema\.tools)\/?/g, '$1/schema'));
  };
  const ajv = new Ajv({ strict: false, validateFormats: false, schemas: [load(schemaOfSchemas.jsonSchema)] });
  const validate = ajv.compile(load(metaSchema.openrpcDocument));
  assert.ok(validate(description), ajv.errorsText(validate.errors));
  assert.ok(!validate({ ...description, methods: [{ name: 'lacks params' }] }));
});

test('the file has every method that the server answers', async (t) => {
  const words = captures(sourceOf('exec_server') + sourceOf('protocol'), /"([\w$][\w$/.-]*)"/g);
  const { caller } = await connect(t, (await startServer(t)).url);
  const replies = await Promise.all(words.map((word) => caller.exchange(word)));
  const answered = words.filter((_, index) => replies[index].error?.code !== -32601);
  assert.deepEqual(answered.sort(), REQUESTS.map(({ name }) => name).sort());
});

test('the file has every param, error code and kind of the source', () => {
  const source = sourceOf('protocol') + sourceOf('exec_server/session');
  const read = captures(source, /\b(?:fields|header)\.(?:find|text|required_text|number|boolean)\("(\w+)"/g);
  const params = REQUESTS.flatMap((method) => method.params.map(({ name }) => name));
  const inHeaders = Object.keys(description.components.schemas.RequestHeader.properties);
  assert.deepEqual(new Set(read), new Set([...params, ...inHeaders]));

  const codes = Object.values(description.components.errors).map(({ code }) => String(code));
  assert.deepEqual(captures(source, /constexpr int k\w+ = (-32\d+);/g).sort(), codes.sort());
  assert.deepEqual(captures(source.match(/kErrorKindNames = \{(.*?)\}/s)[1], /"(\w+)"/g), KINDS);
});

test('docs/protocol.md names every method, param, error code and kind', () => {
  const page = readSource('docs/protocol.md');
  const names = description.methods.flatMap(({ name, params }) => [name, ...params.map((param) => param.name)]);
  const codes = Object.values(description.components.errors).map(({ code }) => code);
  const isNamed = (name) => page.includes(`\`${name}\``) || page.includes(`"${name}"`);
  assert.deepEqual([...names, ...KINDS].filter((name) => !isNamed(name)), []);
  assert.deepEqual(codes.filter((code) => !page.includes(`| ${code} |`)), []);
});

test('a server message with anything that the file lacks fails the check', () => {
  const transcript = new Transcript();
  transcript.fromClient({ id: 1, method: 'http/request', params: {} }, { isValid: false });
  const result = { status: 200, statusText: '', url: '', bodyBase64: '', headers: [] };
  const error = { code: -32603, message: '' };
  for (const [message, complaint] of [
    [{ id: 1, result: { ...result, extra: 1 } }, /"additionalProperty":"extra"/],
    [{ id: 1, result: { ...result, headers: [{ name: '', value: '', extra: 1 }] } }, /"additionalProperty":"extra"/],
    [{ id: 1, result: { ...result, url: undefined } }, /"missingProperty":"url"/],
    [{ id: 1, result, extra: 1 }, /extra/],
    [{ id: 1, error: { ...error, data: { kind: 'extra', sent: true } } }, /allowed values/],
    [{ id: 1, error: { ...error, code: -32004 } }, /no error -32004/],
    [{ method: 'http/request/uploadCredit', params: { requestId: '', bytes: 1, extra: 1 } }, /"extra"/],
    [{ method: 'http/request/credit', params: { requestId: '', bytes: 1 } }, /no notification/],
  ]) {
    assert.throws(() => transcript.fromServer(message), complaint);
  }
});

test('the handshake, and what comes too early or is not known', async (t) => {
  const server = await startServer(t);
  const early = await open(t, server.url);
  const url = server.httpUrl;
  for (const [method, params] of Object.entries({
    'environment/info': {},
    'environment/status': {},
    'http/ports': {},
    'http/route': { url },
    'http/request': { method: 'GET', url },
    'http/request/cancel': { requestId: 'r' },
    initialize: { clientName: 'test', resumeSessionId: 'unknown' },
  })) {
    assert.equal((await early.ask(method, params)).error.code, -32600, method);
  }

  const client = await openSession(t, server.url);
  const resume = { clientName: 'test', resumeSessionId: client.session.sessionId };
  assert.equal((await early.ask('initialize', resume)).error.code, -32010);
  assert.deepEqual((await client.ask('environment/info')).result, client.session.environmentInfo);
  assert.deepEqual((await client.ask('environment/status')).result, { status: 'ready' });
  assert.equal((await client.ask('fs/getMetadata')).error.code, -32004);
  assert.equal((await client.ask('process/start', {}, { isValid: false })).error.code, -32601);
});

test('standard JSON-RPC, at /acp and /rpc', async (t) => {
  const server = await startServer(t);
  const initialize = { jsonrpc: '2.0', id: 'first', method: 'initialize', params: { clientName: 'test' } };
  const client = await open(t, `${server.url}/acp`);
  client.send(initialize);
  assert.ok((await client.take(({ id }) => id === 'first')).result.connectionId);
  client.socket.send('not JSON');
  assert.equal((await client.take(({ id }) => id === null)).error.code, -32700);

  const transcript = new Transcript();
  transcript.fromClient(initialize);
  const post = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(initialize) };
  const reply = await (await fetch(`${server.httpUrl}/rpc`, post)).json();
  transcript.fromServer(reply);
  assert.deepEqual(Object.keys(reply.result.limits), ['maxMessageSize']);
});

test('the server requires the params that the file requires, with the types that it gives', async (t) => {
  const server = await startServer(t);
  const client = await openSession(t, server.url);
  const samples = { clientName: 'test', method: 'GET', url: `${server.httpUrl}/readyz`, requestId: 'r', bytes: 1 };
  for (const { name: method, params } of REQUESTS) {
    const required = params.filter((param) => param.required).map(({ name }) => name);
    const least = Object.fromEntries(required.map((name) => [name, samples[name]]));
    assert.notEqual((await client.ask(method, least)).error?.code, -32602, method);

    const lacking = required.map((name) => ({ ...least, [name]: undefined }));
    // An id of the wrong type is merely one that no call has.
    const typed = method === '$/cancel_request' ? [] : params;
    for (const bad of [...lacking, ...typed.map(({ name }) => ({ ...least, [name]: {} }))]) {
      const { error } = await client.ask(method, bad, { isValid: false });
      assert.equal(error?.code, -32602, `${method} ${JSON.stringify(bad)}`);
    }
  }
});

test('a buffered call with every option, under a policy', async (t) => {
  const origin = await startOrigin(t, (request, response) => {
    response.writeHead(200, 'Très bien', { echo: request.headers.word, signed: 'authorization' in request.headers });
    request.pipe(response);
  });
  const policy = `${ALLOW_LOOPBACK}[[allow]]\nhosts = "localhost:3000"
    [[secret]]\nenv = "TOKEN"\nhosts = "127.0.0.1:*"\non_request = true`;
  const { server } = await startWithPolicy(t, policy, { env: { TOKEN: 'a-secret-token' } });
  const client = await openSession(t, server.url);
  assert.deepEqual(client.session.environmentInfo.capabilities, { httpHeaderEnvVars: true });

  const secret = { name: 'authorization', value: 'Bearer ', valueEnvVar: 'TOKEN' };
  for (const redirectPolicy of ['follow', 'stop']) {
    const { result } = await client.get(origin.url, {
      method: 'POST',
      headers: [{ name: 'word', value: 'é', latin1: true }, secret],
      bodyBase64: btoa('body'),
      redirectPolicy,
      decompress: false,
      pathAsIs: true,
      headerNamesAsIs: redirectPolicy === 'stop',
      timeoutMs: 60_000,
      idleTimeoutMs: 60_000,
      connectTimeoutMs: 60_000,
    });
    assert.equal(atob(result.bodyBase64), 'body');
    assert.equal(result.statusTextLatin1, true);
    assert.deepEqual(result.headers.slice(0, 2), [
      { name: 'echo', value: 'é', latin1: true },
      { name: 'signed', value: 'true' },
    ]);
  }
  const unknown = await client.get(origin.url, { headers: [{ ...secret, valueEnvVar: 'OTHER' }] });
  assert.equal(unknown.error.code, -32602);
  assert.equal((await client.get('https://other.example/')).error.data.allowFlag, '--allow other.example');
  const { result } = await client.ask('http/ports');
  assert.deepEqual(result, { ports: [3000], loopbackPorts: [80, 443, 3000], anyLoopbackPort: true });
});

test('a refused MCP call is a result with status 200', async (t) => {
  const origin = await startOrigin(t, () => assert.fail('the call reached the origin'));
  const { server } = await startWithPolicy(t, `${ALLOW_LOOPBACK}mcp_tools = "search"`);
  const client = await openSession(t, server.url);
  const call = { jsonrpc: '2.0', id: 7, method: 'tools/call', params: { name: 'delete' } };
  const { result } = await client.get(origin.url, { method: 'POST', bodyBase64: btoa(JSON.stringify(call)) });
  assert.equal(result.status, 200);
  assert.ok(result.headers.some(({ name, value }) => name === 'exec-server-error-kind' && value === 'denied'));
  assert.equal(JSON.parse(atob(result.bodyBase64)).error.code, -32602);
});

test('a window, and each way to cancel', async (t) => {
  const origin = await startOrigin(t, (request, response) => request.url === '/' && response.write('abc'));
  const client = await startSession(t);
  const piece = (text) => client.delta(({ deltaBase64 }) => atob(deltaBase64) === text);
  for (const send of [client.ask, client.notify]) {
    await client.get(origin.url, { ...STREAM, windowBytes: 1 });
    await piece('a');
    await send('http/request/credit', { requestId: 'r', bytes: 1 });
    await piece('b');
    await send('http/request/cancel', { requestId: 'r' });
    assert.equal((await client.delta(({ done }) => done)).errorKind, 'cancelled');

    const reply = client.get(`${origin.url}/silent`);
    await send('$/cancel_request', { requestId: reply.id });
    assert.equal((await reply).error.code, -32800);
  }
});

test('a timeout names the param that ran out, and a TLS failure the certificate', async (t) => {
  const origin = await startOrigin(t, (_, response) => response.write('a'));
  const client = await startSession(t);
  assert.equal((await client.get(origin.url, { timeoutMs: 0 })).error.data.cause, 'timeoutMs');
  const silent = await listen(t, net.createServer());
  const { error } = await client.get(`https://127.0.0.1:${silent.port}`, { connectTimeoutMs: 50 });
  assert.equal(error.data.cause, 'connectTimeoutMs');
  const stranger = await listen(t, https.createServer(await makeCertificate(t)));
  assert.equal((await client.get(`https://127.0.0.1:${stranger.port}`)).error.data.cause, 'certificate');
  await client.get(origin.url, { ...STREAM, idleTimeoutMs: 1000 });
  assert.equal((await client.delta(({ done }) => done)).errorCause, 'idleTimeoutMs');
});

test('an upload', async (t) => {
  const origin = await startOrigin(t, (request, response) => request.resume().on('end', () => response.end()));
  const client = await startSession(t);
  const contentLength = client.session.limits.uploadWindowBytes;
  const reply = client.get(origin.url, { method: 'PUT', requestId: 'r', streamRequest: true, contentLength });
  client.notify('http/request/uploadDelta', { requestId: 'r', seq: 1, deltaBase64: btoa('x'.repeat(contentLength)) });
  await client.take(({ method }) => method === 'http/request/uploadCredit');
  await client.ask('http/request/uploadDelta', { requestId: 'r', seq: 2, done: true });
  assert.equal((await reply).result.status, 200);
});

test('a tunnel and a WebSocket', async (t) => {
  const silent = await listen(t, net.createServer({ allowHalfOpen: true }, (socket) => socket.end()));
  const { server } = await startWithPolicy(t, `${ALLOW_LOOPBACK}tunnel = true`);
  const client = await openSession(t, server.url);
  const url = `https://127.0.0.1:${silent.port}`;
  assert.deepEqual((await client.ask('http/route', { url })).result, { tunnel: true });
  assert.equal((await client.get(url, { ...PIPE, method: 'CONNECT', tunnel: true })).result.status, 200);
  await client.delta(({ eof }) => eof);
  client.notify('http/request/uploadDelta', { requestId: 'r', seq: 1, done: true });
  assert.equal((await client.delta(({ done }) => done)).error, null);

  const headers = [
    { name: 'sec-websocket-version', value: '13' },
    { name: 'sec-websocket-key', value: btoa('sixteen letters.') },
  ];
  assert.equal((await client.get(server.httpUrl, { ...PIPE, upgrade: 'websocket', headers })).result.status, 101);
});

test('each kind of failure, as a reply and as a terminal frame', async (t) => {
  const entries = KINDS.flatMap((kind) =>
    [0, 200].map((status) => ({
      request: { method: 'GET', url: `http://stub.example/${kind}` },
      response: { status, _failure: kind },
    })),
  );
  const file = path.join(tempDir(t), 'failures.har');
  fs.writeFileSync(file, JSON.stringify({ log: { entries } }));
  const client = await startSession(t, ['--replay', file]);
  for (const kind of KINDS) {
    assert.equal((await client.get(`http://stub.example/${kind}`)).error.data.kind, kind);
    await client.get(`http://stub.example/${kind}`, STREAM);
    assert.equal((await client.delta(({ done }) => done)).errorKind, kind);
  }
});

test('a refusal by --rate-limit', async (t) => {
  const origin = await startOrigin(t, (_request, response) => response.end());
  const client = await startSession(t, ['--rate-limit', '1/s']);
  const replies = await Promise.all(Array.from({ length: 100 }, () => client.get(origin.url)));
  assert.ok(replies.find(({ error }) => error).error.data.retryAfterMs > 0);
});

test('the traffic of `exec-server fetch`', async (t) => {
  const server = await startServer(t);
  const origin = await startOrigin(t, (request, response) => request.pipe(response));
  const transcript = new Transcript();
  const sent = new Set();
  const relay = http.createServer();
  const upstream = new WebSocket(server.url);
  defer(t, () => upstream.terminate());
  await withDeadline('a WebSocket handshake', once(upstream, 'open'));
  new WebSocketServer({ server: relay }).on('connection', (socket) => {
    socket.on('message', (data) => {
      const message = JSON.parse(data);
      transcript.fromClient(message);
      sent.add(message.method);
      upstream.send(String(data));
    });
    upstream.on('message', (data) => {
      transcript.fromServer(JSON.parse(data));
      socket.send(String(data));
    });
  });
  const { port } = await listen(t, relay);

  const input = 'x'.repeat(3 << 20);
  const command = [serverBinary, 'fetch', '--server', `ws://127.0.0.1:${port}`, '-m', '60', '-T', '-', origin.url];
  const { stdout, stderr } = await run(command, { input });
  assert.ok(stdout === input, stderr);
  assert.ok(sent.has('http/request/uploadDelta') && sent.has('http/request/credit'), [...sent].join());
});

test('the traffic above has used all of the file', () => {
  assert.deepEqual([...unused], []);
});
