import { unlessAborted } from './async.js';
import { Call } from './call.js';
import type { Endpoint } from './endpoint.js';
import { asFetchError, FetchFailure } from './failure.js';
import { checkIntegrity } from './integrity.js';
import { closedFailure, Pool } from './pool.js';
import { nextHop } from './redirect.js';
import type { RequestLog } from './request-log.js';
import { firstHop, toRequest, type Hop } from './request.js';
import { hasBody, toBodyStream, toResponse } from './response.js';

// Letting a redirect's body end keeps the connection to the origin, and its recording whole.
const UNWANTED_BODY_GRACE_MS = 1000;

// Taken now, because a program may go on to put our fetch in its place.
const builtInFetch = globalThis.fetch;

export interface FetcherOptions {
  /** How long a body that its reader has given up may go on, before it is cancelled. */
  graceMs?: number;
  log?: RequestLog;
}

/** The steps of a fetch, from its arguments through its redirects to its Response. */
export class Fetcher {
  readonly #pool: Pool;
  readonly #calls = new Set<Call>();
  readonly #graceMs: number;
  readonly #log?: RequestLog;

  constructor(endpoint: Endpoint, { graceMs = 0, log }: FetcherOptions = {}) {
    this.#pool = new Pool(endpoint);
    this.#graceMs = graceMs;
    this.#log = log;
  }

  readonly fetch: typeof globalThis.fetch = async (input, init) => {
    const request = toRequest(input, init);
    // These never touch the network.
    if (/^(data|blob):/.test(request.url)) return builtInFetch(request);
    try {
      request.signal.throwIfAborted();
      const preparing = firstHop(request, init);
      const hop = await unlessAborted(
        this.#log?.add(request, preparing) ?? preparing,
        request.signal,
      );
      const response = await this.#follow(hop, request);
      if (request.integrity) await checkIntegrity(response, request.integrity);
      return response;
    } catch (error) {
      // This does nothing to a body that is being sent, or has been.
      request.body?.cancel(error).catch(() => {});
      throw asFetchError(error, 'fetch failed', request.signal);
    }
  };

  async close(): Promise<void> {
    for (const call of this.#calls) call.abandon(closedFailure(call.isSent), this.#graceMs);
    await this.#pool.close(Promise.all([...this.#calls].map(({ ended }) => ended)));
  }

  async #follow(hop: Hop, { signal, redirect }: Request): Promise<Response> {
    for (let followed = 0; ; followed++) {
      let call: Call | undefined;
      try {
        call = await this.#newCall(signal);
        const head = await call.send(hop);
        const next = nextHop(hop, head, redirect, followed);
        if (!next && hasBody(hop, head)) {
          const body = toBodyStream(call, head, signal, this.#graceMs);
          call = undefined;
          return toResponse(body, head, hop.url, followed > 0);
        }
        if (!next) return toResponse(null, head, hop.url, followed > 0);
        hop = next;
      } catch (error) {
        // Calls that waited for one connection share its failure, so this one gets a copy.
        if (followed === 0 || !(error instanceof FetchFailure)) throw error;
        throw new FetchFailure(error.kind, error.message, { ...error, sent: true });
      } finally {
        call?.abandon('the body is not wanted', UNWANTED_BODY_GRACE_MS);
      }
    }
  }

  async #newCall(signal: AbortSignal): Promise<Call> {
    const connection = await this.#pool.acquire(signal);
    const call = new Call(connection);
    const abort = (): void => call.abandon(signal.reason, this.#graceMs);
    signal.addEventListener('abort', abort);
    this.#calls.add(call);
    void call.ended.then(() => {
      signal.removeEventListener('abort', abort);
      this.#calls.delete(call);
      this.#pool.release(connection);
    });
    // Either can have happened since the connection became ready.
    if (signal.aborted) abort();
    else if (this.#pool.isClosed) call.abandon(closedFailure(false));
    return call;
  }
}
