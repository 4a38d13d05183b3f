// The rows that both servers run.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import net from 'node:net';

import { expectBody, withCaller } from '../caller.mjs';
import * as figures from '../figures.mjs';
import { peakResidentKiB } from '../machine.mjs';
import { EVENT, SMALL } from '../nginx.mjs';
import { KiB, MiB } from '../pattern.mjs';

const { atMost, downloadRate, rate, ratioAtLeast, ratioAtMost, sample } = figures;

export const smallGets = (bed) => ({ ...bed.small, inFlight: 64 });

export const mcpCalls = ({ origin }) => ({
  url: `${origin.http}/events`,
  upload: 200,
  size: EVENT,
  headers: 4,
  stream: true,
  inFlight: 64,
});

export const openStreams = (bed, count) => ({
  besideUrl: `${bed.origin.http}/open`,
  besideCount: bed.scaled(count),
});

const overHttp2 = {
  flags: ['--http2'],
  obstacle: ({ server }) =>
    spawnSync(server, ['--http2', '--listen', 'stdio']).stderr.includes('needs libcurl') &&
    'this libcurl is too old for --http2',
};

// `measure` gets a fresh server of either kind, and returns a sample. `limits` are the values of
// --concurrent-requests that the reference tries.
function sideBySide({ measure, trustsOrigin, isPinned, limits = [1, 64], ...row }) {
  const on = (bed, command) => {
    const env = trustsOrigin ? { CODEX_CA_CERTIFICATE: bed.origin.caFile } : {};
    const startedAt = performance.now();
    return bed.withServer(command, { env, isPinned }, (server) => measure(bed, server, startedAt));
  };
  return {
    ...row,
    ours: (bed) => on(bed, bed.ours(...(row.flags ?? []))),
    baselines({ against, oursOnly, smoke, reference }) {
      if (against) return [{ measure: (bed) => on(bed, [against, ...(row.flags ?? [])]) }];
      return (oursOnly ? [] : smoke ? limits.slice(-1) : limits).map((limit) => ({
        note: ` (${limit})`,
        measure: (bed) => on(bed, [reference, 'exec-server', '--concurrent-requests', limit]),
      }));
    },
  };
}

function speed({ work, figure = rate, hasCeiling, prepare, ...row }) {
  const measure = async (bed, server) => {
    await prepare?.(bed, server);
    return sample(figure, await bed.load(server, work(bed)), work(bed));
  };
  const ceiling = async (bed) => sample(figure, await bed.throughProxy(work(bed)), work(bed));
  return sideBySide({ ...row, ...figure, work, measure, ceiling: hasCeiling ? ceiling : undefined });
}

const smallGetsAtOnce = (origin) => (bed, server, inFlight) =>
  bed.load(server, { url: `${bed.origin[origin]}/small`, size: SMALL, inFlight, once: true });

function burst({ run, ...row }) {
  async function measure(bed, server) {
    // To another origin, so that whatever TLS loads on first use is not counted.
    await smallGetsAtOnce('https')(bed, server, 1);
    return { value: rate.of(await run(bed, server, bed.scaled(200))) };
  }
  return sideBySide({ ...row, ...rate, trustsOrigin: true, limits: [256], isBrief: true, measure });
}

