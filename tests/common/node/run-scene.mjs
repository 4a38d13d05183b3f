// The scene for tests of `exec-server run`. Importing this starts the test file again in a network
// of its own, where origins have real names and the usual ports, and nothing leads outside.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import os from 'node:os';
import path from 'node:path';
import { test } from 'node:test';

import { defer, tempDir } from './cleanup.mjs';
import { run, start } from './process.mjs';
import { serverBinary, sourceDir } from './servers.mjs';

// A policy takes this for a public address. Here it is one more of the loopback device's.
export const PUBLIC_ADDRESS = '11.0.0.1';
const PRESETS_NAMES = [
  ...['github.com', 'api.github.com', 'api.openai.com', 'api.anthropic.com', 'pypi.org', 'files.pythonhosted.org'],
  ...['index.crates.io', 'static.crates.io', 'proxy.golang.org', 'repo.maven.apache.org'],
];
const PUBLIC_NAMES = ['api', 'other', 'registry', 'git', 'api.git', 'deb', 'mcp'].map((name) => `${name}.example`).concat(PRESETS_NAMES);
const HOSTS = `127.0.0.1 localhost internal.example\n${PUBLIC_ADDRESS} ${PUBLIC_NAMES.join(' ')}\n`;
const USER = 4321;
const PATH = [serverBinary, process.execPath]
  .map((program) => path.dirname(program))
  .concat('/usr/local/bin', '/usr/bin', '/bin', '/usr/sbin')
  .join(':');

const attempt = ([program, ...args]) =>
  spawnSync(program, args, { encoding: 'utf8', env: { ...process.env, PATH } });

function must(...command) {
  const { status, stderr } = attempt(command);
  assert.equal(status, 0, stderr);
}

// Returns why the scene cannot be made, or never returns.
function restartInOwnNetwork() {
  const unshare = ['unshare', process.getuid() === 0 ? '-nm' : '-rnm'];
  const trial = attempt([
    ...unshare,
    ...'unshare -rnpf --mount-proc ip link add name one type veth peer name two'.split(' '),
  ]);
  if (trial.status !== 0) return `the kernel refuses namespaces here: ${trial.stderr.trim()}`;
  const { status } = spawnSync(
    unshare[0],
    [unshare[1], process.execPath, ...process.execArgv, ...process.argv.slice(1)],
    { stdio: 'inherit', env: { ...process.env, RUN_SCENE_UID: process.getuid() } },
  );
  return process.exit(status ?? 1);
}

// Returns the origins' key and certificate.
function furnish() {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'exec-server-'));
  process.on('exit', () => fs.rmSync(folder, { recursive: true }));
  fs.chmodSync(folder, 0o755);
  must('ip', 'link', 'set', 'lo', 'up');
  must('ip', 'address', 'add', PUBLIC_ADDRESS, 'dev', 'lo');
  const files = { hosts: HOSTS, 'nsswitch.conf': 'passwd: files\ngroup: files\nhosts: files\n' };
  for (const [name, content] of Object.entries(files)) {
    fs.writeFileSync(path.join(folder, name), content);
    must('mount', '--bind', path.join(folder, name), `/etc/${name}`);
  }
  const [key, file] = ['key.pem', 'origin.pem'].map((name) => path.join(folder, name));
  const names = [...PUBLIC_NAMES, 'internal.example'].map((name) => `DNS:${name}`);
  must(
    ...'openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=o'.split(' '),
    ...['-addext', `subjectAltName=${names},IP:${PUBLIC_ADDRESS}`, '-keyout', key, '-out', file],
  );
  return { key: fs.readFileSync(key), cert: fs.readFileSync(file), file };
}

const refusal = process.env.RUN_SCENE_UID === undefined && restartInOwnNetwork();
export const certificate = refusal ? undefined : furnish();

// Otherwise "root" is root of a user namespace that has one id.
export const isRealRoot = process.env.RUN_SCENE_UID === '0';

const becomeUser = isRealRoot
  ? ['setpriv', `--reuid=${USER}`, `--regid=${USER}`, '--clear-groups']
  : ['unshare', `--map-user=${USER}`, `--map-group=${USER}`];
const userTrial = refusal || attempt([...becomeUser, 'unshare', '-r', 'ls', serverBinary, process.execPath]);
const CALLERS = [
  { name: 'root', id: 0, become: [], skip: refusal },
  {
    name: 'an ordinary user',
    id: USER,
    become: becomeUser,
    skip: refusal || (userTrial.status !== 0 && `not as another user: ${userTrial.stderr.trim()}`),
  },
];

export const has = (program) => attempt(['sh', '-c', `command -v ${program}`]).status === 0;

// One who calls `exec-server run`, with a home, a project `folder` in it, and a temporary folder.
class RunCaller {
  constructor(t, { id, become }) {
    Object.assign(this, { t, id, become, mounts: [] });
    const root = this.own(fs.realpathSync(tempDir(t)));
    fs.chmodSync(root, 0o755);
    [this.home, this.tmp] = ['home', 'tmp'].map((name) => path.join(root, name));
    this.folder = path.join(this.home, 'project');
    for (const folder of [this.folder, this.tmp]) this.own(fs.mkdirSync(folder, { recursive: true }));
  }

