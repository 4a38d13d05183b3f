// Costs that must not grow with what the server has seen before.
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';

import { expectBody, post, withCaller, writeRecording } from '../caller.mjs';
import { ratioAtMost } from '../figures.mjs';
import { smallGets } from './reference.mjs';

const HOSTS_AT_ONCE = 50;
const CHAT_URL = 'https://model.example/v1/chat';

// Each host is an address of its own in 127.0.0.0/8, which listens only while it is visited.
async function visitHosts(request, count) {
  const origin = http.createServer((_request, response) => response.end('here'));
  const sockets = [];
  const visit = async (index) => {
    const address = `127.1.${Math.floor(index / 250)}.${1 + (index % 250)}`;
    const listener = net.createServer((socket) => {
      sockets.push(socket);
      origin.emit('connection', socket);
    });
    await once(listener.listen(0, address), 'listening');
    const url = `http://${address}:${listener.address().port}/`;
    expectBody(await request({ method: 'GET', url }), 'here');
    listener.close();
  };
  let next = 0;
  const visitor = async () => {
    while (next < count) await visit(next++);
  };
  await Promise.all(Array.from({ length: HOSTS_AT_ONCE }, visitor));
  for (const socket of sockets) socket.destroy();
}

async function costAroundHosts(bed, server) {
  const cost = async () => {
    const run = await bed.load(server, smallGets(bed));
    return (run.cpuSeconds * 1e6) / run.requests;
  };
  const baseline = await cost();
  await withCaller(server, (request) => visitHosts(request, bed.scaled(8000)));
  return { value: await cost(), baseline };
}

export const manyHosts = {
  name: 'many-hosts',
  title: 'CPU per request after requests to 8,000 hosts; and before',
  unit: 'µs',
  goal: ratioAtMost(1.5),
  isMeasuredOnce: true,
  ours: (bed) => bed.withServer(bed.ours(), {}, (server) => costAroundHosts(bed, server)),
};

// The request of each turn holds all the turns so far, and each has a member that --redact hid.
function chatRequest(turn, token) {
  const message = (_, i) => ({ role: 'user', content: `${i} ${'words '.repeat(160)}`, token });
  return JSON.stringify({ model: 'm', messages: Array.from({ length: turn + 1 }, message) });
}

function replayChat(bed, fullTurns) {
  const turns = [...Array(bed.scaled(fullTurns)).keys()];
  const recorded = turns.map((i) => ['POST', CHAT_URL, chatRequest(i, '__REDACTED__'), `${i}`]);
  const requests = turns.map((i) => post(CHAT_URL, chatRequest(i, 'a live token')));
  const command = bed.ours('--replay', writeRecording(bed, 'chat.har', recorded));
  return bed.withServer(command, {}, (server) =>
    withCaller(server, async (request) => {
      const start = performance.now();
      for (const i of turns) expectBody(await request(requests[i]), `${i}`);
      return { value: performance.now() - start };
    }),
  );
}

export const chatReplay = {
  name: 'chat-replay',
  title: 'Replaying a redacted chat of 200 turns; and of 50, with a sixteenth of the bytes',
  unit: 'ms',
  goal: ratioAtMost(16 * 1.5),
  ours: (bed) => replayChat(bed, 200),
  baselines: () => [{ measure: (bed) => replayChat(bed, 50) }],
};
