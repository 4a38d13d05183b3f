// Which new connections resume a TLS session, as the origin sees it.
import assert from 'node:assert/strict';
import https from 'node:https';
import { test } from 'node:test';

import { makeCertificate } from '../../common/node/certificate.mjs';
import { listenForGroups } from '../../common/node/handshakes.mjs';
import { connect } from '../../common/node/rpc.mjs';
import { startServer } from '../../common/node/servers.mjs';

async function startScene(t, tlsOptions = {}, flags = []) {
  const certificate = await makeCertificate(t);
  const origin = https.createServer({ ...certificate, ...tlsOptions }, (request, response) => {
    response.setHeader('connection', 'close').end(request.socket.isSessionReused() ? 'resumed' : 'full');
  });
  // With TLS 1.2, libcurl asks for a session's id and not for a ticket.
  const sessions = new Map();
  origin.on('newSession', (id, session, done) => {
    sessions.set(id.toString('hex'), session);
    done();
  });
  origin.on('resumeSession', (id, done) => done(null, sessions.get(id.toString('hex')) ?? null));
  const server = await startServer(t, ['--ca-file', certificate.file, '--http1.1', ...flags]);
  const client = await connect(t, server.url);
  return {
    present: (other = certificate) => origin.setSecureContext({ ...other, ...tlsOptions }),
    open: (atOnce = 1) => listenForGroups(t, origin, [atOnce]),
    async get(port, host = '127.0.0.1') {
      const { error, body } = await client.fetch({ method: 'GET', url: `https://${host}:${port}/` });
      return error?.data.kind ?? String(body);
    },
  };
}

test('every connection of a second burst resumes', async (t) => {
  const scene = await startScene(t);
  const port = await scene.open(12);
  const burst = () => Promise.all(Array.from({ length: 12 }, () => scene.get(port)));
  assert.deepEqual(await burst(), Array(12).fill('full'));
  assert.deepEqual(await burst(), Array(12).fill('resumed'));
});

test('a TLS 1.2 session serves again and again', async (t) => {
  const scene = await startScene(t, { maxVersion: 'TLSv1.2' });
  const port = await scene.open();
  for (const expected of ['full', 'resumed', 'resumed', 'resumed']) assert.equal(await scene.get(port), expected);
});

for (const maxVersion of ['TLSv1.2', 'TLSv1.3']) {
  test(`a ${maxVersion} session is for one host and port`, async (t) => {
    const scene = await startScene(t, { maxVersion });
    const [first, second] = [await scene.open(), await scene.open()];
    assert.equal(await scene.get(first), 'full');
    assert.equal(await scene.get(second), 'full');
    // The certificate is not for this name, and a session from the first try must not hide that.
    assert.equal(await scene.get(first, 'localhost'), 'tls');
    assert.equal(await scene.get(first, 'localhost'), 'tls');
    assert.equal(await scene.get(first), 'resumed');
  });

  test(`a ${maxVersion} origin is reached as soon as it has a good certificate`, async (t) => {
    const [untrusted, misnamed] = await Promise.all([makeCertificate(t), makeCertificate(t, 'DNS:other.test')]);
    const scene = await startScene(t, { maxVersion }, ['--ca-file', misnamed.file]);
    for (const bad of [untrusted, misnamed]) {
      const port = await scene.open();
      scene.present(bad);
      assert.deepEqual([await scene.get(port), await scene.get(port)], ['tls', 'tls']);
      scene.present();
      assert.equal(await scene.get(port), 'full');
    }
  });
}
