// SIGHUP and the trusted roots, against an origin that keeps connections and resumes TLS sessions.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import https from 'node:https';
import path from 'node:path';
import { test } from 'node:test';

import { makeCertificate } from '../../common/node/certificate.mjs';
import { tempDir } from '../../common/node/cleanup.mjs';
import { connect } from '../../common/node/rpc.mjs';
import { listen, startServer } from '../../common/node/servers.mjs';
import { gate, waitUntil, withDeadline } from '../../common/node/wait.mjs';

async function startScene(t, { isTrusted }) {
  const [own, other] = await Promise.all([makeCertificate(t), makeCertificate(t)]);
  const [held, rest] = [gate(), gate()];
  const origin = https.createServer({ key: own.key, cert: own.cert }, async (request, response) => {
    const { socket, url } = request;
    if (url === '/close') response.setHeader('connection', 'close');
    if (url === '/hold') {
      held.open();
      await rest.opened;
    }
    response.end(JSON.stringify({ port: socket.remotePort, isResumed: socket.isSessionReused() }));
  });
  origin.keepAliveTimeout = 0;
  const { port } = await listen(t, origin);

  const roots = path.join(tempDir(t), 'roots.pem');
  const writeRoots = (trusts) => fs.writeFileSync(roots, trusts ? own.cert : other.cert);
  writeRoots(isTrusted);
  const server = await startServer(t, ['--ca-file', roots]);
  const client = await connect(t, server.url);
  const reloads = () => server.stderr.split('reloaded').length;
  return {
    held,
    rest,
    async get(target) {
      const url = `https://127.0.0.1:${port}${target}`;
      const { error, body } = await client.fetch({ method: 'GET', url });
      return error ? { kind: error.data.kind } : JSON.parse(body);
    },
    async reload(trusts) {
      const before = reloads();
      writeRoots(trusts);
      server.process.kill('SIGHUP');
      await waitUntil('the reload', () => reloads() > before);
    },
  };
}

test('an added root is trusted at once, also after a failed handshake', async (t) => {
  const scene = await startScene(t, { isTrusted: false });
  assert.equal((await scene.get('/')).kind, 'tls');
  await scene.reload(true);
  assert.equal((await scene.get('/')).isResumed, false);
});

test('a removed root lives on in no kept connection, but a request under way ends', async (t) => {
  const scene = await startScene(t, { isTrusted: true });
  const underWay = scene.get('/hold');
  await withDeadline('the held request', scene.held.opened);
  assert.ok((await scene.get('/')).port);
  await scene.reload(false);
  assert.equal((await scene.get('/')).kind, 'tls');
  scene.rest.open();
  assert.ok((await underWay).port);
  assert.equal((await scene.get('/')).kind, 'tls');
});

test('a removed root lives on in no TLS session', async (t) => {
  const scene = await startScene(t, { isTrusted: true });
  await scene.get('/close');
  assert.equal((await scene.get('/close')).isResumed, true);
  await scene.reload(false);
  assert.equal((await scene.get('/close')).kind, 'tls');
});

test('a reload of the same roots keeps the connections', async (t) => {
  const scene = await startScene(t, { isTrusted: true });
  const { port } = await scene.get('/');
  assert.ok(port);
  await scene.reload(true);
  assert.equal((await scene.get('/')).port, port);
});
