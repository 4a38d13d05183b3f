// Two replicas behind the real HAProxy, with the configuration in deploy/.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';
import path from 'node:path';
import { test } from 'node:test';

import { defer } from '../common/node/cleanup.mjs';
import { startCodex } from '../common/node/codex.mjs';
import { isStandingStream, startMcpServer } from '../common/node/mcp-server.mjs';
import { start } from '../common/node/process.mjs';
import { connect } from '../common/node/rpc.mjs';
import { listen, sourceDir, startOrigin, startServer } from '../common/node/servers.mjs';
import { gate, waitUntil, withDeadline } from '../common/node/wait.mjs';

const JSON_TYPE = { 'content-type': 'application/json' };
const count = (text, part) => text.split(part).length - 1;

async function startCluster(t) {
  const startReplica = (url) => startServer(t, ['--adopt-sessions', '--listen', url]);
  const replicas = await Promise.all([0, 1].map(() => startReplica('ws://127.0.0.1:0')));
  const spare = await listen(t, net.createServer());
  await spare.stop();
  const haproxy = start(t, ['haproxy', '-db', '-f', path.join(sourceDir, 'deploy/haproxy.cfg')], {
    env: {
      PATH: `${process.env.PATH}:/usr/sbin`,
      EXEC_SERVER_BIND: new URL(spare.url).host,
      EXEC_SERVER_REPLICA_1: new URL(replicas[0].url).host,
      EXEC_SERVER_REPLICA_2: new URL(replicas[1].url).host,
    },
  });
  await waitUntil('HAProxy', () => fetch(`${spare.url}/readyz`).then((it) => it.ok, () => false));

  return {
    replicas,
    httpUrl: spare.url,
    url: spare.url.replace('http', 'ws'),

    // `onSignalled` is called once the replica has begun to drain.
    async restart(index, onSignalled = () => {}) {
      const state = (word) => count(haproxy.stderr, `replica${index + 1} is ${word}`);
      const [downs, ups] = [state('DOWN'), state('UP')];
      replicas[index].process.kill('SIGTERM');
      const isReady = () => fetch(`${replicas[index].httpUrl}/readyz`).then((it) => it.ok, () => false);
      await waitUntil('the drain', async () => !(await isReady()));
      onSignalled();
      assert.equal((await replicas[index].wait()).status, 0);
      await waitUntil('HAProxy to miss the replica', () => state('DOWN') > downs);
      replicas[index] = await startReplica(replicas[index].url);
      await waitUntil('HAProxy to use the replica', () => state('UP') > ups);
    },

    waitUntilDown: (replica) =>
      haproxy.waitForStderr(`replica${replicas.indexOf(replica) + 1} is DOWN`),

    async busyReplica(gauge = 'open_streams') {
      for (const replica of replicas) {
        const metrics = await (await fetch(`${replica.httpUrl}/metrics`)).text();
        if (!metrics.includes(`exec_server_${gauge} 0\n`)) return replica;
      }
      throw new Error(`no replica has ${gauge}`);
    },
  };
}

const post = (url, message, headers = {}) =>
  fetch(url, { method: 'POST', headers: { ...JSON_TYPE, ...headers }, body: JSON.stringify(message) });

test('a rolling restart under load loses no accepted request', async (t) => {
  const seen = [];
  let hold;
  const origin = await startOrigin(t, async (request, response) => {
    seen.push(request.url);
    await hold?.opened;
    response.end(request.url);
  });
  const cluster = await startCluster(t);
  const answered = [];
  let lastNumber = 0;
  let running = true;
  defer(t, () => (running = false));
  const nextParams = () => ({ method: 'POST', url: `${origin.url}/${++lastNumber}` });

  async function overWebSocket(streamResponse) {
    while (running) {
      const client = await connect(t, cluster.url).catch(() => undefined);
      while (running && client) {
        const result = await client
          .fetch({ ...nextParams(), requestId: 'r', streamResponse })
          .catch((error) => assert.match(error.message, /closed with 1001/));
        if (!result) break;
        answered.push(String(result.body));
      }
      client?.socket.close();
    }
  }
  async function overRpc() {
    while (running) {
      const call = { id: 1, method: 'http/request', params: nextParams() };
      const response = await post(`${cluster.httpUrl}/rpc`, call);
      const body = await response.text();
      if (response.ok) answered.push(atob(JSON.parse(body).result.bodyBase64));
    }
  }
  const load = Promise.all([true, true, false, false].flatMap((it) => [overWebSocket(it), overRpc()]));

  for (const index of [0, 1, undefined]) {
    const enough = answered.length + 50;
    await Promise.race([load, waitUntil('more answers', () => answered.length > enough)]);
    if (index === undefined) break;
    hold = gate();
    await waitUntil('every client to have a request in flight', () => seen.length >= answered.length + 8);
    await cluster.restart(index, hold.open);
  }
  running = false;
  await load;
  assert.deepEqual(answered.sort(), seen.sort());
  assert.equal(new Set(seen).size, seen.length, 'a request reached the origin twice');
});

