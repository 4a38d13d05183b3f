import { pipeline, Readable, type Transform } from 'node:stream';
import zlib from 'node:zlib';

import { FetchFailure, messageOf } from './failure.js';

const MAX_CODINGS = 5;
type CreateDecoder = (firstByte: number) => Transform;
const DECODERS = new Map<string, CreateDecoder>([
  ['br', () => zlib.createBrotliDecompress()],
  // Many origins send it without the zlib wrapper that it should have.
  ['deflate', (first) => ((first & 0x8f) === 8 ? zlib.createInflate() : zlib.createInflateRaw())],
  ['gzip', () => zlib.createGunzip()],
  ['x-gzip', () => zlib.createGunzip()],
]);

function decodersOf(contentEncoding: string | null): CreateDecoder[] {
  const codings = contentEncoding?.toLowerCase().split(',') ?? [];
  const decoders = codings.flatMap((coding) => DECODERS.get(coding.trim()) ?? []);
  return decoders.length < codings.length ? [] : decoders;
}

/** Whether `decoded` changes a body with this header. */
export const isDecoded = (contentEncoding: string | null): boolean =>
  decodersOf(contentEncoding).length > 0;

/** Undoes the codings that the server left on a body. With an unknown one, the body stays as is. */
export async function* decoded(
  body: AsyncIterable<Uint8Array>,
  contentEncoding: string | null,
): AsyncGenerator<Uint8Array> {
  const decoders = decodersOf(contentEncoding);
  if (decoders.length === 0) {
    yield* body;
    return;
  }
  if (decoders.length > MAX_CODINGS) throw undecodable(`it has more than ${MAX_CODINGS} codings`);
  try {
    yield* decoders.reduceRight(withoutCoding, body);
  } catch (cause) {
    throw cause instanceof FetchFailure ? cause : undecodable(messageOf(cause));
  }
}

async function* withoutCoding(
  body: AsyncIterable<Uint8Array>,
  create: CreateDecoder,
): AsyncGenerator<Uint8Array> {
  const chunks = body[Symbol.asyncIterator]();
  // Origins name a coding on empty bodies too, and those never get a decoder.
  for (let next = await chunks.next(); !next.done; next = await chunks.next()) {
    const firstByte = next.value[0];
    if (firstByte === undefined) continue;
    const decoder = create(firstByte);
    decoder.write(next.value);
    const rest = Readable.from({ [Symbol.asyncIterator]: () => chunks }, { objectMode: false });
    // A failure anywhere in a pipeline reaches the reader of its last stream.
    yield* pipeline(rest, decoder, () => {});
    return;
  }
}

function undecodable(why: string): FetchFailure {
  return new FetchFailure('decode', `cannot decode the response's body: ${why}`, { sent: true });
}
