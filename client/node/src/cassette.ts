/// <reference lib="esnext.disposable" preserve="true" />
import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

import { toFlags } from './cassette-flags.js';
import { Endpoint } from './endpoint.js';
import { Fetcher } from './fetcher.js';
import { checkCanIntercept, intercept } from './intercept/index.js';
import { PrivateServer, type Outcome } from './private-server.js';
import { defaultProgram } from './program.js';
import { RequestLog, type LoggedRequest } from './request-log.js';

const MODES = ['auto', 'record', 'replay', 'extend'] as const;

// SDKs drop a stream as soon as they have what they need, often just before its end. Without this
// wait, chance would decide whether it is recorded as ended or as still open.
const RECORDING_GRACE_MS = 500;

/**
 * - `auto` records if the file is missing and `CI` is unset, and otherwise replays.
 * - `record` fetches everything, and replaces the file.
 * - `replay` answers from the file alone.
 * - `extend` answers from the file, and fetches and adds what it lacks.
 */
export type CassetteMode = (typeof MODES)[number];

export interface CassetteOptions {
  /** The default is `EXEC_SERVER_CASSETTE_MODE`, or else `auto`. */
  mode?: CassetteMode;
  /** Whether the global `fetch` and `node:http` go to the cassette too, until it is closed. */
  intercept?: boolean;
  /** More headers, query parameters, form fields or JSON members to keep out of the file. */
  redact?: string | readonly string[];
  /** What a request must share with an entry: `method`, `url`, `body` or `header:NAME`. */
  match?: string | readonly string[];
  /** What matching leaves out: a JSON pointer, `query:NAME`, `form:NAME` or `port`. */
  ignore?: string | readonly string[];
  /** Whether `close()` rejects if an entry was not replayed. */
  failOnUnused?: boolean;
  /** With `false`, the file keeps times and whatever else differs between runs. */
  stable?: boolean;
  /** More flags for the server. */
  args?: readonly string[];
  /** The server's program. The default is `EXEC_SERVER_PROGRAM`, the package's own, or PATH's. */
  program?: string;
}

export interface Cassette extends AsyncDisposable {
  readonly fetch: typeof globalThis.fetch;
  /** What the cassette does in this run. */
  readonly mode: Exclude<CassetteMode, 'auto'>;
  /** The calls of `fetch` so far, in order. */
  readonly requests: readonly LoggedRequest[];
  /** The private server, as a child process would take it in `EXEC_SERVER_URL`. */
  readonly url: string;
  /** Saves the recording and stops the server. Rejects after a miss, with the nearest entry. */
  readonly close: () => Promise<void>;
  /** Stops the server and leaves the file as it was. A later `close()` does nothing. */
  readonly discard: () => Promise<void>;
}

const unsaved = new Set<string>();
process.on('exit', () => {
  for (const file of unsaved)
    console.error(`${file} was not saved, because close() was not called`);
});

/** Starts a private server that records to the HAR file, or replays it. */
export async function cassette(
  file: string | URL,
  options: CassetteOptions = {},
): Promise<Cassette> {
  const name = path.resolve(file instanceof URL ? fileURLToPath(file) : file);
  const mode = chooseMode(name, options.mode ?? (process.env.EXEC_SERVER_CASSETTE_MODE || 'auto'));
  if (mode !== 'replay') mkdirSync(path.dirname(name), { recursive: true });
  if (options.intercept) checkCanIntercept();
  // Only then do entries go straight into the file.
  const original = mode === 'extend' && options.stable === false ? readFileSync(name) : undefined;
  const program = options.program ?? defaultProgram();
  const server = await PrivateServer.start(program, toFlags(name, mode, options));

  const log = new RequestLog();
  const graceMs = mode === 'replay' ? 0 : RECORDING_GRACE_MS;
  const fetcher = new Fetcher(new Endpoint(server.url), { graceMs, log });
  let release = (): void => {};
  let escape: Error | undefined;
  const save = async (): Promise<void> => {
    if (escape) return drop().then(() => Promise.reject(escape as Error));
    // The fetcher goes first, or its open streams would be recorded as cut by a shutdown.
    await fetcher.close();
    report(name, await server.stop());
  };
  const drop = async (): Promise<void> => {
    await Promise.all([fetcher.close(), server.kill()]);
    if (original) writeFileSync(name, original);
    if (mode === 'replay') return;
    rmSync(`${existsSync(name) ? realpathSync(name) : name}.partial`, { force: true });
  };
  let ending: Promise<void> | undefined;
  const end = (how: () => Promise<void>): Promise<void> => {
    if (ending) return ending;
    release();
    if (mode !== 'replay') unsaved.delete(name);
    return (ending = how());
  };
  const close = (): Promise<void> => end(save);
  const discard = (): Promise<void> => end(drop);
  if (mode !== 'replay') unsaved.add(name);
  try {
    if (options.intercept) release = intercept(name, fetcher.fetch, (error) => (escape ??= error));
  } catch (error) {
    // Another began to intercept while the server started.
    await discard();
    throw error;
  }
  return {
    fetch: fetcher.fetch,
    mode,
    requests: log.requests,
    url: server.url,
    close,
    discard,
    [Symbol.asyncDispose]: close,
  };
}

function chooseMode(file: string, wanted: string): Cassette['mode'] {
  const mode = MODES.find((known) => known === wanted);
  if (!mode) throw new TypeError(`the mode "${wanted}" is not one of ${MODES.join(', ')}`);
  if (mode === 'record') return mode;
  if (existsSync(file)) return mode === 'auto' ? 'replay' : mode;

  const isCi = !['', '0', 'false'].includes(process.env.CI?.toLowerCase() ?? '');
  if (mode === 'extend' || (mode === 'auto' && !isCi)) return 'record';
  const why = mode === 'auto' ? 'CI is set' : 'the mode is "replay"';
  throw new Error(`${file} does not exist, and it is not recorded because ${why}`);
}

function report(file: string, { failure, warnings, errors }: Outcome): void {
  if (failure) {
    const causes = errors.length > 0 ? errors : [`the server ${failure}`];
    const unused = warnings.filter(({ topic }) => topic === 'unused_entry');
    const lines = [`the cassette ${file} failed:`, ...causes, ...unused.map(({ message }) => message)];
    throw new Error(lines.join('\n  '));
  }
  for (const { topic, message } of warnings) {
    // A test could reach the network without a cassette too, so it needs no policy.
    if (topic === 'unused_entry' || topic === 'no_policy' || topic === 'hidden_credentials') continue;
    process.emitWarning(`${file}: ${message}`, 'CassetteWarning');
  }
}
