// `fetch`, `bridge` and `run`, each sharing the server's core.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';

import { Child } from '../child.mjs';
import { atMost, rate, sample } from '../figures.mjs';
import { peakResidentKiB } from '../machine.mjs';
import { KiB, MiB, expectPattern } from '../pattern.mjs';
import { smallGets } from './reference.mjs';

const RUN_FAILED = 125;

export const obstacleToRun = ({ server }) =>
  spawnSync(server, ['run', '--', 'true']).status === RUN_FAILED && '`run` cannot isolate here';

function withBridge(bed, work) {
  return bed.withServer(bed.ours(), {}, (server) => {
    const command = bed.ours('bridge', '--server', server.url, '--to', bed.origin.http);
    return bed.withServer(command, {}, work);
  });
}

// Fetches and checks `url` through the bridge, and returns the bridge's URL for it.
async function download(bridge, { url, size }) {
  const local = bridge.url + new URL(url).pathname;
  const [response] = await once(http.get(local, { agent: false }), 'response');
  await expectPattern(response, size);
  return local;
}

async function fetchMemory(bed, server) {
  const { url, size } = bed.file(1024 * MiB);
  const command = bed.ours('fetch', '--server', server.url, url);
  const fetch = new Child(command, { core: bed.cores.server });
  let peak = 0;
  let nextLook = 0;
  const check = expectPattern(fetch.output, size, (received) => {
    // With this much unread, the process cannot have ended yet.
    if (received < nextLook || size - received < 2 * MiB) return;
    peak = peakResidentKiB(fetch.pid);
    nextLook += MiB;
  });
  await Promise.all([fetch.succeeds(), check]);
  return { value: peak / KiB };
}

async function milliseconds(bed, command) {
  const cwd = fs.mkdtempSync(`${bed.folder}/project-`);
  const start = performance.now();
  await new Child(command, { cwd, core: bed.cores.server, env: { HOME: bed.folder } }).text();
  return performance.now() - start;
}

async function timeThatRunAdds(bed) {
  const confined = bed.ours('run', '--allow', bed.origin.http, '--', 'true');
  return { value: (await milliseconds(bed, confined)) - (await milliseconds(bed, ['true'])) };
}

const rows = [
  {
    name: 'bridge',
    title: '1 KiB GETs from wrk through `bridge`, 64 in flight',
    ...rate,
    ours: (bed) =>
      withBridge(bed, async (bridge) => {
        const url = await download(bridge, bed.small);
        return sample(rate, await bed.wrk(url, smallGets(bed)));
      }),
    ceiling: async (bed) => sample(rate, await bed.throughProxy(smallGets(bed))),
  },
  {
    name: 'fetch-memory',
    title: 'Peak memory of `fetch` over 1 GiB',
    unit: 'MiB',
    goal: atMost(32),
    isMeasuredOnce: true,
    ours: (bed) => bed.withServer(bed.ours(), {}, (server) => fetchMemory(bed, server)),
  },
  {
    name: 'bridge-memory',
    title: 'Peak memory of `bridge` over 1 GiB',
    unit: 'MiB',
    goal: atMost(32),
    isMeasuredOnce: true,
    ours: (bed) =>
      withBridge(bed, async (bridge) => {
        await download(bridge, bed.file(1024 * MiB));
        return { value: peakResidentKiB(bridge.pid) / KiB };
      }),
  },
  {
    name: 'run',
    title: 'The time that `run` adds to a command',
    unit: 'ms',
    goal: atMost(100),
    isBrief: true,
    obstacle: obstacleToRun,
    ours: timeThatRunAdds,
  },
];

export const section = { title: 'Clients', headings: ['Figure'], rows };
