// Streams that each make the server hold as much as they can, and then stall. The process must stay
// within --max-memory and the fixed amount for each open stream that docs/operations.md states.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import net from 'node:net';

import { peakResidentKiB, residentKiB } from '../../bench/driver/machine.mjs';
import { KiB, MiB } from '../integration/model/plans.mjs';
import { connect } from '../common/node/rpc.mjs';
import { listen, startServer } from '../common/node/servers.mjs';
import { gate, withDeadline } from '../common/node/wait.mjs';

const MAX_MEMORY_MIB = 64;
const KIB_PER_STREAM = 96;
// One connection may hold only half of the memory.
const CONNECTIONS = 4;

const LARGE_HEADERS = ['a', 'b', 'c', 'd', 'e'].map((letter) => ({
  name: `x-${letter}`,
  value: letter.repeat(50 * KiB),
}));

// The start of a zstd frame with a window of 8 MiB, and enough runs of 128 KiB to fill it.
const ZSTD_RUNS = 68;
const ZSTD_START = Buffer.from(`28b52ffd0068${'02001078'.repeat(ZSTD_RUNS)}`, 'hex');

function openResponse(headers, piece) {
  const lines = headers.map(({ name, value }) => `${name}: ${value}\r\n`).join('');
  const head = `HTTP/1.1 200 OK\r\n${lines}content-length: ${1024 * MiB}\r\n\r\n`;
  return Buffer.concat([Buffer.from(head), Buffer.from(piece)]);
}

// A stream has stalled once `bytes` of its response have arrived.
export const HOARDS = {
  'zstd-windows': {
    streams: 100,
    response: openResponse([{ name: 'content-encoding', value: 'zstd' }], ZSTD_START),
    bytes: 8 * MiB,
  },
  'request-headers': {
    streams: 2000,
    params: { headers: LARGE_HEADERS },
    response: openResponse([], 'x'),
    bytes: 1,
  },
  'response-headers': { streams: 2000, response: openResponse(LARGE_HEADERS, 'x'), bytes: 1 },
  'stalled-uploads': { streams: 200, params: { method: 'PUT', streamRequest: true } },
};

// Answers each request's head with `response`. With none, it never reads.
function startStallingOrigin(t, response) {
  const server = net.createServer({ pauseOnConnect: !response }, (socket) => {
    let tail = '';
    socket.on('error', () => {});
    if (!response) return;
    socket.on('data', (piece) => {
      tail = (tail + piece.subarray(-4)).slice(-4);
      if (tail === '\r\n\r\n') socket.write(response);
    });
  });
  return listen(t, server);
}

// Opens streams one at a time. `outcomes` gets 'open' or an error's kind for each.
async function hoard(t, server, url, { streams, params, bytes }, outcomes) {
  const { caller, session, socket } = await connect(t, server.url);
  const lost = once(socket, 'close').then(([code, reason]) => `closed with ${code} ${reason}`);
  const piece = Buffer.alloc(64 * KiB).toString('base64');
  const states = new Map();
  const end = (requestId, kind) => {
    outcomes.set(requestId, kind);
    states.get(requestId).stalled.open();
  };
  const upload = (requestId, credit) => {
    const state = states.get(requestId);
    for (state.credit += credit; state.credit >= 64 * KiB; state.credit -= 64 * KiB) {
      const delta = { requestId, seq: ++state.seq, deltaBase64: piece, done: false };
      caller.notify('http/request/uploadDelta', delta);
    }
    state.hasMoved = true;
  };
  caller.onNotification = ({ method, params: { requestId, ...rest } }) => {
    const state = states.get(requestId);
    if (method === 'http/request/uploadCredit') return upload(requestId, rest.bytes);
    state.received += Buffer.byteLength(rest.deltaBase64, 'base64');
    if (rest.done) end(requestId, rest.errorKind);
    if (state.received >= bytes) state.stalled.open();
  };

  for (let i = 0; i < streams / CONNECTIONS; ++i) {
    const requestId = `${outcomes.size}`;
    const state = { received: 0, credit: 0, seq: 0, stalled: gate() };
    states.set(requestId, state);
    outcomes.set(requestId, 'open');
    caller
      .exchange('http/request', { method: 'GET', url, requestId, streamResponse: true, ...params })
      .then(
        ({ error }) => error && end(requestId, error.data?.kind),
        () => {}, // a stalled upload never gets its reply
      );
    if (params?.streamRequest) {
      upload(requestId, session.limits.uploadWindowBytes);
      // It has stalled when a whole round trip brings no more credit.
      while (state.hasMoved) {
        state.hasMoved = false;
        for (let turn = 0; turn < 3; ++turn) await caller.call('environment/status');
      }
    } else {
      const ending = Promise.race([state.stalled.opened, lost]);
      assert.equal(await withDeadline('a stream to stall', ending), undefined);
    }
  }
}

export async function holdToLimit(t, settings) {
  const { url } = await startStallingOrigin(t, settings.response);
  const server = await startServer(t, ['--max-memory', `${MAX_MEMORY_MIB}MiB`]);
  const { pid } = server.process;
  const resting = residentKiB(pid);
  const outcomes = new Map();
  await Promise.all(
    Array.from({ length: CONNECTIONS }, () => hoard(t, server, url, settings, outcomes)),
  );

  const growth = peakResidentKiB(pid) - resting;
  const count = (wanted) => [...outcomes.values()].filter((kind) => kind === wanted).length;
  const [open, refused] = [count('open'), count('overloaded')];
  const allowed = MAX_MEMORY_MIB * KiB + open * KIB_PER_STREAM;
  t.diagnostic(JSON.stringify({ open, refused, restingKiB: resting, growthKiB: growth, allowed }));
  assert.equal(open + refused, settings.streams, `outcomes: ${[...new Set(outcomes.values())]}`);
  assert.ok(open > 0, 'no stream was let in');
  assert.ok(growth <= allowed, `the process grew by ${growth} KiB, of ${allowed} KiB allowed`);
  assert.equal((await server.stop()).status, 0);
}
