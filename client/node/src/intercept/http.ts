import http, { type ClientRequest } from 'node:http';
import https from 'node:https';
import { syncBuiltinESMExports } from 'node:module';

import { getRawRequest, type HttpRequestEventMap } from '@mswjs/interceptors';
import { ClientRequestInterceptor } from '@mswjs/interceptors/ClientRequest';

import { FetchFailure } from '../failure.js';
import { noUpgrade, relay, type AnyFetch } from './relay.js';

type Intercepted = HttpRequestEventMap['request'][0];

// By these, clients decide whether to try again.
const CODES: Record<string, string> = {
  dns: 'ENOTFOUND',
  connect: 'ECONNREFUSED',
  timeout: 'ETIMEDOUT',
  protocol: 'ECONNRESET',
  truncated: 'ECONNRESET',
};

// What the modules had before, for as long as they are intercepted.
let originals: [typeof http.request, typeof https.request] | undefined;

/** For our own connections to a server, which `open` must begin before it returns. */
export function unintercepted<T>(open: () => T): T {
  if (!originals) return open();
  const patched = [http.request, https.request] as const;
  [http.request, https.request] = originals;
  try {
    return open();
  } finally {
    [http.request, https.request] = patched;
  }
}

/** Sends the requests of `node:http` and `node:https` to `fetch`. Returns what undoes that. */
export function interceptHttp(fetch: AnyFetch, onEscape: (error: Error) => void): () => void {
  const unguard = guardAgents(onEscape);
  const interceptor = new ClientRequestInterceptor();
  // The interceptor awaits its listeners, and lets a request through that none has answered.
  // eslint-disable-next-line @typescript-eslint/no-misused-promises
  interceptor.on('request', (intercepted) => answer(fetch, intercepted));
  originals = [http.request, https.request];
  interceptor.apply();
  syncBuiltinESMExports();
  return () => {
    interceptor.dispose();
    unguard();
    originals = undefined;
    syncBuiltinESMExports();
  };
}

interface AgentInside {
  addRequest: (request: ClientRequest, options: { socketPath?: string }) => void;
}

// A module that took `request` before we patched it ends up here, with an agent of Node's own.
function guardAgents(onEscape: (error: Error) => void): () => void {
  const prototype = http.Agent.prototype as unknown as AgentInside;
  const { addRequest } = prototype;
  prototype.addRequest = function (this: AgentInside, request, options) {
    const isCaught = this.constructor.name.startsWith('Mock');
    if (isCaught || options.socketPath) return addRequest.call(this, request, options);
    const error = new Error(
      `the request to ${request.host} cannot be intercepted, because its module took \`request\` from node:http before the cassette began. Load it later, or use \`exec-server run --cassettes\``,
    );
    onEscape(error);
    process.nextTick(() => request.emit('error', error));
  };
  return () => void (prototype.addRequest = addRequest);
}

async function answer(fetch: AnyFetch, { request, controller }: Intercepted): Promise<void> {
  const outgoing = getRawRequest(request) as (ClientRequest & { socketPath?: string }) | undefined;
  if (outgoing?.socketPath) return;
  const { method, headers } = request;
  // The interceptor would take such a path for another host.
  const url = outgoing?.path.startsWith('//')
    ? `${outgoing.protocol}//${headers.get('host')}${outgoing.path}`
    : request.url;
  if (!request.body && (Number(headers.get('content-length')) > 0 || headers.has('transfer-encoding')))
    return controller.errorWith(new Error(`a ${method} with a body cannot be intercepted: ${url}`));
  // Not at once: the interceptor is still parsing the head, and would lose a body that came now.
  if (headers.has('expect')) setImmediate(() => outgoing?.emit('continue'));
  if (headers.has('upgrade')) return controller.errorWith(noUpgrade(url));
  const gone = new AbortController();
  outgoing?.once('close', () => gone.abort());
  try {
    const body = new Uint8Array(await request.arrayBuffer());
    controller.respondWith(await relay(fetch, url, { method, headers, body, signal: gone.signal }));
  } catch (error) {
    const { cause } = error as Error;
    const failure = cause instanceof FetchFailure ? cause : undefined;
    if (failure) Object.assign(failure, { code: CODES[failure.kind] });
    controller.errorWith(failure ?? error);
  }
}
