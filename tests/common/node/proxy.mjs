import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import tls from 'node:tls';

import { makeCertificate } from './certificate.mjs';
import { defer, tempDir } from './cleanup.mjs';
import { run } from './process.mjs';
import { listen, startServer } from './servers.mjs';
import { waitUntil } from './wait.mjs';

let certificate;

// An HTTPS origin on 127.0.0.1. `caFlags` make a server trust it.
export async function startTlsOrigin(t, handler) {
  certificate ??= await makeCertificate(t);
  const caFile = path.join(tempDir(t), 'origin.pem');
  fs.writeFileSync(caFile, certificate.cert);
  const server = https.createServer({ key: certificate.key, cert: certificate.cert }, handler);
  const { port } = await listen(t, server);
  const host = `127.0.0.1:${port}`;
  return { server, port, host, url: `https://${host}`, caFile, caFlags: ['--ca-file', caFile] };
}

// `exec-server proxy`, with its `caDir`, its `ca` and its `port`. `tool()` runs a program in a shell
// that has sourced the proxy's `env`, and has no other settings.
export async function startProxy(t, args = [], { caDir = path.join(tempDir(t), 'ca'), ...options } = {}) {
  const proxy = await startServer(t, ['proxy', '--ca-dir', caDir, ...args], options);
  const home = tempDir(t);
  return Object.assign(proxy, {
    caDir,
    home,
    ca: fs.readFileSync(path.join(caDir, 'ca.pem')),
    port: Number(new URL(proxy.url).port),
    tool: (command, { env, ...more } = {}) =>
      run(['sh', '-c', '. "$0" && exec "$@"', path.join(caDir, 'env'), ...command], {
        cwd: home,
        env: { HOME: home, ...env },
        ...more,
      }),
  });
}

// Flags for a policy file with this text.
export function policyFlags(t, text) {
  const file = path.join(tempDir(t), 'policy.toml');
  fs.writeFileSync(file, text);
  return ['--policy', file];
}

export const SECRET = 'a-secret-that-no-tool-sees';

// An HTTPS origin that demands SECRET, and a proxy whose policy allows only that origin and adds
// it. `scope` is TOML for both blocks, and `rule` for the allow block.
export async function startGuarded(t, handler, scope = '', flags = [], rule = '') {
  const origin = await startTlsOrigin(t, (request, response) => {
    if (request.headers.authorization === `Bearer ${SECRET}`) return handler(request, response);
    return response.writeHead(401).end();
  });
  const keys = `hosts = ["https://${origin.host}"]\n${scope}`;
  const policy = policyFlags(t, `[[allow]]\n${keys}\n${rule}\n[[secret]]\nenv = "TOKEN"\n${keys}`);
  const proxy = await startProxy(t, [...policy, ...origin.caFlags, ...flags], { env: { TOKEN: SECRET } });
  return { origin, proxy };
}

// The result of a program that must exit with 0.
export async function succeed(running) {
  const result = await running;
  assert.equal(result.status, 0, result.stderr + result.stdout);
  return result;
}

// A socket on which the proxy has answered a CONNECT.
export async function connectThrough(t, proxy, host) {
  const request = http.request({ port: proxy.port, host: '127.0.0.1', method: 'CONNECT', path: host }).end();
  const [, socket, rest] = await once(request, 'connect');
  socket.allowHalfOpen = true;
  socket.unshift(rest);
  defer(t, () => socket.destroy());
  return socket;
}

// The same, with TLS that trusts only the proxy's CA.
export async function tlsThrough(t, proxy, host, options = {}) {
  const name = host.replace(/:\d+$/, '').replace(/[[\]]/g, '');
  const socket = tls.connect({
    socket: await connectThrough(t, proxy, host),
    ca: proxy.ca,
    host: name,
    servername: net.isIP(name) ? '' : name,
    ...options,
  });
  await once(socket, 'secureConnect');
  return socket;
}

// Collects what a socket receives, as Latin-1 `text`. `ended` resolves with 'end' or an error's code.
export function transcribe(socket) {
  const transcript = {
    text: '',
    has: (part) => waitUntil(`"${part}"`, () => transcript.text.includes(part)),
  };
  socket.on('data', (piece) => (transcript.text += piece.toString('latin1')));
  transcript.ended = new Promise((resolve) => {
    socket.on('end', () => resolve('end')).on('error', (error) => resolve(error.code));
  });
  return transcript;
}

// Sends Latin-1 text to the proxy's port, and resolves with all that comes back until it closes.
export async function askRaw(proxy, text) {
  const socket = net.connect(proxy.port, '127.0.0.1');
  const transcript = transcribe(socket);
  socket.write(text, 'latin1');
  await transcript.ended;
  socket.destroy();
  return transcript.text;
}

// Writes up to `size` zeros, and resolves with how many it wrote before the reader stalled.
export async function floodUntilStalled(socket, size) {
  const piece = Buffer.alloc(1 << 20);
  for (let written = piece.length; written < size; written += piece.length) {
    const sent = new Promise((resolve) => socket.write(piece, () => resolve(true)));
    if (!(await Promise.race([sent, sleep(300)]))) return written;
  }
  socket.write(piece);
  return size;
}

export const privateServerPid = ({ process: { pid } }) =>
  Number(fs.readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8'));