test('/acp keeps to its replica, unbuffered, also through a drain', async (t) => {
  const rest = gate();
  const origin = await startOrigin(t, async (request, response) => {
    response.write('first');
    await rest.opened;
    response.end('last');
  });
  const cluster = await startCluster(t);
  const acp = `${cluster.httpUrl}/acp`;
  const opened = await post(acp, { id: 1, method: 'initialize', params: { clientName: 'test' } });
  const headers = { 'acp-connection-id': opened.headers.get('acp-connection-id') };
  const send = async (message) => assert.equal((await post(acp, message, headers)).status, 202);
  const events = await fetch(acp, { headers: { ...headers, accept: 'text/event-stream' } });
  const reader = events.body.pipeThrough(new TextDecoderStream()).getReader();
  let received = '';
  async function receive(text) {
    while (!received.includes(text)) {
      const { done, value } = await withDeadline(text, reader.read());
      assert.ok(!done, `the events ended without ${text}`);
      received += value;
    }
  }

  await send({ method: 'initialized' });
  const params = { method: 'GET', url: origin.url, requestId: 'r', streamResponse: true };
  await send({ id: 2, method: 'http/request', params });
  await receive(btoa('first'));

  const replica = await cluster.busyReplica();
  replica.process.kill('SIGTERM');
  await cluster.waitUntilDown(replica);
  for (let id = 10; id < 14; id++) await send({ id, method: 'environment/status' });
  await receive('"id":13');
  rest.open();
  await receive('"done":true,"error":null');
  assert.equal((await replica.wait()).status, 0);
});

test('after kill -9 a client gets a clear error, and a reconnect works', async (t) => {
  const arrived = gate();
  const origin = await startOrigin(t, (request, response) =>
    request.url === '/hang' ? arrived.open() : response.end('ok'),
  );
  const cluster = await startCluster(t);
  const client = await connect(t, cluster.url);
  const params = { method: 'GET', requestId: 'r', streamResponse: true };
  const failure = assert.rejects(client.fetch({ ...params, url: `${origin.url}/hang` }), /1006/);
  await withDeadline('a request', arrived.opened);
  (await cluster.busyReplica()).process.kill('SIGKILL');
  await failure;

  const again = await connect(t, cluster.url);
  assert.equal(String((await again.fetch({ ...params, url: origin.url })).body), 'ok');
});

test('after kill -9 an /acp id gets 404, and a new connection works', async (t) => {
  const cluster = await startCluster(t);
  const acp = `${cluster.httpUrl}/acp`;
  const open = () => post(acp, { id: 1, method: 'initialize', params: { clientName: 'test' } });
  const use = (opened) =>
    post(acp, { method: 'initialized' }, { 'acp-connection-id': opened.headers.get('acp-connection-id') });
  const lost = await open();
  const replica = await cluster.busyReplica('open_sessions');
  replica.process.kill('SIGKILL');
  await replica.wait();
  assert.equal((await use(lost)).status, 404);
  await cluster.waitUntilDown(replica);
  assert.equal((await use(lost)).status, 404);
  assert.equal((await use(await open())).status, 202);
});

test('Codex reopens its event stream on the other replica after kill -9', async (t) => {
  const streams = [];
  const mcp = await startMcpServer(t, {
    intercept(_message, request, response) {
      if (isStandingStream(request)) streams.push(response);
    },
  });
  const cluster = await startCluster(t);
  const codex = await startCodex(t, { environment: { url: cluster.url }, mcp: { url: mcp.url } });
  assert.equal(await codex.callTool('echo', { text: 'before' }), 'before');
  const first = await waitUntil('the standing stream', () => streams.at(-1)?.headersSent && streams.at(-1));

  const closed = once(first, 'close');
  (await cluster.busyReplica()).process.kill('SIGKILL');
  await withDeadline('the stream to close', closed);
  await waitUntil('the stream to be reopened', () => streams.at(-1) !== first);
  assert.equal(await codex.callTool('echo', { text: 'after' }), 'after');
});
