// The peak memory of `proxy` and of its server while 2 GiB pass through them over HTTPS.
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';

import { peakResidentKiB } from '../machine.mjs';
import { KiB, MiB, expectPattern, patternPieces } from '../pattern.mjs';

const LIMIT_MIB = 32;

// Stops reading eight times, for long enough that the sender fills every buffer on the way.
async function* slowly(bed, stream, size) {
  let untilPause = 0;
  for await (const piece of stream) {
    if (untilPause <= 0) {
      await sleep(bed.scaled(250));
      untilPause = size / 8;
    }
    untilPause -= piece.length;
    yield piece;
  }
}

async function openTunnel(proxyUrl, port, caFile) {
  const path = `127.0.0.1:${port}`;
  const request = http.request(proxyUrl, { method: 'CONNECT', path, headers: { host: path } });
  const [response, socket] = await once(request.end(), 'connect');
  if (response.statusCode !== 200) throw new Error(`CONNECT got ${response.statusCode}`);
  return tls.connect({ socket, host: '127.0.0.1', ca: fs.readFileSync(caFile) });
}

async function transfer(bed, proxy, { isUpload, isSlow }) {
  const size = bed.scaled(2048 * MiB);
  const send = (stream) => pipeline(patternPieces(size), stream.setHeader('content-length', size));
  const receive = (stream) => expectPattern(isSlow ? slowly(bed, stream, size) : stream, size);
  const [cert, key] = ['pem', 'key'].map((end) => fs.readFileSync(`${bed.folder}/origin.${end}`));
  const origin = https.createServer({ cert, key }).listen(0, '127.0.0.1');
  await once(origin, 'listening');
  const { port } = origin.address();

  const playOrigin = async () => {
    const [request, response] = await once(origin, 'request');
    await (isUpload ? receive(request).then(() => response.end()) : send(response));
  };
  const playTool = async () => {
    const tunnel = await openTunnel(proxy.url, port, `${bed.folder}/proxy-ca/ca.pem`);
    const request = https.request(`https://127.0.0.1:${port}/`, {
      method: isUpload ? 'PUT' : 'GET',
      createConnection: () => tunnel,
    });
    const sent = isUpload ? send(request) : request.end();
    const [[response]] = await Promise.all([once(request, 'response'), sent]);
    if (response.statusCode !== 200) throw new Error(`status ${response.statusCode}`);
    await (isUpload ? expectPattern(response, 0) : receive(response));
    tunnel.destroy();
  };
  try {
    await Promise.all([playOrigin(), playTool()]);
  } finally {
    origin.close().closeAllConnections();
  }
}

function peaks({ name, title, ...manner }) {
  const ours = (bed) =>
    bed.withServer(bed.ours('--ca-file', bed.origin.caFile), {}, (server) => {
      const command = bed.ours(
        'proxy',
        '--server',
        server.url,
        '--ca-dir',
        `${bed.folder}/proxy-ca`,
      );
      return bed.withServer(command, {}, async (proxy) => {
        await transfer(bed, proxy, manner);
        const [value, baseline] = [proxy, server].map(({ pid }) => peakResidentKiB(pid) / KiB);
        return { value, baseline };
      });
    });
  const isMet = (result) => Math.max(result.ours, result.baseline) <= LIMIT_MIB;
  const goal = { text: `Each ≤ ${LIMIT_MIB}`, hasUnit: true, isMet };
  return { name, title, unit: 'MiB', goal, hasNoRatio: true, isMeasuredOnce: true, ours };
}

const rows = [
  peaks({ name: 'upload-2g', title: 'A 2 GiB upload', isUpload: true }),
  peaks({
    name: 'upload-2g-slow',
    title: 'A 2 GiB upload to a slow origin',
    isUpload: true,
    isSlow: true,
  }),
  peaks({ name: 'download-2g', title: 'A 2 GiB download' }),
  peaks({ name: 'download-2g-slow', title: 'A 2 GiB download by a slow tool', isSlow: true }),
];

export const section = {
  title: 'Peak memory through `proxy`',
  headings: ['Proxy', 'Server'],
  rows,
};
