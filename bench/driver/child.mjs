import { spawn } from 'node:child_process';
import path from 'node:path';
import readline from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const LONGEST_LIFE_MS = 3_600_000;

export class Child {
  static stopSignal = 'SIGKILL';
  static #running = new Set();
  #process;
  #lines;
  #errors = '';
  #ended;

  static running() {
    return [...Child.#running];
  }

  static killAll(spared = []) {
    for (const child of Child.#running) if (!spared.includes(child)) child.signal('SIGKILL');
  }

  // The environment is bare, so that no proxy or CA variable of the caller's has a say.
  constructor(command, { core, cwd, env } = {}) {
    const [program, ...args] = core === undefined ? command : ['taskset', '-c', core, ...command];
    this.name = path.basename(command[0]);
    this.#process = spawn(program, args.map(String), {
      cwd,
      env: { PATH: `${process.env.PATH}:/usr/sbin`, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
      timeout: LONGEST_LIFE_MS,
    });
    this.pid = this.#process.pid;
    this.output = this.#process.stdout;
    this.#process.stderr.on('data', (text) => (this.#errors = (this.#errors + text).slice(-4000)));
    this.#process.on('error', (error) => (this.#errors += error.message));
    this.#ended = new Promise((resolve) => {
      this.#process.on('close', (status, signal) => resolve(status ?? signal));
    });
    Child.#running.add(this);
    this.#ended.then(() => Child.#running.delete(this));
  }

  async line() {
    this.#lines ??= readline.createInterface(this.output)[Symbol.asyncIterator]();
    const { value, done } = await this.#lines.next();
    if (done) throw this.#failure(await this.#ended);
    return value;
  }

  // All of stdout, from a program that must succeed.
  async text() {
    let text = '';
    for await (const piece of this.output) text += piece;
    await this.succeeds();
    return text;
  }

  async succeeds() {
    const status = await this.#ended;
    if (status !== 0) throw this.#failure(status);
  }

  // For a state that the child does not announce.
  async reaches(condition) {
    for (let tries = 0; tries < 6000; ++tries) {
      if (!Child.#running.has(this)) throw this.#failure(await this.#ended);
      if (await condition()) return;
      await sleep(5);
    }
    throw new Error(`${this.name} did not get ready`);
  }

  signal(name) {
    this.#process.kill(name);
  }

  // Runs `work` and then stops the child, which must not have ended by itself.
  async during(work) {
    try {
      return await work(this);
    } finally {
      await this.#stop();
    }
  }

  async #stop() {
    this.signal(Child.stopSignal);
    this.output.resume();
    const status = await this.#ended;
    if (status !== (Child.stopSignal === 'SIGKILL' ? 'SIGKILL' : 0)) throw this.#failure(status);
  }

  #failure(status) {
    return new Error(`${this.name} ended with ${status}\n${this.#errors}`.trim());
  }
}
