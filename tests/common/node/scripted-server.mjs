import http from 'node:http';

import { WebSocketServer } from 'ws';

import { listen } from './servers.mjs';

// A server without extensions that answers each http/request with `script(peer)`, right or wrong.
// Resolves with its URL.
export async function startScriptedServer(t, script) {
  const server = http.createServer();
  new WebSocketServer({ server }).on('connection', (socket) => {
    const send = (message) => new Promise((sent) => socket.send(JSON.stringify(message), sent));
    socket.on('error', () => {});
    socket.on('message', (text) => {
      const { id, method, params } = JSON.parse(text);
      if (method === 'initialize') send({ id, result: { sessionId: 'scripted' } });
      if (method !== 'http/request') return;
      script({
        socket,
        send,
        fail: (data) => send({ id, error: { code: -32603, message: 'scripted failure', data } }),
        reply: (headers = []) => send({ id, result: { status: 200, headers, bodyBase64: '' } }),
        delta: (seq, bytes, more) =>
          send({
            method: 'http/request/bodyDelta',
            params: {
              requestId: params.requestId,
              seq,
              deltaBase64: Buffer.from(bytes).toString('base64'),
              ...more,
            },
          }),
      });
    });
  });
  return (await listen(t, server)).url.replace('http', 'ws');
}
