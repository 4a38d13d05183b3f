// `exec-server run` under an interactive shell, on a real terminal.
import assert from 'node:assert/strict';

import { run } from '../../common/node/process.mjs';
import { DIRECT_CURL, certificate, startSites, testAsEach } from '../../common/node/run-scene.mjs';
import { waitUntil } from '../../common/node/wait.mjs';

const [CTRL_C, CTRL_Z] = ['\x03', '\x1a'];

async function openTerminal(caller) {
  const child = caller.startPlain(['script', '-qfec', 'exec bash --norc --noediting -i', '/dev/null'], {
    env: { RUN: `exec-server run --ca-file ${certificate.file} --` },
  });
  let screen = '';
  child.process.stdout.setEncoding('utf8').on('data', (text) => (screen += text));
  const terminal = {
    child,
    type: (keys) => child.process.stdin.write(keys),
    async exit() {
      terminal.type('exit\n');
      await child.wait();
    },
    // Waits for `pattern`, and forgets the screen up to its end.
    async expect(pattern) {
      const match = await waitUntil(pattern, () => pattern.exec(screen)).catch((error) =>
        assert.fail(`${error.message} in:\n${screen}`),
      );
      screen = screen.slice(match.index + match[0].length);
      return match;
    },
  };
  terminal.type('stty -echo; PS1="outer$((1))> "; tty\n');
  [terminal.device] = await terminal.expect(/\/dev\/pts\/\d+/);
  await terminal.expect(/outer1> /);
  return terminal;
}

testAsEach('Ctrl-C ends the command, and the shell sees the signal', async (_t, caller) => {
  const terminal = await openTerminal(caller);
  terminal.type(`$RUN sh -c 'echo "by $((6 * 7))" >$(tty); exec sleep 1000'; echo not reached\n`);
  await terminal.expect(/by 42/);
  terminal.type(CTRL_C);
  const { input } = await terminal.expect(/outer1> /);
  assert.doesNotMatch(input, /not reached/);
  terminal.type('echo "status $?"\n');
  await terminal.expect(/status 130/);
  await terminal.exit();
});

testAsEach('a command that handles Ctrl-C and resizing keeps its network', async (t, caller) => {
  await startSites(t);
  caller.write(
    'handler.sh',
    `trap '${DIRECT_CURL} https://api.example/after-interrupt' INT
     trap 'echo "size $(stty size)"; exit 3' WINCH
     echo ready; while :; do sleep 1000 & wait; done`,
  );
  const terminal = await openTerminal(caller);
  terminal.type('$RUN sh handler.sh; echo "status $?"\n');
  await terminal.expect(/ready/);
  terminal.type(CTRL_C);
  await terminal.expect(/GET api.example\/after-interrupt/);
  await run(['stty', '-F', terminal.device, 'rows', '31']);
  await terminal.expect(/size 31 \d+\s.*status 3/s);
  await terminal.exit();
});

testAsEach('Ctrl-Z, bg and fg work, and so does the network afterwards', async (t, caller) => {
  await startSites(t);
  const terminal = await openTerminal(caller);
  terminal.type(`set -b; $RUN sh -c 'echo ready; read path; curl -sS https://api.example/$path'\n`);
  await terminal.expect(/ready/);
  terminal.type(CTRL_Z);
  await terminal.expect(/Stopped.*outer1> /s);
  // In the background it reads the terminal, which stops it again.
  terminal.type('bg; wait %1; echo "status $?"\n');
  await terminal.expect(/status 149/);
  terminal.type('fg; echo " status $?"\nresumed\n');
  await terminal.expect(/GET api.example\/resumed status 0/);
  await terminal.exit();
});

testAsEach('an interactive shell has job control inside, and gives the terminal back', async (_t, caller) => {
  caller.write('script.sh', `$RUN bash --norc --noediting -i; read line; echo "read $line"`);
  const terminal = await openTerminal(caller);
  terminal.type('sh script.sh\n');
  terminal.type(`PS1="inner> "; sh -c 'echo ready; exec sleep 1000'\n`);
  await terminal.expect(/ready/);
  terminal.type(CTRL_Z);
  await terminal.expect(/Stopped.*inner> /s);
  terminal.type('disown -a; exit 0\nback\n');
  await terminal.expect(/read back/);
  await terminal.exit();
});

testAsEach('an interactive sh ends with its own status', async (_t, caller) => {
  const terminal = await openTerminal(caller);
  terminal.type('$RUN sh; echo "status $?"\nexit 7\n');
  const [text] = await terminal.expect(/.*status \d+/s);
  assert.match(text, /[#$] (exit\s+)?exec-server run: the command was kept .*\n.*\nstatus 7$/s);
  await terminal.exit();
});

testAsEach('a terminal that closes hangs the command up', async (_t, caller) => {
  const terminal = await openTerminal(caller);
  terminal.type(`exec $RUN sh -c 'trap "touch hung-up; exit" HUP; echo ready; sleep 1000 & wait'\n`);
  await terminal.expect(/ready/);
  terminal.child.process.kill('SIGKILL');
  await waitUntil('the hang-up', () => caller.exists('hung-up'));
});
