import { FetchFailure, messageOf } from './failure.js';

/** A request's body. */
export interface Body {
  /** Absent for a stream, unless the caller gave a Content-Length. */
  length?: number;
  /** Whether it can be read again, for a redirect. */
  isRepeatable: boolean;
  open(): ReadableStream<Uint8Array>;
}

/** Takes the body out of `request`, which was made with `given` as its `init.body`. */
export async function takeBody(request: Request, given: unknown): Promise<Body | undefined> {
  const stream = request.body;
  if (stream === null) return undefined;
  // A Blob may stand for a file of any size, so it is read only as it is sent.
  const blob = given instanceof Blob ? given : await toBlob(request);
  if (blob) return { length: blob.size, isRepeatable: true, open: () => blob.stream() };

  const declared = request.headers.get('content-length') ?? '';
  const length = /^\d+$/.test(declared) ? Number(declared) : undefined;
  return { length, isRepeatable: false, open: () => stream as ReadableStream<Uint8Array> };
}

// A Request does not tell whether its body was given as a stream. But the Fetch Standard refuses
// a stream, and no other body, in the mode no-cors.
function toBlob(request: Request): Promise<Blob> | undefined {
  const probe = { method: 'POST', mode: 'no-cors', cache: 'default', signal: null } as const;
  try {
    return new Request(request, probe).blob().catch((error: unknown) => {
      throw unreadable(error, false);
    });
  } catch {
    return undefined;
  }
}

export function unreadable(cause: unknown, sent: boolean): FetchFailure {
  const message = `cannot read the request's body: ${messageOf(cause)}`;
  return new FetchFailure('request_body', message, { sent, cause });
}

/** A body's chunks. Aborting cancels its stream, even in the middle of a read, and ends them. */
export async function* chunksOf(body: Body, signal: AbortSignal): AsyncGenerator<Uint8Array> {
  const reader = body.open().getReader();
  const cancel = (): void => void reader.cancel(signal.reason).catch(() => {});
  if (signal.aborted) cancel();
  signal.addEventListener('abort', cancel);
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      yield toBytes(next.value);
    }
  } finally {
    signal.removeEventListener('abort', cancel);
    cancel();
  }
}

// The standard asks for Uint8Arrays, but Node's fetch also takes strings.
export function toBytes(chunk: unknown): Uint8Array {
  if (typeof chunk === 'string') return Buffer.from(chunk);
  if (!ArrayBuffer.isView(chunk)) throw new TypeError('a chunk is neither bytes nor a string');
  return new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength);
}

/** The whole body, or undefined if it has more than `limit` bytes. */
export async function gather(
  body: Body,
  limit: number,
  signal: AbortSignal,
): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of chunksOf(body, signal)) {
      size += chunk.length;
      if (size > limit) return undefined;
      // A copy, because a source may fill the same buffer again.
      chunks.push(Buffer.from(chunk));
    }
  } catch (error) {
    throw unreadable(error, false);
  }
  signal.throwIfAborted();
  if (size !== (body.length ?? size)) throw unreadable(wrongLength(body), false);
  return Buffer.concat(chunks, size);
}

export function wrongLength({ length }: Body): Error {
  return new Error(`it does not have the ${length} bytes that its Content-Length states`);
}