  own(file) {
    const others = this.mounts.flatMap((folder) => ['-path', folder, '-prune', '-o']);
    if (isRealRoot) must('find', file, ...others, '-exec', 'chown', '-h', `${this.id}:${this.id}`, '{}', '+');
    return file;
  }

  // A name is in the project, unless it begins with `~/`.
  at = (name) => (name.startsWith('~/') ? path.join(this.home, name.slice(2)) : path.resolve(this.folder, name));

  // Shows a folder of the tests' own at `name`, read-only.
  mount(folder, name) {
    fs.mkdirSync(this.at(name), { recursive: true });
    this.own(this.home);
    this.mounts.push(this.at(name));
    must('mount', '--bind', '-o', 'ro', folder, this.at(name));
    defer(this.t, () => must('umount', this.at(name)));
  }

  write(name, content, mode = 0o644) {
    const file = this.at(name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, content, { mode });
    this.own(this.home);
    return file;
  }

  read = (name) => fs.readFileSync(this.at(name), 'utf8');
  exists = (name) => fs.existsSync(this.at(name));

  options({ env, ...options } = {}) {
    return { cwd: this.folder, env: { PATH, HOME: this.home, TMPDIR: this.tmp, ...env }, ...options };
  }

  // The words of `exec-server run`. A `command` that is a string is a shell script.
  words(flags, command) {
    const trust = flags.includes('--server') ? [] : ['--ca-file', certificate.file];
    const words = typeof command === 'string' ? ['sh', '-c', command] : command;
    return [serverBinary, 'run', ...trust, ...flags, '--', ...words];
  }

  // Any program, to its end or in the background.
  runPlain = (words, options) => run([...this.become, ...words], this.options(options));
  startPlain = (words, options) => start(this.t, [...this.become, ...words], this.options(options));

  run = (flags, command, options) => this.runPlain(this.words(flags, command), options);
  start = (flags, command, options) => this.startPlain(this.words(flags, command), options);

  // The stdout of a shell script that runs with no sandbox, and must succeed.
  async outside(script, options) {
    const { status, stdout, stderr } = await this.runPlain(['sh', '-ec', script], options);
    assert.equal(status, 0, stdout + stderr);
    return stdout;
  }

  // The stdout of a run that must succeed.
  async output(flags, command, options) {
    const { status, stdout, stderr } = await this.run(flags, command, options);
    assert.equal(status, 0, stdout + stderr);
    return stdout;
  }
}

// A test that runs as root and as an ordinary user. `body` takes the context and a RunCaller.
export function testAsEach(name, body, { skip = false } = {}) {
  for (const caller of CALLERS) {
    test(`${name}, as ${caller.name}`, { skip: caller.skip || skip }, (t) =>
      body(t, new RunCaller(t, caller)),
    );
  }
}

// Puts a server on a port of every address in the scene until stop() or the test's end.
export async function listenOn(t, server, port, address = '0.0.0.0') {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  await once(server.listen(port, address), 'listening');
  const stop = () =>
    new Promise((resolve) => {
      server.close(resolve);
      for (const socket of sockets) socket.destroy();
    });
  defer(t, stop);
  return stop;
}

// Unix sockets of the host's that the caller may use. Returns the list of those that get a visit.
export async function listenOnSockets(t, caller, paths) {
  const visits = [];
  for (const file of paths) {
    const server = http.createServer((_request, response) => response.end('reached'));
    server.on('connection', () => visits.push(file));
    fs.mkdirSync(path.dirname(file), { recursive: true });
    await once(server.listen(file), 'listening');
    caller.own(file);
    defer(t, () => server.close());
  }
  return visits;
}

const describe = ({ method, headers, url }, response) => response.end(`${method} ${headers.host}${url}`);

// Serves every name on ports 443 and 80. By default the body is "METHOD HOST/PATH".
export async function startSites(t, handler = describe, { httpsPort = 443, httpPort = 80 } = {}) {
  const requests = [];
  const listener = (request, response) => {
    requests.push(request);
    handler(request, response);
  };
  const servers = [https.createServer(certificate, listener), http.createServer(listener)];
  const stops = [await listenOn(t, servers[0], httpsPort), await listenOn(t, servers[1], httpPort)];
  return { requests, servers, stop: () => Promise.all(stops.map((stop) => stop())) };
}

// A command that runs an ES module's text with Node.
export const node = (script) => [process.execPath, '--input-type=module', '-e', script];

// For a command that imports the tests' own packages.
export const READ_MODULES = ['--read', path.join(sourceDir, 'tests/node_modules')];

// curl, as a tool that knows of no proxy.
export const DIRECT_CURL = 'curl -sS --noproxy "*"';
