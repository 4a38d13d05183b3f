// The program finds the trusted roots where each kind of Linux keeps them.
import assert from 'node:assert/strict';
import path from 'node:path';
import { test } from 'node:test';

import { makeCertificate } from '../../common/node/certificate.mjs';
import { run } from '../../common/node/process.mjs';
import { startTlsOrigin } from '../../common/node/proxy.mjs';
import { serverBinary, startServer } from '../../common/node/servers.mjs';

const UNSHARE = ['unshare', '--map-root-user', '--mount'];
const skip = (await run([...UNSHARE, 'true'])).status !== 0 && 'there are no user namespaces';

// A command's prefix that gives it an /etc of its own, with nothing in it but `roots` at `place`.
const withRootsAt = (place, roots) => [
  ...[...UNSHARE, 'sh', '-c'],
  'mount -t tmpfs none /etc && install -D "$0" "$1" && shift && exec "$@"',
  ...[roots, place],
];

const PLACES = {
  Debian: '/etc/ssl/certs/ca-certificates.crt',
  Fedora: '/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem',
  SUSE: '/etc/ssl/ca-bundle.pem',
  nowhere: '/etc/not-a-known-place.pem',
};

for (const [system, place] of Object.entries(PLACES)) {
  const isKnown = system !== 'nowhere';

  test(`the server, with roots as on ${system}`, { skip }, async (t) => {
    const origin = await startTlsOrigin(t, (_request, response) => response.end('trusted'));
    const server = await startServer(t, [], { wrapper: withRootsAt(place, origin.caFile) });
    const { status, stdout } = await run([
      serverBinary,
      'fetch',
      '--server',
      server.url,
      origin.url,
    ]);
    assert.deepEqual([status, stdout], isKnown ? [0, 'trusted'] : [60, '']);
  });

  test(`a client of wss://, with roots as on ${system}`, { skip }, async (t) => {
    const { file } = await makeCertificate(t);
    const tls = ['--tls-cert', file, '--tls-key', path.join(path.dirname(file), 'key.pem')];
    const plain = await startServer(t);
    const server = await startServer(t, ['--listen', 'wss://127.0.0.1:0', ...tls]);
    const fetch = [serverBinary, 'fetch', '--server', server.url, `${plain.httpUrl}/readyz`];
    const { status, stderr } = await run([...withRootsAt(place, file), ...fetch]);
    assert.equal(status, isKnown ? 0 : 121, stderr);
  });
}
