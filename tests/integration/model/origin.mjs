// An origin that does whatever the plan in the request's query says.
import { once } from 'node:events';
import http from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import zlib from 'node:zlib';

import { defer } from '../../interop/support/cleanup.mjs';
import { listen } from '../../interop/support/servers.mjs';
import { bodyOf, uploadOf } from './plans.mjs';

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

async function sendBody(plan, response) {
  let wire = plan.isGzipped ? zlib.gzipSync(bodyOf(plan), { level: 1 }) : bodyOf(plan);
  if (plan.fault === 'cutGzip') wire = wire.subarray(0, -1 - (plan.offset % 16));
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
  const { socket } = response;
  response.write(wire, () => {
    if (plan.fault === 'cutBody') socket.end();
    if (plan.fault === 'resetBody') socket.resetAndDestroy();
  });
}

export class Origin {
  #open = 0;
  #posts = new Set();
  #report;
  #port;
  #stalledPort;

  // `report` is told of each promise that the server breaks.
  async start(t, report) {
    this.#report = report;
    const server = http.createServer((request, response) => this.#accept(request, response));
    // Closing an idle connection would be a fault that no plan asked for.
    server.keepAliveTimeout = 0;
    server.headersTimeout = 0;
    server.requestTimeout = 0;
    this.#port = (await listen(t, server)).port;
    this.#stalledPort = await openStalledPort(t);
  }

  // Responses that have neither ended nor been hung up on.
  get open() {
    return this.#open;
  }

  sawPost(plan) {
    return this.#posts.has(plan.id);
  }

  urlFor(plan) {
    const host = FAULTY_HOSTS[plan.fault] ?? (plan.isNamed ? 'origin.test' : '127.0.0.1');
    const port = plan.fault === 'stalledConnect' ? this.#stalledPort : this.#port;
    const query = Buffer.from(JSON.stringify(plan)).toString('base64url');
    return `http://${host}:${port}/${plan.isRedirected ? 'moved' : 'final'}?${query}`;
  }

  #accept(request, response) {
    ++this.#open;
    response.on('close', () => --this.#open);
    const [path, query] = request.url.split('?');
    const plan = JSON.parse(Buffer.from(query, 'base64url'));
    if (path === '/final' && request.method === 'POST') {
      if (this.sawPost(plan)) this.#report(plan, 'the POST was sent twice');
      this.#posts.add(plan.id);
    }
    const upload = [];
    request.on('data', (piece) => upload.push(piece));
    request.on('end', () => {
      if (!Buffer.concat(upload).equals(uploadOf(plan))) this.#report(plan, 'wrong upload');
      if (path === '/moved') response.writeHead(307, { location: `/final?${query}` }).end('moved');
      else if (plan.fault === 'garbage') request.socket.end('This is not HTTP.\r\n\r\n');
      else if (plan.fault === 'resetBeforeHead') request.socket.resetAndDestroy();
      else if (plan.fault !== 'silence') sendBody(plan, response);
    });
  }
}
