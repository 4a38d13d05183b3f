// `exec-server run` feels like running the command itself.
import assert from 'node:assert/strict';
import fs from 'node:fs';

import { isRealRoot, testAsEach } from '../../common/node/run-scene.mjs';
import { serverBinary } from '../../common/node/servers.mjs';
import { waitUntil } from '../../common/node/wait.mjs';

// With no policy at all, the server would warn on stderr.
const ALLOW = ['--allow', 'api.example'];

// The parent of each live process.
function liveProcesses() {
  const parents = new Map();
  for (const id of fs.readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
    try {
      const [state, parent] = fs.readFileSync(`/proc/${id}/stat`, 'utf8').split(') ').at(-1).split(' ');
      if (state !== 'Z') parents.set(Number(id), Number(parent));
    } catch {
      // It has just ended.
    }
  }
  return parents;
}

function descendantsOf(root) {
  const parents = liveProcesses();
  const found = [root];
  for (const id of found) found.push(...[...parents.keys()].filter((other) => parents.get(other) === id));
  return found;
}

const allEnded = (ids) => waitUntil('processes to end', () => !ids.some((id) => liveProcesses().has(id)));

testAsEach('ids, folder, streams, arguments and limits are the caller’s', async (_t, caller) => {
  const script = `id -u; id -g; pwd; umask; ulimit -n; ls /proc/self/fd; cat <&7; cat
    printf '[%s]' "$@"; grep -E '^Sig(Blk|Ign)' /proc/self/status; echo complaint >&2; touch made`;
  const command = ['sh', '-c', script, 'sh', '', 'two words', '--', '--help', '$HOME'];
  const prepare = ['sh', '-c', 'umask 027; ulimit -Sn 300; trap "" HUP; exec "$@" 7<extra', 'sh'];
  caller.write('extra', 'from descriptor 7\n');

  const inside = await caller.runPlain([...prepare, ...caller.words(ALLOW, command)], { input: 'in\n' });
  assert.equal(fs.statSync(`${caller.folder}/made`).uid, isRealRoot ? caller.id : 0);
  const outside = await caller.runPlain([...prepare, ...command], { input: 'in\n' });
  assert.ok(outside.stdout.startsWith(`${caller.id}\n${caller.id}\n${caller.folder}\n0027\n300\n`));
  assert.deepEqual(inside, outside);
  assert.deepEqual(fs.readdirSync(caller.tmp), []);
});

testAsEach('a closed stream stays closed', async (_t, caller) => {
  const words = caller.words([], 'test -e /proc/$$/fd/0 || test -e /proc/$$/fd/2 || echo closed');
  const { stdout } = await caller.runPlain(['sh', '-c', 'exec "$@" <&- 2>&-', 'sh', ...words]);
  assert.equal(stdout, 'closed\n');
});

testAsEach('the exit status or signal is the command’s, and 126 and 127 are as in env', async (_t, caller) => {
  assert.equal((await caller.run([], 'exit 42')).status, 42);
  assert.equal((await caller.run([], 'kill -TERM $$')).signal, 'SIGTERM');
  assert.equal((await caller.run([], 'kill -KILL $$')).signal, 'SIGKILL');
  assert.equal((await caller.run([], 'kill -PIPE $$')).signal, 'SIGPIPE');

  const missing = await caller.run(ALLOW, ['no-such-program']);
  assert.equal(missing.status, 127);
  assert.match(missing.stderr, /^exec-server run: cannot run no-such-program: No such file or directory\n/);
  assert.equal((await caller.run([], [caller.write('plain-text', 'hello')])).status, 126);

  const ignoringChildren = ['bash', '-c', 'trap "" CHLD; exec "$@"', 'bash'];
  assert.equal((await caller.runPlain([...ignoringChildren, ...caller.words([], ['true'])])).status, 0);
});

