// A tool behind `exec-server proxy`. It acts out one plan after another in plain HTTP, and checks
// that what the origin sent arrives unchanged, and that nothing cut off looks whole.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import tls from 'node:tls';

import { withDeadline } from '../../common/node/wait.mjs';
import { FAULTS, Random, WEBSOCKET_HEADERS, makePlan, sentBy, wireOf } from './plans.mjs';

// The proxy agrees at once. If it then cannot reach the host, it says so inside the connection.
async function connectThrough(proxy, { host }) {
  const options = { method: 'CONNECT', path: host, headers: { host }, agent: false };
  const [response, socket, rest] = await once(http.request(proxy.url, options).end(), 'connect');
  assert.equal(response.statusCode, 200);
  socket.unshift(rest);
  return socket;
}

// Keeps connections that it has opened with CONNECT, with or without TLS inside.
class ConnectAgent extends http.Agent {
  constructor(proxy, isTls) {
    super({ keepAlive: true });
    Object.assign(this, { proxy, isTls });
  }

  createConnection({ host, port }, done) {
    connectThrough(this.proxy, { host: `${host}:${port}` }).then((socket) => {
      const options = { socket, host, servername: net.isIP(host) ? '' : host, ca: this.proxy.ca };
      done(null, this.isTls ? tls.connect(options) : socket);
    }, done);
  }
}

// Checks each byte as it comes. Resolves with whether the stream ended in good order.
function readAll(plan, stream) {
  const wire = wireOf(plan);
  let received = 0;
  return new Promise((resolve, reject) => {
    stream.on('data', (piece) => {
      if (!piece.equals(wire.subarray(received, (received += piece.length)))) {
        reject(new assert.AssertionError({ message: `wrong bytes before ${received}` }));
      }
    });
    stream.on('end', () => resolve(received === wire.length ? 'whole' : 'ended early'));
    stream.on('error', () => resolve('reset')).on('close', () => resolve('reset'));
    stream.resume();
  });
}

function refusalKind(response) {
  assert.equal(response.statusCode, 502);
  return response.headers['exec-server-error-kind'];
}

export class Tool {
  #scene;
  #name;
  #agents;

  constructor(scene, name) {
    this.#scene = scene;
    this.#name = name;
    this.#agents = {
      absolute: new http.Agent({ keepAlive: true }),
      connect: new ConnectAgent(scene.proxy, false),
      tls: new ConnectAgent(scene.proxy, true),
    };
  }

  async run(count) {
    const random = new Random(this.#name);
    for (let i = 0; i < count && !this.#scene.hasProblems; ++i) {
      const plan = makePlan(random, `${this.#name}.${i}`, this.#scene.settings);
      Object.assign(plan, { isRedirected: false, uploadFault: undefined });
      try {
        await this.#play(plan, plan.isTls ? 'tls' : random.pick(['absolute', 'connect']));
      } catch (error) {
        this.#scene.report(plan, `through the proxy: ${error.message}`);
      }
    }
    for (const agent of Object.values(this.#agents)) agent.destroy();
  }

  async #play(plan, route) {
    const patience = plan.cancelMs ?? plan.timeoutMs ?? plan.idleTimeoutMs;
    const hangUp = new AbortController();
    const timer = patience && setTimeout(() => hangUp.abort(), patience);
    const url = new URL(this.#scene.origin.urlFor(plan));
    const attempt =
      plan.kind === 'tunnel'
        ? this.#tunnel(plan, url, hangUp.signal)
        : this.#request(plan, url, route, hangUp.signal);
    const ending = await withDeadline('an answer', attempt).catch((error) => {
      if (!['ABORT_ERR', 'ECONNRESET', 'EPIPE'].includes(error.code)) throw error;
      return 'reset';
    });
    clearTimeout(timer);

    const outcome = hangUp.signal.aborted ? 'hung up' : ending;
    // A proxy does not decode, so a damaged gzip body is whole as far as HTTP can tell.
    const allowed = !plan.fault || plan.fault === 'cutGzip' ? ['whole'] : [...FAULTS[plan.fault]];
    if (['cutBody', 'resetBody'].includes(plan.fault)) allowed.push('reset');
    // libuv reports a reset that comes together with data as a plain end, and raw bytes have no
    // framing to tell by. call.mjs checks that the server knows the difference.
    if (plan.fault === 'resetBody' && plan.kind !== 'ordinary') allowed.push('ended early');
    assert.ok([...allowed, 'hung up'].includes(outcome), `ended: ${outcome}, by ${route}`);
    this.#scene.count(`tool: ${outcome === 'whole' ? `whole ${plan.kind}` : outcome}`);
    if (outcome === 'whole' && plan.kind !== 'ordinary') this.#scene.origin.mustHear(plan);
  }

  async #request(plan, url, route, signal) {
    const isAbsolute = route === 'absolute';
    const request = http.request(isAbsolute ? this.#scene.proxy.url : `http://${url.host}`, {
      method: plan.kind === 'ordinary' && plan.upload ? 'POST' : 'GET',
      path: isAbsolute ? url.href : url.pathname + url.search,
      headers: { host: url.host, 'accept-encoding': 'gzip' },
      agent: this.#agents[route],
      signal,
    });
    if (plan.kind === 'upgrade') {
      const headers = { ...WEBSOCKET_HEADERS, connection: 'upgrade', upgrade: 'websocket' };
      for (const [name, value] of Object.entries(headers)) request.setHeader(name, value);
    } else if (plan.upload) {
      if (plan.hasLength) request.setHeader('content-length', plan.upload);
      request.write(sentBy(plan));
    }
    const [response, socket, rest] = await new Promise((resolve, reject) => {
      const answered = (...parts) => resolve(parts);
      request.on('response', answered).on('upgrade', answered).on('error', reject).end();
    });
    if (response.statusCode >= 400) return refusalKind(response.resume());
    assert.equal(response.headers['x-plan'], plan.id);
    if (!socket) return readAll(plan, response);
    socket.unshift(rest);
    return this.#converse(plan, socket, signal);
  }

  async #tunnel(plan, url, signal) {
    const socket = await connectThrough(this.#scene.proxy, url);
    if (!['refused', 'unknownName'].includes(plan.fault))
      return this.#converse(plan, socket, signal);
    // Only a tool that speaks HTTP can be told why.
    const answer = await text(socket.end('GET / HTTP/1.1\r\n\r\n'));
    return /^HTTP\/1\.1 502 .*^exec-server-error-kind: (\w+)/ms.exec(answer)?.[1] ?? answer;
  }

  #converse(plan, socket, signal) {
    socket.allowHalfOpen = true;
    const ending = readAll(plan, socket);
    if (signal.aborted) socket.destroy();
    signal.addEventListener('abort', () => socket.destroy());
    if (plan.keepsSending) socket.write(sentBy(plan));
    else socket.end(sentBy(plan));
    return ending;
  }
}
