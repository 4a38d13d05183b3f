// A WebSocket that Playwright has recorded in Chromium, in each form that it can save.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { on, once } from 'node:events';
import http from 'node:http';
import { test } from 'node:test';

import WebSocket, { WebSocketServer } from 'ws';

import { defer } from '../common/node/cleanup.mjs';
import { harPath } from '../common/node/recording.mjs';
import { listen, startBridge, startServer } from '../common/node/servers.mjs';

const skip = parseInt(process.versions.node) < 20 && 'Playwright needs Node 20';

test("Playwright's WebSockets replay", { skip }, async (t) => {
  const { chromium } = await import('playwright-core');
  const server = http.createServer((_request, response) => response.end('page'));
  new WebSocketServer({ server }).on('connection', (socket) => socket.on('message', (data) => socket.send(data.reverse())));
  const origin = await listen(t, server);
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath, args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'] });
  defer(t, () => browser.close());

  for (const content of ['embed', 'attach']) {
    const path = harPath(t);
    const context = await browser.newContext({ recordHar: { path, content } });
    const page = await context.newPage();
    await page.goto(origin.url);
    await page.evaluate(`new Promise((resolve) => {
      const socket = new WebSocket('ws://' + location.host + '/talk');
      socket.onopen = () => socket.send('abc');
      socket.onmessage = () => socket.close();
      socket.onclose = resolve;
    })`);
    await context.close();

    const replay = await startServer(t, ['--replay', path]);
    const socket = new WebSocket(`${(await startBridge(t, origin.url, replay.url)).url}/talk`);
    const messages = on(socket, 'message');
    await once(socket, 'open');
    socket.send('abc');
    assert.deepEqual((await messages.next()).value, [Buffer.from('cba'), true]);
    socket.close();
    await once(socket, 'close');
    assert.equal((await replay.stop()).status, 0, replay.stderr);
  }
});
