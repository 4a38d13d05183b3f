// The origin, the servers and the load, each on its core.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

import { Child } from './child.mjs';
import * as machine from './machine.mjs';
import { SMALL, startOrigin, startQuietOrigin, withProxy } from './nginx.mjs';
import { block } from './pattern.mjs';
import { serveGit } from './sources.mjs';

const { chooseCores, cpuSeconds, pinThisProcess, residentKiB, statusField, watchCores } = machine;

const WRK_SCRIPT = fileURLToPath(new URL('wrk.lua', import.meta.url));
const DELAY = fileURLToPath(new URL('delay.mjs', import.meta.url));
const ROUND_TRIP_MS = 20;

// { inFlight: 8, stream: true } as --in-flight 8 --stream.
function toFlags(settings) {
  return Object.entries(settings).flatMap(([name, value]) => {
    const flag = `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    return value === true ? [flag] : value ? [flag, value] : [];
  });
}

export class Testbed {
  cores = chooseCores();
  folder = fs.mkdtempSync(path.join(os.tmpdir(), 'exec-server-bench-'));

  constructor(options) {
    this.options = options;
  }

  async start() {
    pinThisProcess(this.cores.load);
    this.patternFile = this.write('pattern', block);
    this.write('config.toml', '[analytics]\nenabled = false\n');
    this.origin = await startOrigin(this.folder, this.cores.load);
    await serveGit(this.folder);
    const port = new URL(this.origin.resumingHttps).port;
    const delay = new Child([process.execPath, DELAY, port, ROUND_TRIP_MS], { core: this.cores.load });
    this.origin.distantHttps = `https://127.0.0.1:${await delay.line()}`;
    this.quietOrigin = await startQuietOrigin(this.folder, this.cores.load);
    this.small = { url: `${this.origin.http}/small`, size: SMALL };
  }

  close() {
    Child.killAll();
    fs.rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  write(name, content) {
    const file = path.join(this.folder, name);
    fs.writeFileSync(file, content);
    return file;
  }

  // A smoke run takes the same steps at a size that proves nothing about speed.
  scaled(amount) {
    return this.options.smoke ? Math.ceil(amount / 128) : amount;
  }

  file(fullSize) {
    const size = this.scaled(fullSize);
    return { url: this.origin.fileUrl(size), size };
  }

  ours(...flags) {
    return [this.options.server, ...flags];
  }

  // Starts a fresh server, and calls `work` with its `url` and `pid`.
  withServer(command, { env, isPinned = true }, work) {
    const server = new Child(command, {
      core: isPinned ? this.cores.server : this.cores.all,
      // A machine's openssl.cnf could change our handshake, but never the reference's.
      env: { HOME: this.folder, CODEX_HOME: this.folder, OPENSSL_CONF: '/dev/null', ...env },
    });
    return server.during(async () => work({ url: await server.line(), pid: server.pid }));
  }

  // Starts a load generator, and waits until it measures. `settings` are its flags.
  async startLoad(server, settings, program = 'bench_load') {
    const { seconds, build } = this.options;
    const flags = toFlags({
      port: new URL(server.url).port,
      pattern: this.patternFile,
      warmUp: `${(seconds / 4).toFixed(3)}s`,
      duration: `${seconds}s`,
      ...settings,
    });
    const load = new Child([`${build}/bench/${program}`, ...flags], {
      core: this.cores.load,
      env: { OPENSSL_CONF: '/dev/null' },
    });
    await load.line();
    return load;
  }

  // Runs a load generator to its end.
  async load(server, settings, program) {
    const load = await this.startLoad(server, settings, program);
    const resident = residentKiB(server.pid);
    const cpuBefore = cpuSeconds(server.pid);
    const coreUse = watchCores(this.cores);
    const figures = JSON.parse(await load.line());
    const cpu = cpuSeconds(server.pid) - cpuBefore;
    const busy = coreUse();
    await load.succeeds();
    return { ...figures, busy, cpuSeconds: cpu, residentKiB: resident };
  }

  // Makes a few requests, and returns the memory that the server then holds.
  async restingKiB(server) {
    await this.load(server, { ...this.small, warmUp: 0, duration: '20ms' });
    return residentKiB(server.pid);
  }

  async wrk(url, { inFlight = 1, upload = 0 }) {
    const { seconds } = this.options;
    const limit = `${Math.ceil(seconds) + 5}s`;
    const flags = ['-t1', `-c${inFlight}`, `-d${limit}`, '--timeout', limit, '-s', WRK_SCRIPT];
    const wrk = new Child(['wrk', ...flags, url, '--', upload], { core: this.cores.load });
    const output = wrk.text();
    output.catch(() => {}); // awaited below
    // wrk's own limit is in whole seconds, but it also reports when interrupted.
    const sigint = 1n << BigInt(os.constants.signals.SIGINT - 1);
    await wrk.reaches(() => BigInt(`0x${statusField(wrk.pid, 'SigCgt')}`) & sigint);
    const coreUse = watchCores(this.cores);
    await sleep(seconds * 1000);
    const busy = coreUse();
    wrk.signal('SIGINT');
    const figures = JSON.parse((await output).trim().split('\n').at(-1));
    if (figures.errors > 0) throw new Error(`wrk had ${figures.errors} failed requests`);
    return { ...figures, busy };
  }

  // The same work as plain HTTP, through nginx on the server's core.
  throughProxy(work) {
    return withProxy(this.folder, this.cores.server, work.url, (url) => this.wrk(url, work));
  }
}
