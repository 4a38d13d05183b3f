import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import { createRequire } from 'node:module';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

import { defer, tempDir } from './cleanup.mjs';
import { start } from './process.mjs';
import { gate, withDeadline } from './wait.mjs';

export const sourceDir = fileURLToPath(new URL('../../..', import.meta.url));
export const buildDir = path.resolve(sourceDir, process.env.EXEC_SERVER_BUILD_DIR || 'build-test');
export const serverBinary = process.env.EXEC_SERVER_BINARY || path.join(buildDir, 'exec-server');

// A program built from tests/tools.
export const toolBinary = (name) => path.join(buildDir, 'tests', name);

// The native program, because a signal to npm's wrapper script may not reach it.
export function codexBinary() {
  const manifest = createRequire(import.meta.url).resolve(
    `@openai/codex-${process.platform}-${process.arch}/package.json`,
  );
  const vendor = path.join(path.dirname(manifest), 'vendor');
  return path.join(vendor, fs.readdirSync(vendor)[0], 'bin', 'codex');
}

async function startListener(t, command, options) {
  const child = start(t, command, options);
  child.url = await child.readLine();
  child.httpUrl = child.url.replace(/^ws/, 'http');
  return child;
}

// Our binary, as a Child with the `url` that it printed first, and that URL as `httpUrl`.
// `wrapper` is a command that runs it, such as prlimit.
export function startServer(t, args = [], { wrapper = [], ...options } = {}) {
  return startListener(t, [...wrapper, serverBinary, ...args], options);
}

// `exec-server bridge`, likewise.
export const startBridge = (t, base, serverUrl) =>
  startServer(t, ['bridge', '--to', base, '--server', serverUrl]);

// The real `codex exec-server`, likewise.
export function startReference(t, args = []) {
  const home = tempDir(t);
  return startListener(t, [codexBinary(), 'exec-server', ...args], {
    cwd: home,
    env: { HOME: home, CODEX_HOME: home },
  });
}

// Puts a node:net or node:http server on a free loopback port until stop() or the test's end.
export async function listen(t, server) {
  const sockets = new Set();
  server.on('connection', (socket) => {
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () =>
    new Promise((resolve) => {
      server.close(resolve);
      for (const socket of sockets) socket.destroy();
    });
  defer(t, stop);
  const { port } = server.address();
  return { url: `http://127.0.0.1:${port}`, port, stop };
}

// An HTTP origin. `handler` is node:http's request listener.
export const startOrigin = (t, handler) => listen(t, http.createServer(handler));

// An origin whose first response the test writes itself.
export async function startHeldOrigin(t) {
  const arrival = gate();
  const { url } = await startOrigin(t, (_request, response) => arrival.open(response));
  return { url, response: () => withDeadline('a request', arrival.opened) };
}
