// One WebSocket asks too much of the server, and the others go on.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { test } from 'node:test';

import { WebSocket } from 'ws';

import { defer } from '../../common/node/cleanup.mjs';
import { run } from '../../common/node/process.mjs';
import { serverBinary, startServer } from '../../common/node/servers.mjs';

async function connect(t, server) {
  const socket = new WebSocket(server.url);
  defer(t, () => socket.terminate());
  await once(socket, 'open');
  return socket;
}

// A sanitizer's allocator has its address space already, and aborts when it runs out.
const skip = /__[at]san_init/.test(fs.readFileSync(serverBinary, 'latin1')) && 'sanitizers need the address space';

test('a message that cannot be allocated closes its connection alone', { skip }, async (t) => {
  const server = await startServer(t);
  const [greedy, other] = [await connect(t, server), await connect(t, server)];
  const { pid } = server.process;
  const size = /VmSize:\s+(\d+)/.exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))[1] * 1024;
  assert.equal((await run(['prlimit', `--pid=${pid}`, `--as=${size + (16 << 20)}`])).status, 0);
  greedy.send(' '.repeat(60 << 20));
  const [code, reason] = await once(greedy, 'close');
  assert.deepEqual([code, `${reason}`], [1013, 'out of memory']);
  other.send(JSON.stringify({ id: 1, method: 'initialize', params: { clientName: 'test' } }));
  assert.ok(JSON.parse((await once(other, 'message'))[0]).result.sessionId);
});
