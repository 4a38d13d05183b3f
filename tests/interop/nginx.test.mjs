// nginx as an origin: it ends a connection after so many requests, and for one that it dislikes.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { test } from 'node:test';

import { connectForCalls } from '../common/node/calls.mjs';
import { makeCertificate } from '../common/node/certificate.mjs';
import { tempDir } from '../common/node/cleanup.mjs';
import { start } from '../common/node/process.mjs';
import { PROTOCOLS } from '../common/node/protocols.mjs';
import { listen, startServer } from '../common/node/servers.mjs';
import { waitUntil } from '../common/node/wait.mjs';

async function startScene(t, protocol, settings = '') {
  const folder = tempDir(t);
  const { key, file } = await makeCertificate(t);
  const { port, stop } = await listen(t, net.createServer());
  await stop();
  const at = (name) => path.join(folder, name);
  fs.writeFileSync(at('key.pem'), key);
  const temporaries = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${use};`);
  fs.writeFileSync(
    at('nginx.conf'),
    `daemon off; master_process off; pid pid; events { worker_connections 1000; }
     http {
       ${temporaries.join(' ')} ${settings}
       log_format short '$server_protocol $request_uri'; access_log requests short;
       server {
         listen 127.0.0.1:${port} ssl http2; ssl_certificate ${file}; ssl_certificate_key key.pem;
         location /big { root ${folder}; }
         location / { return 200 $request_uri; }
       }
     }`,
  );
  start(t, ['nginx', '-p', folder, '-c', 'nginx.conf', '-e', 'stderr'], { env: { PATH: `${process.env.PATH}:/usr/sbin` } });
  await waitUntil('nginx', () => fs.existsSync(at('pid')));
  const server = await startServer(t, [...protocol.flags, '--ca-file', file]);
  const requests = () => fs.readFileSync(at('requests'), 'utf8').split('\n').slice(0, -1);
  return { url: `https://127.0.0.1:${port}`, at, requests, connect: () => connectForCalls(t, server.url) };
}

for (const protocol of PROTOCOLS) {
  const { name, skip } = protocol;

  test(`a URL that nginx refuses ends nobody's download (${name})`, { skip }, async (t) => {
    const { url, at, connect } = await startScene(t, protocol);
    const body = randomBytes(16 << 20);
    fs.writeFileSync(at('big'), body);
    const [alice, bob] = [await connect(), await connect()];
    const download = alice.start({ method: 'GET', url: `${url}/big`, streamRequest: false, windowBytes: 1 });
    await download.reply;
    for (const client of [bob, alice]) {
      assert.equal((await client.fetch({ method: 'GET', url: `${url}/${'~'.repeat(20_000)}` })).status, 414);
    }
    alice.caller.notify('http/request/credit', { requestId: download.requestId, bytes: body.length });
    assert.equal((await download.ended()).error, null);
    assert.ok(download.body.equals(body));
  });

  test(`each POST arrives once, though a connection takes only ten (${name})`, { skip }, async (t) => {
    const { url, requests, connect } = await startScene(t, protocol, 'keepalive_requests 10;');
    const client = await connect();
    const paths = Array.from({ length: 2000 }, (_, index) => `/${index}`);
    const queue = paths.values();
    async function work() {
      for (const one of queue) {
        const { error, body } = await client.fetch({ method: 'POST', url: url + one, bodyBase64: btoa('body') });
        assert.deepEqual([error, String(body)], [undefined, one]);
      }
    }
    await Promise.all(Array.from({ length: 64 }, work));
    await waitUntil('the log', () => requests().length >= paths.length);
    assert.deepEqual(requests().sort(), paths.map((one) => `HTTP/${protocol.version} ${one}`).sort());
  });
}
