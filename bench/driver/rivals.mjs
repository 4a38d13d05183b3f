// What `proxy` and `run` are compared with. Each proxy opens TLS and checks the origin's certificate.
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import os from 'node:os';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

import { Child } from './child.mjs';
import { findProgram } from './machine.mjs';
import { freePorts } from './nginx.mjs';

const CERTIFICATE_HELPER = '/usr/lib/squid/security_file_certgen';
// scripts/bench installs them.
const [MITMDUMP, NODE, SRT] = ['mitmdump', 'node', 'srt'].map((name) =>
  fileURLToPath(new URL(`../../build-rivals/bin/${name}`, import.meta.url)),
);

// Debian's plain squid has no TLS, and so no such helper.
export const hasSquid = () => findProgram('squid') && fs.existsSync(CERTIFICATE_HELPER);
export const hasMitmproxy = () => fs.existsSync(MITMDUMP);
export const hasSandboxRuntime = () => fs.existsSync(SRT);

async function accepts(port) {
  const socket = net.connect(port, '127.0.0.1');
  const isAccepted = await once(socket, 'connect').then(Boolean, () => false);
  socket.destroy();
  return isAccepted;
}

function serve(bed, command, port, work) {
  const env = { HOME: bed.folder, OPENSSL_CONF: '/dev/null' };
  const proxy = new Child(command, { core: bed.cores.server, env });
  proxy.output.resume();
  return proxy.during(async () => {
    await proxy.reaches(() => accepts(port));
    return work({ url: `http://127.0.0.1:${port}`, pid: proxy.pid });
  });
}

export async function withSquid(bed, work) {
  const [port] = await freePorts(1);
  // Started by root, squid becomes another user, who must be able to read these.
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'exec-server-bench-squid-'));
  fs.chmodSync(folder, 0o755);
  for (const name of ['ca.pem', 'ca.key']) {
    fs.writeFileSync(path.join(folder, name), fs.readFileSync(path.join(bed.folder, name)));
  }
  // Bumping at the first step is its fastest way: it can then pool its connections to the origin.
  const config = `
    http_port 127.0.0.1:${port} ssl-bump tls-cert=${folder}/ca.pem tls-key=${folder}/ca.key
    ssl_bump bump all
    sslcrtd_program ${CERTIFICATE_HELPER}
    sslcrtd_children 1
    tls_outgoing_options cafile=${folder}/ca.pem
    http_access allow all
    cache deny all
    cache_mem 0
    read_ahead_gap 256 KB
    access_log none
    cache_log /dev/null
    pid_filename none
    netdb_filename none
    pinger_enable off
    visible_hostname bench`;
  fs.writeFileSync(`${folder}/squid.conf`, config);
  const name = `bench${port}`;
  try {
    return await serve(bed, ['squid', '-N', '-n', name, '-f', `${folder}/squid.conf`], port, work);
  } finally {
    fs.rmSync(folder, { recursive: true });
    for (const segment of fs.readdirSync('/dev/shm')) {
      if (segment.startsWith(`${name}-`)) fs.rmSync(`/dev/shm/${segment}`);
    }
  }
}

export async function withMitmproxy(bed, work) {
  const [port] = await freePorts(1);
  const settings = [
    `confdir=${bed.folder}/mitmproxy`,
    `ssl_verify_upstream_trusted_ca=${bed.origin.caFile}`,
    'stream_large_bodies=1m',
  ];
  const command = [MITMDUMP, '--quiet', '--listen-host', '127.0.0.1', '--listen-port', port];
  return serve(bed, [...command, ...settings.flatMap((text) => ['--set', text])], port, work);
}

// The words to put before a command. By default it only tunnels, and so reads no request.
export function sandboxRuntime(bed, url, project) {
  const settings = {
    network: { allowedDomains: [new URL(url).hostname], deniedDomains: [] },
    filesystem: { denyRead: [], allowWrite: [project], denyWrite: [] },
  };
  return [NODE, SRT, '--settings', bed.write('srt.json', JSON.stringify(settings)), '--'];
}
