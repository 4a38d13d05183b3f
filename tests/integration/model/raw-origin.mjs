// The origin's side of upgrades and tunnels: raw bytes both ways, as the plan says.
import { createHash } from 'node:crypto';
import net from 'node:net';

import { listen } from '../../common/node/servers.mjs';
import { bodyOf, readPlan, uploadOf } from './plans.mjs';

const WEBSOCKET_GUID = '258EAFA5-E914-47DA-95CA-C5AB0DC85B11';

export class RawOrigin {
  open = 0;
  #heardInFull = new Set();
  #report;

  async start(t, report) {
    this.#report = report;
    const server = net.createServer({ allowHalfOpen: true }, (socket) => this.#onTunnel(socket));
    this.tunnelPort = (await listen(t, server)).port;
  }

  // Whether all of the client's bytes have arrived, and then its half-close.
  hasHeard(plan) {
    return this.#heardInFull.has(plan.id);
  }

  onUpgrade(request, socket) {
    this.#watch(socket);
    const plan = readPlan(request.url.split('?')[1]);
    const key = request.headers['sec-websocket-key'];
    const accept = createHash('sha1').update(`${key}${WEBSOCKET_GUID}`).digest('base64');
    // Corked, so that the first raw bytes share a packet with the head.
    socket.cork();
    socket.write(
      'HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: websocket\r\n' +
        `sec-websocket-accept: ${accept}\r\nx-plan: ${plan.id}\r\n\r\n`,
    );
    socket.on('data', this.#converse(plan, socket));
    socket.uncork();
  }

  #watch(socket) {
    ++this.open;
    socket.on('close', () => --this.open).on('error', () => {});
  }

  // A tunnel has no URL, so its first line is the plan.
  #onTunnel(socket) {
    this.#watch(socket);
    let start = Buffer.alloc(0);
    let hear;
    socket.on('end', () => hear || socket.destroy());
    socket.on('data', (piece) => {
      if (hear) return hear(piece);
      start = Buffer.concat([start, piece]);
      const end = start.indexOf('\n');
      if (end < 0) return;
      hear = this.#converse(readPlan(start.subarray(0, end).toString()), socket);
      hear(start.subarray(end + 1));
    });
  }

  // Returns the function that takes the client's bytes.
  #converse(plan, socket) {
    const body = bodyOf(plan);
    const half = body.length >> 1;
    let heard = 0;
    socket.write(body.subarray(0, half), () => {
      if (plan.fault === 'resetBody') socket.resetAndDestroy();
    });
    if (!plan.fault && plan.originEndsFirst) socket.end(body.subarray(half));
    socket.on('end', () => {
      if (heard === plan.upload) this.#heardInFull.add(plan.id);
      if (plan.fault === 'stalledBody') socket.destroy();
      if (!plan.fault && !plan.originEndsFirst) socket.end(body.subarray(half));
    });
    return (piece) => {
      if (!piece.equals(uploadOf(plan).subarray(heard, heard + piece.length))) {
        this.#report(plan, `wrong raw bytes after the first ${heard}`);
      }
      heard += piece.length;
    };
  }
}
