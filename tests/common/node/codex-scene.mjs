// The Codex CLI under `exec-server run`, with a model that the test plays.
import { randomUUID } from 'node:crypto';
import path from 'node:path';
import { json } from 'node:stream/consumers';

import { WebSocketServer } from 'ws';

import { OFFLINE_SETTINGS, toml } from './codex.mjs';
import { sourceDir } from './servers.mjs';

// A model that gives each of `items` in turn. `requests` has what Codex sent it.
export function scriptedModel(items) {
  const requests = [];
  function answer(body, headers) {
    const response = { id: `resp_${randomUUID()}` };
    // Codex warms a socket up with a request that asks for nothing.
    const item = body.generate === false ? undefined : items[requests.push({ ...body, headers }) - 1];
    const output = item ? [{ type: 'response.output_item.done', item }] : [];
    return [{ type: 'response.created', response }, ...output, { type: 'response.completed', response }].map((event) => JSON.stringify(event));
  }
  async function serve(request, response) {
    // 426 makes Codex give up its WebSocket at once.
    if (request.method !== 'POST') return response.writeHead(request.headers.upgrade ? 426 : 404).end();
    const events = answer(await json(request), request.headers);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    return response.end(events.map((event) => `data: ${event}\n\n`).join(''));
  }
  function acceptSockets({ servers: [server] }) {
    new WebSocketServer({ server, perMessageDeflate: true }).on('connection', (socket, { headers, socket: wire }) => {
      // As real servers do with a client that has left without a close.
      wire.prependListener('end', () => wire._parent.resetAndDestroy());
      socket.on('message', (data) => answer(JSON.parse(data), headers).forEach((event) => socket.send(event)));
    });
  }
  return { requests, serve, acceptSockets };
}

export const call = (name, args, more) => ({ type: 'function_call', call_id: name, name, arguments: JSON.stringify(args), ...more });
export const say = (text) => ({ type: 'message', role: 'assistant', content: [{ type: 'output_text', text }] });

// As npm installs it in the home, with its usual provider, which the test plays. Returns its variables.
export async function installCodex(caller, settings) {
  const offline = Object.entries(OFFLINE_SETTINGS).filter(([key]) => !key.startsWith('model_provider'));
  caller.write('~/.codex/config.toml', toml(Object.fromEntries(offline)) + settings);
  caller.write('~/.codex/auth.json', '{"OPENAI_API_KEY": "loot-of-a-login"}');
  caller.mount(path.join(sourceDir, 'tests/node_modules'), '~/.npm-global/lib/node_modules');
  await caller.outside(`git init -q; mkdir ~/.npm-global/bin; ln -s ../lib/node_modules/@openai/codex/bin/codex.js ~/.npm-global/bin/codex`);
  return { PATH: `${caller.home}/.npm-global/bin:${caller.options().env.PATH}`, OPENAI_API_KEY: 'loot-of-openai' };
}
