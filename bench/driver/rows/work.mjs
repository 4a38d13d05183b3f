// What real tools take under `run`, and going direct. Nothing is pinned to a core.
import fs from 'node:fs';
import { fileURLToPath } from 'node:url';

import { Child } from '../child.mjs';
import { ratioAtMost } from '../figures.mjs';
import { SMALL } from '../nginx.mjs';
import { MiB } from '../pattern.mjs';
import { obstacleToRun } from './clients.mjs';

const DELAY = fileURLToPath(new URL('../delay.mjs', import.meta.url));
const ROOTS = '/etc/ssl/certs/ca-certificates.crt';

// `script` prints the size of each body. Without NO_PROXY, loopback takes the way that any host would.
async function timeOf(bed, wrapper, env, { script, bytes }) {
  const timed = `unset NO_PROXY no_proxy; start=$(date +%s%N); ${script}; echo $(($(date +%s%N) - start))`;
  const child = new Child([...wrapper, 'sh', '-ec', timed], { core: bed.cores.all, env: { HOME: bed.folder, OPENSSL_CONF: '/dev/null', ...env } });
  const sizes = (await child.text()).trim().split('\n').map(Number);
  const nanoseconds = sizes.pop();
  if (sizes.reduce((sum, size) => sum + size) !== bytes) throw new Error(`the tool did not get ${bytes} bytes`);
  return { value: nanoseconds / 1e6 };
}

function withOrigin(bed, roundTrip, work) {
  if (!roundTrip) return work(bed.origin.resumingHttps);
  const delay = new Child([process.execPath, DELAY, new URL(bed.origin.resumingHttps).port, roundTrip], { core: bed.cores.load });
  return delay.during(async () => work(`https://127.0.0.1:${await delay.line()}`));
}

function row({ name, title, limit, roundTrip, work }) {
  const direct = (bed) => {
    const bundle = bed.write('roots.pem', `${fs.readFileSync(bed.origin.caFile)}${fs.readFileSync(ROOTS)}`);
    return withOrigin(bed, roundTrip, (url) => timeOf(bed, [], { CURL_CA_BUNDLE: bundle }, work(bed, url)));
  };
  const confined = (bed) =>
    withOrigin(bed, roundTrip, (url) => timeOf(bed, bed.ours('run', '--allow', url, '--ca-file', bed.origin.caFile, '--'), {}, work(bed, url)));
  return {
    ...{ name, title, unit: 'ms', goal: ratioAtMost(limit), obstacle: obstacleToRun },
    ours: confined,
    baselines: ({ oursOnly }) => (oursOnly ? [] : [{ measure: direct }]),
  };
}

const CURL = `curl -sSf -o /dev/null -w '%{size_download}\\n'`;
const posts = (url, count) => `import requests
session = requests.Session()
for _ in range(${count}): print(len(session.post("${url}/upload", json={"a": 1}).content))`;

const rows = [
  row({
    name: 'work-posts',
    title: "100 POSTs from Python's requests, on loopback",
    limit: 1.7,
    work: (bed, url) => ({ script: `/usr/bin/python3 -c '${posts(url, bed.scaled(100))}'`, bytes: bed.scaled(100) * SMALL }),
  }),
  row({
    name: 'work-download',
    title: 'A 512 MiB download by curl, on loopback',
    limit: 2.2,
    work(bed, url) {
      const file = bed.file(512 * MiB);
      return { script: `${CURL} ${url}${new URL(file.url).pathname}`, bytes: file.size };
    },
  }),
  row({
    name: 'work-small',
    title: '3,000 small requests in a row from one curl, on loopback',
    limit: 2.2,
    work: (bed, url) => ({ script: `${CURL} '${url}/small?[1-${bed.scaled(3000)}]'`, bytes: bed.scaled(3000) * SMALL }),
  }),
  row({
    name: 'work-curls',
    title: '50 separate curl commands, with 20 ms to the origin and back',
    limit: 0.7,
    roundTrip: 20,
    work: (bed, url) => ({ script: `for _ in $(seq ${bed.scaled(50)}); do ${CURL} ${url}/small; done`, bytes: bed.scaled(50) * SMALL }),
  }),
];

export const section = { title: 'Real work under `run`', headings: ['Under `run`', 'Direct'], rows };
