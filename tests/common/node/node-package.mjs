// The package of client/node, as scripts/test builds it.
import { cassette, createFetch } from '../../../client/node/dist/index.js';
import { defer } from './cleanup.mjs';
import { serverBinary, startReference, startServer } from './servers.mjs';

export { cassette, createFetch };

export const packageUrl = new URL('../../../client/node/dist/index.js', import.meta.url).href;

export const SERVERS = { 'exec-server': startServer, 'the reference': startReference };

// A fetch that is closed when the test ends.
export function fetchThrough(t, url, options) {
  const fetch = createFetch({ url, ...options });
  defer(t, () => fetch.close());
  return fetch;
}

// Likewise a cassette. A test that cares how it ends closes it itself.
export async function openCassette(t, file, options) {
  const tape = await cassette(file, { program: serverBinary, ...options });
  defer(t, () => tape.close().catch(() => {}));
  return tape;
}

// What assert.rejects() takes for a fetch that failed with this kind.
export const failure =
  (kind, sent, pattern = /./) =>
  (error) => {
    if (!(error instanceof TypeError)) throw error;
    const { cause } = error;
    if (cause.kind !== kind || cause.sent !== sent || !pattern.test(cause.message)) throw cause;
    return true;
  };
