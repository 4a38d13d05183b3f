// The ways out that are not files or the network. Each socket here is the test's own.
import assert from 'node:assert/strict';
import fs from 'node:fs';

import { listenOnSockets, testAsEach } from '../../common/node/run-scene.mjs';

const ALLOW = ['--allow', 'api.example'];
const knock = (paths) => `for path in ${paths.join(' ')}; do curl -s --unix-socket "$path" http://host/; done; true`;
const serve = (name) => `
import socket, sys
server = socket.socket(socket.AF_UNIX); server.bind("${name}"); server.listen()
print("ready", flush=True); peer = server.accept()[0]; peer.recv(1000); peer.send(b"HTTP/1.0 200 OK\\r\\n\\r\\nreached")`;

testAsEach('no socket of the host’s is reached, wherever it lies, unless it is named', async (t, caller) => {
  const paths = ['in the project', '~/bin/on-path', '~/data/opened', '~/.ssh/agent', '../../tmp/temporary'].map(caller.at);
  const visits = await listenOnSockets(t, caller, paths);
  const flags = [...ALLOW, '--write', caller.at('~/data')];
  const env = { PATH: `${caller.options().env.PATH}:${caller.home}/bin` };
  const script = knock(paths.map((path) => `'${path}'`));
  const undo = `unshare -rm sh -c "umount -l '${paths[0]}'; ln '${paths[0]}' alias; curl -s --unix-socket alias http://host/" 2>/dev/null`;
  assert.equal(await caller.output(flags, `${undo}; ${script}`, { env }), '');
  assert.deepEqual(visits, []);
  await caller.output([...flags, '--socket', paths[0], '--socket', paths[3]], script, { env });
  assert.deepEqual(visits, [paths[0], paths[3]]);
});

testAsEach('nor is one that was bound by a short name, moved, or bound in another network', async (_t, caller) => {
  caller.write('node_modules/.keep', '');
  const servers = [
    caller.startPlain(['python3', '-c', serve('short')], { cwd: caller.at('node_modules') }),
    caller.startPlain(['python3', '-c', serve(caller.at('before'))]),
    caller.startPlain(['unshare', '-rn', 'python3', '-c', serve('contained')]),
  ];
  for (const server of servers) assert.equal(await server.readLine(), 'ready');
  fs.renameSync(caller.at('before'), caller.at('moved'));
  const script = knock(['node_modules/short', 'moved', 'contained']);
  assert.equal(await caller.output(ALLOW, script), '');
  assert.equal(await caller.output([...ALLOW, '--unconfined'], script), 'reached'.repeat(3));
});

testAsEach('one that appears later is covered', async (t, caller) => {
  const child = caller.start(ALLOW, `echo ready; until test -f late; do sleep 0.05; done; ${knock(['late'])}`);
  assert.equal(await child.readLine(), 'ready');
  const visits = await listenOnSockets(t, caller, [caller.at('late')]);
  assert.equal((await child.wait()).status, 0);
  assert.deepEqual(visits, []);
});

testAsEach('the command’s own sockets work, also where an old one was left', async (_t, caller) => {
  caller.write('serve.py', serve('NAME').replace('"NAME"', 'sys.argv[1]'));
  const script = `rm -f own; for path in own /tmp/own /run/own ~/own; do
      rm -f $path; python3 serve.py $path | { read ready; curl -s --unix-socket $path http://host/; }
    done; true`;
  // The second run finds what the first has left.
  for (let round = 0; round < 2; round++) assert.equal(await caller.output(ALLOW, script), 'reached'.repeat(4));
});

testAsEach('there is no vsock, no typing into the terminal, and no keyring', async (_t, caller) => {
  caller.write('try.py', `
import ctypes, errno, fcntl, os, platform, socket, termios
libc = ctypes.CDLL(None, use_errno=True)
def say(result): print(errno.errorcode[ctypes.get_errno()] if result < 0 else "done")
say(libc.socket(socket.AF_VSOCK, socket.SOCK_STREAM, 0))
terminal = os.openpty()[1]
os.setsid(); fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
for high in (0, 1 << 32): say(libc.ioctl(terminal, ctypes.c_ulong(high | termios.TIOCSTI), b"x"))
keyctl = {"x86_64": 250, "aarch64": 219}[platform.machine()]
say(libc.syscall(keyctl, 0, -1, 1))
say(libc.syscall(425, 1, ctypes.create_string_buffer(120)))`);
  assert.equal(await caller.output(ALLOW, 'python3 try.py; true'), 'EAFNOSUPPORT\nEPERM\nEPERM\nENOSYS\nENOSYS\n');
});
