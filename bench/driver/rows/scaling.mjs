// Our server under strain, against itself under ordinary conditions.
import { setTimeout as sleep } from 'node:timers/promises';

import { rate, ratioAtLeast, ratioAtMost, sample } from '../figures.mjs';
import { peakResidentKiB, residentKiB } from '../machine.mjs';
import { KiB, MiB } from '../pattern.mjs';
import { chatReplay, manyHosts } from './history.mjs';
import { mcpCalls, openStreams, smallGets } from './reference.mjs';

const FLAT = ratioAtMost(1.5);

// `work` makes the load for a size, and `units` counts what a run of it got done.
function tenfold({ usual, work, units = (run) => run.requests, ...row }) {
  const cost = (size) => (bed) =>
    bed.withServer(bed.ours('--max-requests', 20_000), {}, async (server) => {
      const run = await bed.load(server, work(bed, size));
      return { value: (run.cpuSeconds * 1e6) / units(run, size), busy: run.busy };
    });
  const baselines = () => [{ measure: cost(usual) }];
  return { ...row, unit: 'µs', goal: FLAT, ours: cost(10 * usual), baselines };
}

function policyFlags(bed) {
  const origin = bed.origin.http;
  const others = Array.from({ length: 999 }, (_, i) => {
    const host = i % 2 === 0 ? `api.service${i}.example` : `*.service${i}.example`;
    return `[[${i % 10 === 0 ? 'deny' : 'allow'}]]\nhosts = ["${host}"]\npaths = ["/v${i}/"]\n`;
  });
  const policy = `${others.join('')}
    [[allow]]
    hosts = ["${origin}"]
    methods = ["GET"]
    [[secret]]
    name = "TOKEN"
    file = "${bed.write('token', '0123456789abcdef-made-up-token-0123456789')}"
    hosts = ["${origin}"]`;
  return ['--policy', bed.write('policy.toml', policy), '--audit-log', bed.write('audit.log', '')];
}

function mcpPolicyFlags(bed) {
  const hosts = `hosts = ["${bed.origin.http}"]`;
  const policy = `
    [[allow]]\n${hosts}\nmcp_tools = ["get_*", "search"]
    [[deny]]\n${hosts}\nmcp_tools = ["get_secret"]`;
  return ['--policy', bed.write('mcp.toml', policy)];
}

function toolCalls(bed) {
  const params = { name: 'search', arguments: { query: 'x'.repeat(100) } };
  const uploadText = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params });
  return { ...mcpCalls(bed), upload: 0, uploadText };
}

const gzippedBodies = (bed) => {
  const size = bed.scaled(256 * KiB);
  return { url: bed.origin.gzippedUrl(size), size, connections: 8, inFlight: 2 };
};

// The rate of `work` with the flags that `flags` gives, against the rate with none.
function withAndWithout({ work, flags, isPinned, ...row }) {
  const measure = (bed, given) =>
    bed.withServer(bed.ours(...given), { isPinned }, async (server) => {
      return sample(rate, await bed.load(server, work(bed)));
    });
  const baselines = () => [{ measure: (bed) => measure(bed, []) }];
  return { ...row, ...rate, ours: (bed) => measure(bed, flags(bed)), baselines };
}

async function burst(bed, server) {
  const resting = await bed.restingKiB(server);
  const bodies = { ...bed.file(4 * MiB), inFlight: 32 };
  await bed.load(server, { ...bodies, ...openStreams(bed, 5000), warmUp: 0 });
  const peak = peakResidentKiB(server.pid) - resting;
  const kept = () => residentKiB(server.pid) - resting;
  const deadline = performance.now() + bed.scaled(10_000);
  while (kept() > peak / 50 && performance.now() < deadline) await sleep(20);
  return { value: kept() / KiB, baseline: peak / KiB };
}

const rows = [
  withAndWithout({
    name: 'policy',
    title: '1 KiB GETs with 1,000 rules, a secret and the audit log; and without',
    goal: ratioAtLeast(0.8),
    work: smallGets,
    flags: policyFlags,
  }),
  withAndWithout({
    name: 'mcp-rules',
    title: 'The `mcp` row as tool calls, with rules for tools; and with no policy',
    goal: ratioAtLeast(0.85),
    work: toolCalls,
    flags: mcpPolicyFlags,
  }),
  withAndWithout({
    name: 'threads',
    title: '256 KiB gzip bodies on 8 connections, not pinned, with two threads; and one',
    goal: ratioAtLeast(1.5),
    work: gzippedBodies,
    flags: () => ['--threads', 2],
    isPinned: false,
  }),
  tenfold({
    name: 'scale-connections',
    title: 'CPU per request with 1,000 connections; and 100',
    usual: 100,
    work: (bed, count) => ({ ...bed.small, connections: bed.scaled(count) }),
  }),
  tenfold({
    name: 'scale-streams',
    title: 'CPU per request beside 10,000 open streams; and 1,000',
    usual: 1000,
    work: (bed, count) => ({ ...smallGets(bed), ...openStreams(bed, count) }),
  }),
  tenfold({
    name: 'scale-body',
    title: 'CPU per MiB of 40 MiB buffered bodies; and 4 MiB',
    usual: 4 * MiB,
    work: (bed, size) => bed.file(size),
    units: (run) => run.bytes / MiB,
  }),
  tenfold({
    name: 'scale-headers',
    title: 'CPU per header with 500 request headers; and 50',
    usual: 50,
    work: (bed, headers) => ({ ...smallGets(bed), headers }),
    units: (run, headers) => run.requests * headers,
  }),
  manyHosts,
  chatReplay,
  {
    name: 'burst',
    title: 'Memory kept within 10 s of a burst; and its peak growth',
    unit: 'MiB',
    goal: ratioAtMost(0.25),
    isMeasuredOnce: true,
    ours: (bed) => bed.withServer(bed.ours(), {}, (server) => burst(bed, server)),
  },
];

export const section = { title: 'Against itself', headings: ['Figure', 'Compared with'], rows };
