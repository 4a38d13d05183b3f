// The longest that a second client waits for a small request while the first does something heavy.
import path from 'node:path';
import { fileURLToPath } from 'node:url';

import { expectBody, post, withCaller, writeRecording } from '../caller.mjs';
import { Child } from '../child.mjs';
import { atMost } from '../figures.mjs';
import { SMALL } from '../nginx.mjs';
import { MiB, block } from '../pattern.mjs';

const NODE_ORIGIN = fileURLToPath(new URL('../node-origin.mjs', import.meta.url));
const REPLAYED_URL = 'https://api.example/documents';

const quietUrl = (bed) => `${bed.quietOrigin}/small`;

// `prepare` gives the server's `flags`, and the first client's `work`.
function stall({ prepare, ...row }) {
  const ours = (bed) => {
    const { flags = [], work } = prepare(bed);
    return bed.withServer(bed.ours(...flags), {}, async (server) => {
      const small = { url: quietUrl(bed), size: SMALL, warmUp: '20ms', untilSignal: true };
      const second = await bed.startLoad(server, small);
      await work(server);
      second.signal('SIGUSR1');
      const { longestUs } = JSON.parse(await second.line());
      await second.succeeds();
      return { value: longestUs / 1000 };
    });
  };
  return { ...row, unit: 'ms', goal: atMost(100), ours };
}

const atOnce = (bed, requests) => (server) => bed.load(server, { ...requests, once: true });

function slowHandshakes(bed) {
  const identity = ['origin.key', 'origin.pem'].map((name) => path.join(bed.folder, name));
  const work = (server) =>
    new Child([process.execPath, NODE_ORIGIN, ...identity], { core: bed.cores.load }).during(async (origin) =>
      atOnce(bed, { url: await origin.line(), size: SMALL, inFlight: bed.scaled(600) })(server),
    );
  return { flags: ['--ca-file', bed.origin.caFile], work };
}

function manySecrets(bed) {
  const secrets = Array.from({ length: 100 }, (_, i) => {
    const file = bed.write(
      `secret-${i}`,
      `made-up/token+${i}-${block.subarray(i * 32, i * 32 + 32)}`,
    );
    return `[[secret]]
      name = "SECRET_${i}"
      file = "${file}"
      header = "x-secret-${i}"
      hosts = ["${bed.origin.http}"]\n`;
  });
  const policy = bed.write('secrets.toml', secrets.join(''));
  return {
    flags: ['--policy', policy, '--allow', `${bed.origin.http},${bed.quietOrigin}`],
    work: atOnce(bed, bed.file(40 * MiB)),
  };
}

// The second client is answered from the recording too.
function replaying(bed, recorded, sent, check) {
  const file = writeRecording(bed, 'stall.har', [
    ['GET', quietUrl(bed), undefined, block.subarray(0, SMALL).toString()],
    ['POST', REPLAYED_URL, JSON.stringify(recorded), 'found'],
  ]);
  const params = post(REPLAYED_URL, JSON.stringify(sent));
  return {
    flags: ['--replay', file, '--replay-repeat'],
    work: (server) => withCaller(server, async (request) => check(await request(params))),
  };
}

function largeMiss(bed) {
  const line = (_, i) => [`line ${i}`, 'x'.repeat(144)];
  const lines = Object.fromEntries(Array.from({ length: bed.scaled(100_000) }, line));
  return replaying(bed, { ...lines, zone: 'recorded' }, { ...lines, zone: 'sent' }, ({ error }) => {
    if (error?.data?.kind !== 'replay_miss' || !error.message.includes('/zone')) {
      throw new Error(`the miss was not explained: ${error?.message}`);
    }
  });
}

function manyRedactions(bed) {
  const members = (value) =>
    Object.fromEntries(Array.from({ length: bed.scaled(60_000) }, (_, i) => [`key${i}`, value]));
  const check = (reply) => expectBody(reply, 'found');
  return replaying(bed, members('__REDACTED__'), members('a live token'), check);
}

const rows = [
  stall({
    name: 'stall-tls',
    title: '600 new TLS connections at once',
    prepare: (bed) => ({
      flags: ['--ca-file', bed.origin.caFile],
      work: atOnce(bed, {
        url: `${bed.origin.https}/small`,
        size: SMALL,
        inFlight: bed.scaled(600),
      }),
    }),
  }),
  stall({
    name: 'stall-slow-tls',
    title: 'The same to a Node origin that demands P-384',
    prepare: slowHandshakes,
  }),
  stall({
    name: 'stall-requests',
    title: '10,000 requests in one write',
    prepare: (bed) => ({ work: atOnce(bed, { ...bed.small, inFlight: bed.scaled(10_000) }) }),
  }),
  stall({
    name: 'stall-secrets',
    title: 'A 40 MiB response from a host with 100 secrets',
    prepare: manySecrets,
  }),
  stall({
    name: 'stall-miss',
    title: 'In replay, explaining the miss of a 16 MB JSON request',
    prepare: largeMiss,
  }),
  stall({
    name: 'stall-redacted',
    title: 'In replay, matching a request with 60,000 redacted members',
    prepare: manyRedactions,
  }),
];

export const section = { title: 'Beside a heavy client', headings: ['Longest wait'], rows };