const rows = [
  speed({
    name: 'small',
    title: '1 KiB GETs, buffered, 64 in flight',
    goal: ratioAtLeast(2),
    work: smallGets,
    hasCeiling: true,
  }),
  speed({
    name: 'mcp',
    title: 'Small POST, streamed reply, 64 in flight',
    goal: ratioAtLeast(2.8),
    work: mcpCalls,
    hasCeiling: true,
  }),
  speed({
    name: 'tls',
    title: '1 KiB GETs over kept-alive TLS, HTTP/1.1',
    goal: ratioAtLeast(1.8),
    work: (bed) => ({ ...smallGets(bed), url: `${bed.origin.https}/small` }),
    trustsOrigin: true,
    hasCeiling: true,
  }),
  speed({
    name: 'tls-h2',
    title: '1 KiB GETs over kept-alive TLS, with `--http2`',
    ...overHttp2,
    goal: ratioAtLeast(2),
    work: (bed) => ({ ...smallGets(bed), url: `${bed.origin.http2}/small` }),
    trustsOrigin: true,
    limits: [64],
  }),
  burst({
    name: 'cold',
    title: '200 GETs at once on a cold pool, over HTTP/1.1',
    goal: ratioAtLeast(1.2),
    run: smallGetsAtOnce('resumingHttps'),
  }),
  burst({
    name: 'cold-h2',
    title: '200 GETs at once on a cold pool, with `--http2`',
    ...overHttp2,
    goal: ratioAtLeast(1.5),
    run: smallGetsAtOnce('http2'),
  }),
  burst({
    name: 'cold-streams',
    title: '200 streams opened at once on a cold pool, with 20 ms to the origin and back',
    run: (bed, server, count) =>
      withCaller(server, async (call) => {
        const start = performance.now();
        const params = { method: 'GET', url: `${bed.origin.distantHttps}/trickle`, streamResponse: true };
        const replies = await Promise.all(Array.from({ length: count }, (_, id) => call({ ...params, requestId: `${id}` })));
        const seconds = (performance.now() - start) / 1000;
        for (const reply of replies) expectBody(reply, '');
        return { requests: count, seconds };
      }),
  }),
  speed({
    name: 'beside-streams',
    title: '1 KiB GETs beside 5,000 open streams',
    goal: ratioAtLeast(2),
    work: (bed) => ({ ...smallGets(bed), ...openStreams(bed, 5000) }),
  }),
  speed({
    name: 'latency',
    title: 'One request at a time, median',
    figure: figures.medianLatency,
    goal: ratioAtMost(0.65),
    work: (bed) => bed.small,
    hasCeiling: true,
  }),
  speed({
    name: 'stream',
    title: 'One 256 MiB streamed body',
    figure: downloadRate,
    goal: ratioAtLeast(2.5),
    work: (bed) => ({ ...bed.file(256 * MiB), stream: true }),
    hasCeiling: true,
  }),
  speed({
    name: 'buffered',
    title: '4 MiB buffered bodies, 4 in flight',
    figure: downloadRate,
    goal: ratioAtLeast(4),
    work: (bed) => ({ ...bed.file(4 * MiB), inFlight: 4 }),
    hasCeiling: true,
  }),
  speed({
    name: 'upload',
    title: '1 MiB uploads, 4 in flight',
    figure: figures.uploadRate,
    goal: ratioAtLeast(2),
    work: ({ origin }) => ({ url: `${origin.http}/upload`, upload: MiB, size: SMALL, inFlight: 4 }),
    // The timed uploads are thrown away, so an echo shows first that they arrive intact.
    prepare: (bed, server) => {
      const echo = { url: `${bed.origin.http}/echo`, upload: MiB, size: MiB };
      return bed.load(server, { ...echo, warmUp: 0, duration: '1ms' });
    },
    hasCeiling: true,
  }),
  speed({
    name: 'new-tls',
    title: 'A new TLS connection per request, full handshake',
    goal: ratioAtLeast(0.5),
    work: ({ origin }) => ({ url: `${origin.https}/close`, size: SMALL, inFlight: 16 }),
    trustsOrigin: true,
  }),
  speed({
    name: 'resumed-tls',
    title: 'A new TLS connection per request, resumption offered',
    goal: ratioAtLeast(0.85),
    work: ({ origin }) => ({ url: `${origin.resumingHttps}/close`, size: SMALL, inFlight: 16 }),
    trustsOrigin: true,
  }),
  speed({
    name: 'beside-bulk',
    title: '1 KiB GETs beside a bulk stream, 16 in flight, p99',
    figure: figures.tailLatency,
    goal: ratioAtMost(1),
    work: (bed) => {
      const { url, size } = bed.file(256 * MiB);
      return { ...bed.small, inFlight: 16, besideUrl: url, besideSize: size, besideCount: 1 };
    },
  }),
  speed({
    name: 'unpinned',
    title: '1 KiB GETs from 100 connections, server not pinned',
    goal: ratioAtLeast(1),
    work: (bed) => ({ ...bed.small, connections: bed.scaled(100) }),
    isPinned: false,
  }),
  sideBySide({
    name: 'stream-memory',
    title: 'Memory per open stream, at 5,000',
    unit: 'KiB',
    goal: ratioAtMost(0.45),
    async measure(bed, server) {
      const before = await bed.restingKiB(server);
      const streams = openStreams(bed, 5000);
      const run = await bed.load(server, { ...bed.small, ...streams, warmUp: 0, duration: '50ms' });
      return { value: (run.residentKiB - before) / streams.besideCount };
    },
  }),
  sideBySide({
    name: 'stalled-reader',
    title: 'Growth with 8 large streams and a client that stops reading',
    unit: 'MiB',
    goal: atMost(8),
    async measure(bed, server) {
      const before = await bed.restingKiB(server);
      const streams = { ...bed.file(40 * MiB), stream: true, inFlight: 8 };
      const stall = `${bed.options.seconds}s`;
      await bed.load(server, { ...streams, stall, warmUp: 0, duration: '1ms' });
      return { value: (peakResidentKiB(server.pid) - before) / KiB };
    },
  }),
  sideBySide({
    name: 'start-up',
    title: 'Start-up, until the port accepts',
    unit: 'ms',
    goal: ratioAtMost(1.2),
    limits: [1],
    isBrief: true,
    async measure(_bed, server, startedAt) {
      const socket = net.connect(new URL(server.url).port, '127.0.0.1');
      await once(socket, 'connect');
      const value = performance.now() - startedAt;
      socket.destroy();
      return { value };
    },
  }),
  sideBySide({
    name: 'idle',
    title: 'Resident memory when idle',
    unit: 'MiB',
    goal: atMost(16),
    measure: async (bed, server) => ({ value: (await bed.restingKiB(server)) / KiB }),
  }),
];

export const section = { title: 'Against the reference', headings: ['Ours', 'Reference'], rows };
