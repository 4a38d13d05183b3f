// An origin that speaks both versions of HTTP, behind a relay that can misbehave, and a server.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import http2 from 'node:http2';
import net from 'node:net';
import path from 'node:path';
import { test } from 'node:test';

import { connectForCalls } from '../../common/node/calls.mjs';
import { makeCertificate } from '../../common/node/certificate.mjs';
import { tempDir } from '../../common/node/cleanup.mjs';
import { HTTP2, PROTOCOLS } from '../../common/node/protocols.mjs';
import { listen, startServer } from '../../common/node/servers.mjs';

export const KiB = 1 << 10;
export const MiB = 1 << 20;

let certificate;

// Each of its `pipes` is one connection. `onPipe` may take a new one over, by returning true.
async function startRelay(t, port) {
  const relay = { pipes: [], onPipe: () => false };
  const door = net.createServer({ noDelay: true }, (near) => {
    const far = net.connect({ port, host: '127.0.0.1', noDelay: true });
    const pipe = {
      near: near.on('error', () => {}).on('close', () => far.destroy()),
      far: far.on('error', () => near.destroy()),
      ports: [near.localPort, near.remotePort],
      swallow: () => [near, far].forEach((socket) => socket.unpipe().resume()),
      cut: () => near.destroy(),
    };
    relay.pipes.push(pipe);
    if (!relay.onPipe(pipe)) near.pipe(far).pipe(near);
  });
  return Object.assign(relay, await listen(t, door));
}

// `handler` is a request listener. It does not hear of /echo, nor of /hold, whose body never ends.
async function startScene(t, protocol, handler, { flags = [], origin: options } = {}) {
  certificate ??= await makeCertificate(t);
  const caFile = path.join(tempDir(t), 'origin.pem');
  fs.writeFileSync(caFile, certificate.cert);
  const requests = [];
  const origin = http2.createSecureServer({ ...certificate, allowHTTP1: true, maxSessionMemory: 1000, ...options });
  origin.maxHeaderSize = MiB;
  const sessions = [];
  origin.on('session', (session) => sessions.push(session.on('error', () => {})));
  origin.on('request', (request, response) => {
    requests.push({ path: request.url, version: request.httpVersion });
    for (const half of [request, response]) half.on('error', () => {});
    if (request.url === '/echo') request.pipe(response);
    else if (request.url === '/hold') response.write('held');
    else handler(request, response);
  });
  const relay = await startRelay(t, (await listen(t, origin)).port);
  const url = `https://127.0.0.1:${relay.port}`;
  const serverFlags = [...protocol.flags, '--ca-file', caFile, ...flags];
  const server = await startServer(t, serverFlags);

  // `get` and `post` resolve as `fetch` does. `stream` and `upload` make a Call.
  async function addClient() {
    const client = await connectForCalls(t, server.url);
    const post = (target, body) => client.fetch({ method: 'POST', url: url + target, bodyBase64: btoa(body) });
    return {
      ...client,
      post,
      get: (target, params) => client.fetch({ method: 'GET', url: url + target, ...params }),
      stream: (target, params) => client.start({ method: 'GET', url: url + target, streamRequest: false, ...params }),
      upload: (target, params) => client.start({ method: 'POST', url: url + target, ...params }),
      async expectEcho(text = 'echo') {
        const { error, body } = await post('/echo', text);
        assert.deepEqual([error, String(body)], [undefined, text]);
      },
    };
  }
  const client = await addClient();
  return { url, origin, sessions, requests, relay, server, serverFlags, client, addClient };
}

function testOver(protocols, name, body) {
  for (const protocol of protocols) {
    test(`${name} (${protocol.name})`, { skip: protocol.skip }, (t) =>
      body({ t, protocol, start: (handler, options) => startScene(t, protocol, handler, options) }),
    );
  }
}

// A row of the table: the same fault must have the same result over each protocol.
export const row = (name, body) => testOver(PROTOCOLS, name, body);

// For what HTTP/1.1 has no word for.
export const http2Row = (name, body) => testOver([HTTP2], name, body);

export const versionsOf = (scene) => [...new Set(scene.requests.map(({ version }) => version))];

export const grant = ({ caller, requestId }) => caller.notify('http/request/credit', { requestId, bytes: 1 << 30 });

export const cancel = ({ caller, requestId }) => caller.notify('http/request/cancel', { requestId });
