// Every name of the TypeScript package as release 1.1.0 had it. This file never changes.
import {
  type Cassette,
  type CassetteMode,
  type CassetteOptions,
  type FailureKind,
  type Fetch,
  FetchFailure,
  type FetchOptions,
  type LoggedRequest,
  cassette,
  createFetch,
} from '../../client/node/dist/index.js';

const fetchOptions: FetchOptions = { url: new URL('ws://a.test'), token: 't', ca: new Uint8Array() };
const fetch: Fetch = createFetch(fetchOptions);
export const asGlobal: typeof globalThis.fetch = fetch;
await fetch.close();
await fetch[Symbol.asyncDispose]();

export const modes: CassetteMode[] = ['auto', 'record', 'replay', 'extend'];
const options: CassetteOptions = {
  mode: 'auto',
  redact: 'a',
  match: ['method', 'url'],
  ignore: ['port'],
  failOnUnused: true,
  stable: false,
  args: ['--replay-repeat'],
  program: 'exec-server',
};
const tape: Cassette = await cassette(new URL('file:///a.har'), options);
export const parts: [typeof globalThis.fetch, CassetteMode, string] = [tape.fetch, tape.mode, tape.url];
export const logged = tape.requests.map(
  (one: LoggedRequest): [string, string, Record<string, string>, string, Uint8Array] => [
    one.method,
    one.url,
    one.headers,
    one.body,
    one.bytes,
  ],
);
await tape.close();
await tape[Symbol.asyncDispose]();

export const detailsOf = (error: unknown): [FailureKind, boolean, number?, string?] | false =>
  error instanceof FetchFailure && [error.kind, error.sent, error.retryAfterMs, error.allowFlag];
