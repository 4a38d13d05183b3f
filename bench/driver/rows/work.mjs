// What real tools take under `run`, going direct, and under sandbox-runtime. Nothing is pinned to a core.
import fs from 'node:fs';
import path from 'node:path';

import { Child } from '../child.mjs';
import { ratioAtMost, ratioAtMostAndAhead } from '../figures.mjs';
import { SMALL } from '../nginx.mjs';
import { MiB } from '../pattern.mjs';
import { hasSandboxRuntime, sandboxRuntime } from '../rivals.mjs';
import { FILES_IN_PACKAGE, makeNpmProject, makeRepository } from '../sources.mjs';
import { obstacleToRun } from './clients.mjs';

const ROOTS = '/etc/ssl/certs/ca-certificates.crt';

// `script` and then `check` print numbers that add up to `total`, and only the first is timed.
// Without NO_PROXY, loopback takes the way that any host would.
async function timeOf(bed, wrap, env, { files = [], script, check = ':', total }) {
  const cwd = fs.mkdtempSync(`${bed.folder}/project-`);
  for (const file of files) fs.copyFileSync(file, path.join(cwd, path.basename(file)));
  const timed = `start=$(date +%s%N); ${script}; end=$(date +%s%N)`;
  fs.writeFileSync(`${cwd}/work.sh`, `unset NO_PROXY no_proxy; ${timed}; ${check}; echo $((end - start))`);
  const child = new Child([...wrap(cwd), 'sh', '-e', 'work.sh'], {
    cwd,
    core: bed.cores.all,
    env: { HOME: bed.folder, OPENSSL_CONF: '/dev/null', npm_config_globalconfig: 'none', ...env },
  });
  const numbers = (await child.text()).trim().split('\n').map(Number);
  const nanoseconds = numbers.pop();
  const sum = numbers.reduce((a, b) => a + b);
  if (sum !== total) throw new Error(`the tool got ${sum} bytes or files in place of ${total}`);
  return { value: nanoseconds / 1e6 };
}

function trustInOrigin(bed) {
  const bundle = bed.write('roots.pem', `${fs.readFileSync(bed.origin.caFile)}${fs.readFileSync(ROOTS)}`);
  return { CURL_CA_BUNDLE: bundle, GIT_SSL_CAINFO: bundle, NODE_EXTRA_CA_CERTS: bed.origin.caFile };
}

function row({ isDistant, work, ...rest }) {
  const measure = (wrapper, environment) => (bed) => {
    const url = isDistant ? bed.origin.distantHttps : bed.origin.resumingHttps;
    return timeOf(bed, (cwd) => wrapper(bed, url, cwd), environment(bed), work(bed, url));
  };
  const run = (bed, url) => bed.ours('run', '--allow', url, '--ca-file', bed.origin.caFile, '--');
  return {
    ...{ ...rest, unit: 'ms', obstacle: obstacleToRun },
    ours: measure(run, () => ({})),
    baselines: ({ oursOnly }) => (oursOnly ? [] : [{ measure: measure(() => [], trustInOrigin) }]),
    ceiling: measure(sandboxRuntime, trustInOrigin),
    wantsCeiling: ({ smoke, isChoice }) => (!smoke || isChoice) && hasSandboxRuntime(),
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
    goal: ratioAtMost(1.7),
    work: (bed, url) => ({ script: `/usr/bin/python3 -c '${posts(url, bed.scaled(100))}'`, total: bed.scaled(100) * SMALL }),
  }),
  row({
    name: 'work-download',
    title: 'A 512 MiB download by curl, on loopback',
    goal: ratioAtMost(2.2),
    work(bed, url) {
      const file = bed.file(512 * MiB);
      return { script: `${CURL} ${url}${new URL(file.url).pathname}`, total: file.size };
    },
  }),
  row({
    name: 'work-small',
    title: '3,000 small requests in a row from one curl, on loopback',
    goal: ratioAtMost(2.2),
    work: (bed, url) => ({ script: `${CURL} '${url}/small?[1-${bed.scaled(3000)}]'`, total: bed.scaled(3000) * SMALL }),
  }),
  row({
    name: 'work-curls',
    title: '50 separate curl commands, with 20 ms to the origin and back',
    goal: ratioAtMost(0.7),
    isDistant: true,
    work: (bed, url) => ({ script: `for _ in $(seq ${bed.scaled(50)}); do ${CURL} ${url}/small; done`, total: bed.scaled(50) * SMALL }),
  }),
  row({
    name: 'work-npm',
    title: '`npm install` of 400 packages, with 20 ms',
    goal: ratioAtMostAndAhead(1.05),
    isDistant: true,
    work: (bed, url) => ({
      files: ['package.json', 'package-lock.json'].map((name) => `${makeNpmProject(bed, url, bed.scaled(400))}/${name}`),
      script: `npm install --registry ${url} --cache cache --fetch-retries 0 --no-audit --no-fund --no-update-notifier >&2`,
      check: `find node_modules -name '*.txt' | wc -l`,
      total: bed.scaled(400) * FILES_IN_PACKAGE,
    }),
  }),
  row({
    name: 'work-git',
    title: '`git clone` of 5,000 files and 22 MiB, with 20 ms',
    goal: ratioAtMostAndAhead(1.05),
    isDistant: true,
    work: (bed, url) => ({
      script: `git clone -q ${url}${makeRepository(bed, bed.scaled(5000))} clone`,
      check: 'ls clone | wc -l',
      total: bed.scaled(5000),
    }),
  }),
];

export const section = { title: 'Real work under `run`', headings: ['Under `run`', 'Direct', 'sandbox-runtime'], rows };
