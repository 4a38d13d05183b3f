// A relayed stream that `exec-server run` cuts short never looks whole.
import assert from 'node:assert/strict';

import { testAsEach } from '../../common/node/run-scene.mjs';

// Writes until the buffers on the way are full, says so, and exits when its stdin ends.
const WRITER = `
import socket, sys
peer = socket.create_connection(("localhost", 5432))
peer.settimeout(0.3)
try:
    while True: peer.send(bytes(65536))
except TimeoutError:
    print("full", flush=True)
sys.stdin.read()`;

// Reads nothing until its stdin ends.
const READER = `
import socket, sys
listener = socket.create_server(("127.0.0.1", 5432))
print("ready", flush=True)
peer, _ = listener.accept()
sys.stdin.read()
try:
    while peer.recv(1 << 20): pass
    print("whole")
except ConnectionResetError:
    print("reset")`;

async function cutBy(caller, end) {
  const reader = caller.startPlain(['python3', '-c', READER]);
  assert.equal(await reader.readLine(), 'ready');
  const writer = caller.start(['--forward', '5432'], ['python3', '-c', WRITER]);
  assert.equal(await writer.readLine(), 'full');
  end(writer.process);
  const { status } = await writer.wait();
  reader.process.stdin.end();
  assert.equal(await reader.readLine(), 'reset');
  return { status, stderr: writer.stderr };
}

testAsEach('a peer that does not read the command’s last bytes gets a reset, and the status is 125', async (_t, caller) => {
  const { status, stderr } = await cutBy(caller, (writer) => writer.stdin.end());
  assert.equal(status, 125);
  assert.match(stderr, /connection was reset: its peer had not read/);
});

testAsEach('so does a peer when `run` is killed', async (_t, caller) => {
  await cutBy(caller, (writer) => writer.kill('SIGKILL'));
});
