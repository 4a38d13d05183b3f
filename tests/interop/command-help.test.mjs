// --help, the manual page and shell completion, each read by the program that it is made for.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';

import { tempDir } from '../common/node/cleanup.mjs';
import { run } from '../common/node/process.mjs';
import { connect } from '../common/node/rpc.mjs';
import { serverBinary, startServer } from '../common/node/servers.mjs';

async function output(command, options) {
  const { status, stdout, stderr } = await run(command, options);
  assert.deepEqual([status, stderr], [0, ''], stdout);
  return stdout;
}

const ours = (...args) => output([serverBinary, ...args]);
const lines = (text) => text.split('\n').filter(Boolean);

const overview = await ours('--help');
const commands = [...overview.matchAll(/^ {2}exec-server ([a-z]+) {2,}/gm)].map(([, name]) => name);
const flagsIn = (help) => [...help.matchAll(/^ {2}(?:-\S+, )?(--[\w.-]+)/gm)].map(([, f]) => f);

test('--help leads with the commands and an example, and `help COMMAND` works', async () => {
  for (const name of ['run', 'proxy', 'fetch', 'bridge', 'check', 'token'])
    assert.ok(commands.includes(name));
  assert.match(overview, /Commands.*Example:\n {2}exec-server .*Usage: .*--listen URL/s);
  assert.match(await ours('help', 'run'), /^Usage: exec-server run \[OPTIONS\] -- COMMAND/m);
  assert.equal(await ours('help'), overview);
  assert.equal(await ours('help', 'fetch'), await ours('fetch', '--help'));
});

test('--version names the libraries on a line of their own', async () => {
  assert.match(await ours('--version'), /^exec-server \d+\.\d+\.\d+\nlibcurl\/\S+ OpenSSL\/.*\n$/);
});

test('the manual page is valid, and has every flag of every command', async () => {
  const input = await ours('manual');
  const lint = await run(['mandoc', '-Tlint', '-Wwarning'], { input });
  assert.deepEqual(
    lines(lint.stdout).filter((line) => !line.includes('missing date')),
    [],
  );
  const page = (await output(['mandoc', '-Tascii'], { input })).replace(/.[\b]/g, '');
  const [server, ...parts] = page.split(/^[A-Z]+ COMMAND$/m);
  assert.equal(parts.length, commands.length);
  const helps = [overview, ...(await Promise.all(commands.map((name) => ours(name, '--help'))))];
  for (const [index, part] of [server, ...parts].entries()) {
    assert.ok(flagsIn(helps[index]).includes('--help'));
    for (const flag of flagsIn(helps[index])) assert.ok(part.includes(flag), flag);
  }
});

// Each prints what its shell offers at the end of the line in $LINE, with the script in $SCRIPT.
const SHELLS = {
  bash: [
    'bash',
    '-c',
    `source "$SCRIPT"; read -ra COMP_WORDS <<<"$LINE"; [[ $LINE == *' ' ]] && COMP_WORDS+=('')
    COMP_CWORD=$((\${#COMP_WORDS[@]} - 1))
    _exec_server exec-server "\${COMP_WORDS[-1]}" "\${COMP_WORDS[-2]}"
    printf '%s\\n' "\${COMPREPLY[@]}"`,
  ],
  fish: ['fish', '--no-config', '-c', 'source $SCRIPT; complete -C "$LINE" | cut -f1'],
  // zsh completes only at a terminal, so one is made, and told to insert all the matches.
  zsh: [
    'zsh',
    '-fc',
    `zmodload zsh/zpty; zpty shell zsh -fi
    zpty -w shell 'autoload compinit; compinit -uD; source $SCRIPT'
    zpty -w shell 'all() { _main_complete; compstate[insert]=all }; zle -C all complete-word all'
    zpty -w shell 'exec-server() { print -l -- $@ > $SCRIPT.out; exit }; bindkey "^I" all'
    zpty -w shell "$LINE"$'\\t'
    zpty -r shell ignored 'until it exits'
    tail -n +$((\${#\${(s: :)\${:-$LINE-}}} - 1)) $SCRIPT.out`,
  ],
};

for (const [shell, command] of Object.entries(SHELLS)) {
  test(`${shell} completes commands, flags and their values`, async (t) => {
    const folder = tempDir(t);
    const env = { HOME: folder, SCRIPT: path.join(folder, 'script'), TERM: 'dumb' };
    fs.writeFileSync(env.SCRIPT, await ours('completion', shell));
    const offers = async (words) =>
      lines(await output(command, { env: { ...env, LINE: `exec-server ${words}` } }))
        .map((word) => word.replace(/=$/, ''))
        .sort();

    assert.deepEqual(await offers(''), commands.toSorted());
    assert.deepEqual(await offers('--log-'), ['--log-format', '--log-level']);
    assert.deepEqual(await offers('--log-format '), ['json', 'text']);
    assert.deepEqual(await offers('run --poli'), ['--policy']);
    assert.deepEqual(await offers('check --skip'), ['--skip-secret-values']);
    assert.deepEqual(await offers('fetch --server'), ['--server', '--server-ca-file']);
  });
}

test('completion says which shells it knows', async () => {
  for (const args of [[], ['csh']]) {
    const { status, stdout, stderr } = await run([serverBinary, 'completion', ...args]);
    assert.deepEqual([status, stdout], [2, '']);
    assert.match(stderr, /bash.*zsh.*fish/);
  }
});

test("the reference's flags with no meaning here give one warning each, without values", async (t) => {
  const flags = `-c key="private" --config=a.b=1 --enable one --enable two --disable three
    --strict-config --proxy-private-ips-via-upstream --linux-sandbox-pid-namespace inherit
    --linux-sandbox-transparent-tcp --tcp-upstream-proxy proxy.example:1`;
  const server = await startServer(t, flags.split(/\s+/));
  const { caller } = await connect(t, server.url);
  assert.deepEqual(await caller.call('environment/status'), { status: 'ready' });
  assert.equal((await server.stop()).status, 0);
  const warned = [...server.stderr.matchAll(/warn: (\S+) is ignored/g)].map(([, flag]) => flag);
  assert.deepEqual(warned.sort(), [...new Set(flags.match(/--[a-z-]+/g))].sort());
  assert.doesNotMatch(server.stderr, /"private"|proxy\.example/);
});
