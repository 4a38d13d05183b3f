import type { Call } from './call.js';
import { decoded } from './decode.js';
import { asFetchError } from './failure.js';
import type { Head } from './protocol.js';
import type { Hop } from './request.js';

// A body that is neither read nor cancelled would hold its transfer open for ever.
const forgotten = new FinalizationRegistry<Call>((call) => call.abandon('the body was not read'));

export function hasBody({ method }: Hop, { status }: Head): boolean {
  return method !== 'HEAD' && ![101, 204, 205, 304].includes(status);
}

async function* bytesOf(call: Call): AsyncGenerator<Uint8Array> {
  for (let bytes = await call.read(); bytes; bytes = await call.read()) yield bytes;
}

// The reference is weak, or the signal would keep a forgotten body from being collected.
function failOnAbort(body: WeakRef<{ error(reason: unknown): void }>, signal: AbortSignal): void {
  const fail = (): void => body.deref()?.error(signal.reason);
  if (signal.aborted) fail();
  else signal.addEventListener('abort', fail);
}

/** A stream that takes from the call only what its reader asks for. */
export function toBodyStream(
  call: Call,
  head: Head,
  signal: AbortSignal,
  graceMs: number,
): ReadableStream<Uint8Array> {
  const chunks = decoded(bytesOf(call), head.headers.get('content-encoding'));
  const stream = new ReadableStream({
    type: 'bytes',
    start: (controller) => failOnAbort(new WeakRef(controller), signal),
    async pull(controller) {
      try {
        const next = await chunks.next();
        // A copy, because enqueue() takes the whole ArrayBuffer away, and Buffers share theirs.
        if (!next.done) return controller.enqueue(new Uint8Array(next.value));
        controller.close();
        (controller.byobRequest as { respond(size: number): void } | undefined)?.respond(0);
      } catch (error) {
        throw asFetchError(error, 'terminated', signal);
      }
    },
    cancel: (reason) => call.abandon(reason, graceMs),
  });
  forgotten.register(stream, call);
  return stream;
}

export function toResponse(
  body: ReadableStream<Uint8Array> | null,
  { status, statusText, headers }: Head,
  url: URL,
  redirected: boolean,
): Response {
  const response = new Response(body, {
    status: status >= 200 && status <= 599 ? status : 500,
    statusText: statusText.replace(/[^\t -~\x80-\xff]/g, ' '),
    headers,
  });
  return withFacts(response, { status, url: url.href, redirected, type: 'basic' });
}

// The constructor cannot set these, and refuses some statuses that origins do send.
function withFacts(response: Response, facts: Partial<Response>): Response {
  const clone = (): Response => withFacts(Response.prototype.clone.call(response), facts);
  for (const [name, value] of Object.entries({ ...facts, clone })) {
    Object.defineProperty(response, name, {
      value,
      configurable: true,
      writable: name === 'clone',
    });
  }
  return response;
}
