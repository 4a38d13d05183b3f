// An origin that does whatever the plan in the request's query says.
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';

import { makeCertificate } from '../../common/node/certificate.mjs';
import { defer } from '../../common/node/cleanup.mjs';
import { listen } from '../../common/node/servers.mjs';
import { readPlan, uploadOf, wireOf, writePlan } from './plans.mjs';
import { RawOrigin } from './raw-origin.mjs';

const FAULTY_HOSTS = {
  refused: '127.0.0.2', // the origin's port is open on 127.0.0.1 alone
  unknownName: 'unknown.test',
  stalledName: 'stalled.test',
};

// Its thread never accepts, so once the short queue is full, connecting to this port hangs.
async function openStalledPort(t) {
  const worker = new Worker(
    `const server = require('node:net').createServer();
    server.listen({ host: '127.0.0.1', port: 0, backlog: 1 }, () => {
      require('node:worker_threads').parentPort.postMessage(server.address().port);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    });`,
    { eval: true },
  );
  defer(t, () => worker.terminate());
  const [port] = await once(worker, 'message');
  return port;
}

// Node cannot reset a TLS connection, but it can end one with no close_notify.
const reset = (socket) => (socket.encrypted ? socket.destroy() : socket.resetAndDestroy());

async function sendBody(plan, response) {
  let wire = wireOf(plan);
  response.writeHead(200, {
    'x-plan': plan.id,
    ...(plan.isGzipped && { 'content-encoding': 'gzip' }),
    ...(!plan.isChunked && { 'content-length': wire.length }),
  });
  const stopsEarly = plan.fault?.endsWith('Body');
  if (stopsEarly) wire = wire.subarray(0, wire.length >> 1);

  const step = Math.ceil(wire.length / plan.pieces);
  for (; wire.length > step && !response.destroyed; wire = wire.subarray(step)) {
    response.write(wire.subarray(0, step));
    await sleep(1);
  }
  if (!stopsEarly) return response.end(wire);
  // A response has no socket of its own until Node has finished the one before it.
  const { socket } = response.req;
  response.write(wire, () => {
    if (plan.fault === 'cutBody') socket.end();
    if (plan.fault === 'resetBody') reset(socket);
  });
}

export class Origin {
  #open = 0;
  #posts = new Set();
  #report;
  #raw = new RawOrigin();
  #unheard = [];
  #port;
  #tlsPort;
  #stalledPort;

  // `report` is told of each promise that the server breaks.
  async start(t, report) {
    this.#report = report;
    const { key, cert, file } = await makeCertificate(t);
    this.caFile = file;
    this.#port = await this.#serve(t, http.createServer());
    this.#tlsPort = await this.#serve(t, https.createServer({ key, cert }));
    this.#stalledPort = await openStalledPort(t);
    await this.#raw.start(t, report);
  }

  // Allows what the plans ask for, and nothing else.
  get policy() {
    const hosts = (...ports) =>
      JSON.stringify(ports.flatMap((port) => [`127.0.0.0/30:${port}`, `*.test:${port}`]));
    return `
      [[allow]]
      hosts = ${hosts(this.#port, this.#tlsPort, this.#stalledPort)}
      private = true
      upgrade = true
      [[allow]]
      hosts = ${hosts(this.#raw.tunnelPort)}
      private = true
      tunnel = true`;
  }

  // Responses that have neither ended nor been hung up on.
  get open() {
    return this.#open + this.#raw.open;
  }

  // For an upgrade or a tunnel that ended well: the origin may still be reading what it carried.
  mustHear(plan) {
    this.#unheard = [...this.unheard, plan];
  }

  get unheard() {
    return this.#unheard.filter((plan) => !this.#raw.hasHeard(plan));
  }

  sawPost(plan) {
    return this.#posts.has(plan.id);
  }

  urlFor(plan) {
    const host = FAULTY_HOSTS[plan.fault] ?? (plan.isNamed ? 'origin.test' : '127.0.0.1');
    if (plan.kind === 'tunnel') return `https://${host}:${this.#raw.tunnelPort}`;
    const [scheme, open] = plan.isTls ? ['https', this.#tlsPort] : ['http', this.#port];
    const port = plan.fault === 'stalledConnect' ? this.#stalledPort : open;
    return `${scheme}://${host}:${port}/${plan.isRedirected ? 'moved' : 'final'}?${writePlan(plan)}`;
  }

  async #serve(t, server) {
    server.on('request', (request, response) => this.#accept(request, response));
    server.on('upgrade', (request, socket) => this.#raw.onUpgrade(request, socket));
    // Closing an idle connection would be a fault that no plan asked for.
    Object.assign(server, { keepAliveTimeout: 0, headersTimeout: 0, requestTimeout: 0 });
    server.allowHalfOpen = true;
    // Node pauses its parser if a request comes before it has seen a large response leave. With TLS it
    // then feeds that parser all the same, and drops the connection. No option sets this for TLS.
    server.on('secureConnection', (socket) => (socket._writableState.highWaterMark = 2 ** 30));
    return (await listen(t, server)).port;
  }

  #accept(request, response) {
    ++this.#open;
    response.on('close', () => --this.#open);
    const [path, query] = request.url.split('?');
    const plan = readPlan(query);
    if (path === '/final' && request.method === 'POST') {
      if (this.sawPost(plan)) this.#report(plan, 'the POST was sent twice');
      this.#posts.add(plan.id);
    }
    const upload = [];
    request.on('data', (piece) => upload.push(piece));
    request.on('end', () => {
      if (!Buffer.concat(upload).equals(uploadOf(plan))) this.#report(plan, 'wrong upload');
      if (plan.uploadFault) this.#report(plan, 'a broken upload arrived as if it were whole');
      if (path === '/moved') response.writeHead(307, { location: `/final?${query}` }).end('moved');
      else if (plan.fault === 'garbage') request.socket.end('This is not HTTP.\r\n\r\n');
      else if (plan.fault === 'resetBeforeHead') reset(request.socket);
      else if (plan.fault !== 'silence') sendBody(plan, response);
    });
  }
}
