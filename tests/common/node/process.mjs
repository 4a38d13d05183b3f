import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import readline from 'node:readline';

import { defer } from './cleanup.mjs';
import { waitUntil, withDeadline } from './wait.mjs';

const INHERITED = /^(PATH|LD_LIBRARY_PATH|ASAN_SYMBOLIZER_PATH|(A|L|T|UB)SAN_OPTIONS)$/;
const CRASH_SIGNALS = ['SIGABRT', 'SIGBUS', 'SIGFPE', 'SIGILL', 'SIGSEGV', 'SIGTRAP'];

// A child that sees none of our environment but INHERITED, so no proxy or token leaks into it.
export class Child {
  stderr = '';
  #lines;

  constructor([program, ...args], { env = {}, cwd } = {}) {
    const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
    this.process = spawn(program, args, { cwd, env: { ...Object.fromEntries(inherited), ...env } });
    this.process.stderr.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    // A child may end without reading its input.
    this.process.stdin.on('error', () => {});
    this.process.on('error', (error) => (this.stderr += error.message));
    this.exited = new Promise((resolve) => {
      this.process.on('close', (status, signal) => resolve({ status, signal }));
    });
  }

  async readLine() {
    this.#lines ??= readline.createInterface(this.process.stdout)[Symbol.asyncIterator]();
    const { done, value } = await withDeadline('a line of output', this.#lines.next());
    if (!done) return value;
    const { status, signal } = await this.wait();
    throw new Error(`${this.process.spawnfile} ended (${signal ?? status}): ${this.stderr}`);
  }

  waitForStderr(text) {
    return waitUntil(`"${text}" on stderr`, () => this.stderr.includes(text));
  }

  // Resolves with { status, signal }. A crash or a sanitizer's report fails the test.
  async wait() {
    const end = await withDeadline(`${this.process.spawnfile} to exit`, this.exited);
    assert.ok(!CRASH_SIGNALS.includes(end.signal), `${end.signal}: ${this.stderr}`);
    assert.ok(!/Sanitizer|runtime error:/.test(this.stderr), this.stderr);
    return end;
  }

  // SIGTERM, and again every two seconds to cut a drain short.
  async stop() {
    this.process.stdin.end();
    this.process.stdout.resume();
    this.process.kill();
    const repeat = setInterval(() => this.process.kill(), 2000);
    try {
      return await this.wait();
    } finally {
      clearInterval(repeat);
      this.process.kill('SIGKILL');
    }
  }
}

// A child that is stopped when the test ends.
export function start(t, command, options) {
  const child = new Child(command, options);
  defer(t, () => child.stop());
  return child;
}

// Runs a program to its end. `bytes` is stdout as a Buffer.
export async function run(command, { input, ...options } = {}) {
  const child = new Child(command, options);
  const pieces = [];
  child.process.stdout.on('data', (piece) => pieces.push(piece));
  child.process.stdin.end(input);
  try {
    const end = await child.wait();
    const bytes = Buffer.concat(pieces);
    return { ...end, bytes, stdout: bytes.toString(), stderr: child.stderr };
  } finally {
    child.process.kill('SIGKILL');
  }
}