testAsEach('a failure of our own is 125, with its cause, and runs nothing', async (_t, caller) => {
  caller.write('bad.toml', '[[allow]]\nhots = ["a.example"]\n');
  for (const [flags, cause] of [
    [['--alow', 'a.example'], /unknown option --alow/],
    [['--port', '70000'], /`70000` is not a port/],
    [['--policy', 'bad.toml'], /bad\.toml:2.*hots/],
    [['--replay', 'missing.har'], /missing\.har/],
    [['--read', 'missing'], /cannot open missing: No such file/],
    [['--env', 'A=b'], /a variable's name, and no value/],
    [['--preset', 'nmp'], /there is no preset `nmp`; the presets are anthropic, apt, /],
    [['--audit-log', '/dev/stdout'], /give --audit-log a file or \/dev\/stderr/],
    [['--hide', '.'], /the current folder is in it/],
    [['--no-isolation', '--hide', 'bad.toml'], /need the isolation/],
    [['--forward', '3000', '--publish', '3000'], /both forwarded and published/],
    [['--server', 'ws://127.0.0.1:9'], /127\.0\.0\.1:9/],
    [['--server', 'ws://127.0.0.1:9', '--learn', 'new.toml'], /needs a private server/],
  ]) {
    const { status, stdout, stderr } = await caller.run(flags, ['touch', 'ran']);
    assert.deepEqual([status, stdout], [125, ''], stderr);
    assert.match(stderr, cause);
  }
  const { status, stderr } = await caller.runPlain([serverBinary, 'run', 'touch', 'ran']);
  assert.equal(status, 125);
  assert.match(stderr, /put the command after `--`/);
  assert.ok(!caller.exists('ran'));
  assert.deepEqual(fs.readdirSync(caller.tmp), []);
});

testAsEach('a signal arrives once, whether it was sent to us or to our group', async (_t, caller) => {
  // Python's wake-up descriptor gets a byte for each delivery.
  const script = `
import os, signal
read, write = os.pipe()
os.set_blocking(write, False)
signal.set_wakeup_fd(write)
for name in "HUP INT QUIT TERM USR1 USR2 ALRM WINCH".split():
    signal.signal(signal.Signals["SIG" + name], lambda *_: None)
print("ready", flush=True)
while (name := signal.Signals(os.read(read, 1)[0]).name) != "SIGALRM":
    print(name, flush=True)`;
  const child = caller.startPlain(['setsid', ...caller.words([], ['python3', '-c', script])]);
  assert.equal(await child.readLine(), 'ready');
  const { pid } = child.process;
  for (const signal of ['SIGHUP', 'SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGUSR1', 'SIGUSR2']) {
    for (const target of [pid, -pid]) {
      process.kill(target, signal);
      assert.equal(await child.readLine(), signal);
      // This follows the same way, so a second delivery would come before it.
      process.kill(pid, 'SIGWINCH');
      assert.equal(await child.readLine(), 'SIGWINCH');
    }
  }
  process.kill(pid, 'SIGALRM');
  assert.equal((await child.wait()).status, 0);
});

testAsEach('we stop when the command stops, and go on when it does', async (_t, caller) => {
  // A group with no parent in its session cannot be stopped, so the run gets one of its own.
  const ownGroup = ['python3', '-c', 'import os, sys; os.setpgid(0, 0); os.execvp(sys.argv[1], sys.argv[1:])'];
  // A shell can miss a trap whose signal comes just before its `read`.
  const program = `from signal import *; pthread_sigmask(SIG_BLOCK, [SIGUSR1]); print("ready")
while sigwait([SIGUSR1]): print("running")`;
  const words = caller.words([], `exec python3 -uc '${program}'`);
  const child = caller.startPlain([...ownGroup, ...words]);
  assert.equal(await child.readLine(), 'ready');
  const { pid } = child.process;
  const command = descendantsOf(pid).at(-1);
  const isStopped = (id) => fs.readFileSync(`/proc/${id}/stat`, 'utf8').includes(') T ');

  for (const [stopped, signal, continued] of [
    [command, 'SIGSTOP', command],
    [pid, 'SIGTSTP', pid],
  ]) {
    process.kill(stopped, signal);
    await waitUntil('both to stop', () => isStopped(pid) && isStopped(command));
    process.kill(continued, 'SIGCONT');
    await waitUntil('both to go on', () => !isStopped(pid) && !isStopped(command));
    process.kill(pid, 'SIGUSR1');
    assert.equal(await child.readLine(), 'running');
  }
});

testAsEach('a command that is stopped and continued without pause still ends', async (_t, caller) => {
  const script = 'sh -c "for i in \\$(seq 5000); do kill -STOP $$; kill -CONT $$; done"; echo done';
  assert.equal(await caller.output(ALLOW, script), 'done\n');
});

testAsEach('if the server is killed, requests fail and the status is 125', async (_t, caller) => {
  const child = caller.start(ALLOW, `echo ready; read line; curl -so /dev/null -w '%{http_code}\\n' api.example`);
  assert.equal(await child.readLine(), 'ready');
  const isServer = (id) => fs.readFileSync(`/proc/${id}/cmdline`, 'utf8').includes('--exit-on-stdin-close');
  const server = descendantsOf(child.process.pid).find(isServer);
  process.kill(server, 'SIGKILL');
  await allEnded([server]);
  child.process.stdin.end('\n');
  assert.match(await child.readLine(), /^50[23]$/);
  assert.equal((await child.wait()).status, 125);
  assert.match(child.stderr, /the server was killed by signal 9/);
});

for (const flags of [[], ['--no-isolation']]) {
  const script = '(setsid sleep 1000 &); sleep 1000 & echo ready; read line';

  testAsEach(`nothing outlives the command [${flags}]`, async (_t, caller) => {
    const child = caller.start(flags, script);
    assert.equal(await child.readLine(), 'ready');
    const ids = descendantsOf(child.process.pid);
    assert.equal(ids.length, 6); // run, the server, the init, the shell and two sleepers
    child.process.stdin.end('\n');
    assert.equal((await child.wait()).status, 0);
    assert.deepEqual(ids.filter((id) => liveProcesses().has(id)), []);
  });

  testAsEach(`nothing outlives kill -9 [${flags}]`, async (_t, caller) => {
    const child = caller.start(flags, script);
    assert.equal(await child.readLine(), 'ready');
    const ids = descendantsOf(child.process.pid);
    child.process.kill('SIGKILL');
    await allEnded(ids);
    assert.deepEqual(fs.readdirSync(caller.tmp).filter((name) => name.includes('-run-')), []);
  });
}

testAsEach('where namespaces are refused, it stops with the cause and the cure', async (_t, caller) => {
  const words = caller.words([], ['touch', 'ran']);
  const under = (setUp) => ['unshare', '-rm', 'sh', '-c', `${setUp} && exec "$@"`, 'sh'];
  const noNamespaces = under('echo 0 >/proc/sys/user/max_user_namespaces');
  // As in a container: a part of /proc is hidden, and /run has the engine's mark.
  const maskedProc = under(
    'mount --bind /dev/null /proc/version && mount -t tmpfs none /run && touch /run/.containerenv',
  );
  for (const [wrapper, message] of [
    [noNamespaces, /cannot make the sandbox's namespaces.*user\.max_user_namespaces=/s],
    [maskedProc, /cannot mount a \/proc.*systempaths=unconfined/s],
  ]) {
    const { status, stderr } = await caller.runPlain([...wrapper, ...words]);
    assert.equal(status, 125, stderr);
    assert.match(stderr, message);
    assert.match(stderr, /--no-isolation/);
  }
  assert.ok(!caller.exists('ran'));
  await caller.runPlain([...noNamespaces, ...caller.words(['--no-isolation'], ['touch', 'ran'])]);
  assert.ok(caller.exists('ran'));
});
