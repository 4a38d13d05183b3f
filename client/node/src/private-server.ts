import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { createInterface } from 'node:readline';

import { deferred } from './async.js';
import { clearInterval, setInterval } from './timers.js';

const START_TIMEOUT_MS = 30_000;
const STOP_TIMEOUT_MS = 60_000;
const MAX_PROBLEMS = 1000;
// With this much of a socket's path spent, the rest still fits in its 107 bytes.
const MAX_TEMPORARY_ROOT = 64;
// At the end of its input or at Ctrl-C, the server would save half a run as if it were whole. So
// this script holds that input open too, and kills the server if our process ends without a word.
const GUARD = 'read -r word || { kill -KILL "$1"; rm -rf -- "$2"; }';

interface LogLine {
  level: string;
  message: string;
  topic?: string;
}

function readLogLine(line: string): LogLine {
  try {
    return JSON.parse(line) as LogLine;
  } catch {
    return { level: 'error', message: line }; // a usage error
  }
}

export interface Outcome {
  /** How the server ended, such as `exited with status 1`. Absent if all went well. */
  failure?: string;
  warnings: LogLine[];
  errors: string[];
}

/** A server on a socket that only this user can reach. It does not outlive this process. */
export class PrivateServer {
  readonly url: string;
  readonly #folder: string;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #outcome = deferred<Outcome>();

  static async start(program: string, args: readonly string[]): Promise<PrivateServer> {
    const server = new PrivateServer(program, args);
    // It prints its URL once it listens.
    const listening = new Promise<void>((resolve) => server.#child.stdout.once('data', resolve));
    const outcome = await server.#within(
      START_TIMEOUT_MS,
      Promise.race([listening.then(() => undefined), server.#outcome.promise]),
    );
    if (!outcome) return server;
    const cause = outcome.errors.join('\n') || `it ${outcome.failure ?? 'ended at once'}`;
    throw new Error(`cannot start ${program}: ${cause}`);
  }

  private constructor(program: string, args: readonly string[]) {
    const root = path.resolve(tmpdir());
    const isShort = Buffer.byteLength(root) <= MAX_TEMPORARY_ROOT;
    this.#folder = mkdtempSync(path.join(isShort ? root : '/tmp', 'exec-server-'));
    this.url = `unix://${this.#folder}/socket`;
    const words = ['--exit-on-stdin-close', '--log-format=json', '--listen', this.url, ...args];
    this.#child = spawn(program, words, { detached: true });
    this.#watch();
    if (this.#child.pid !== undefined) this.#guard(this.#child.pid);
  }

  /** Lets the server finish its files, and waits for its end. */
  stop(): Promise<Outcome> {
    this.#child.stdin.end();
    return this.#within(STOP_TIMEOUT_MS, this.#outcome.promise);
  }

  /** Ends the server before it can finish its files. */
  kill(): Promise<Outcome> {
    this.#child.kill('SIGKILL');
    return this.#within(STOP_TIMEOUT_MS, this.#outcome.promise);
  }

  #guard(pid: number): void {
    const guard = spawn('/bin/sh', ['-c', GUARD, 'guard', String(pid), this.#folder], {
      detached: true,
      env: { PATH: '/usr/bin:/bin' },
      stdio: ['pipe', this.#child.stdin, 'ignore'],
    });
    // Without a shell, the server still ends with its input.
    guard.on('error', () => {}).unref();
    guard.stdin.on('error', () => {});
    this.#child.on('exit', () => guard.stdin.end('done\n'));
  }

  #watch(): void {
    const child = this.#child;
    const warnings: LogLine[] = [];
    const errors: string[] = [];
    createInterface(child.stderr).on('line', (line) => {
      const entry = readLogLine(line);
      if (entry.level === 'warn' && warnings.length < MAX_PROBLEMS) warnings.push(entry);
      if (entry.level === 'error' && errors.length < MAX_PROBLEMS) errors.push(entry.message);
    });
    child.stdout.resume();
    // The server may have gone before its input ends, and its status says why.
    child.stdin.on('error', () => {});
    child.on('error', (error: NodeJS.ErrnoException) => {
      const advice = 'there is no such program. Put it on PATH, or set EXEC_SERVER_PROGRAM.';
      errors.push(error.code === 'ENOENT' ? advice : error.message);
    });
    child.on('close', (status, signal) => {
      rmSync(this.#folder, { recursive: true, force: true });
      const failure = signal ? `was ended by ${signal}` : `exited with status ${status}`;
      this.#outcome.resolve({ failure: status === 0 ? undefined : failure, warnings, errors });
    });
    child.unref();
    for (const pipe of child.stdio) (pipe as Socket | null)?.unref();
  }

  // The timer is also what keeps this process alive for the wait.
  async #within<T>(ms: number, promise: Promise<T>): Promise<T> {
    const timer = setInterval(() => this.#child.kill('SIGKILL'), ms);
    try {
      return await promise;
    } finally {
      clearInterval(timer);
    }
  }
}
