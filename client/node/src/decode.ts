import { pipeline, Readable, type Transform } from 'node:stream';
import zlib from 'node:zlib';

import { FetchFailure, messageOf } from './failure.js';

const MAX_CODINGS = 5;
const DECODERS = new Map<string, () => Transform>([
  ['br', zlib.createBrotliDecompress],
  ['deflate', zlib.createInflate],
  ['gzip', zlib.createGunzip],
  ['x-gzip', zlib.createGunzip],
]);

/** Undoes the codings that the server left on a body. With an unknown one, the body stays as is. */
export async function* decoded(
  body: AsyncIterable<Uint8Array>,
  contentEncoding: string | null,
): AsyncGenerator<Uint8Array> {
  const codings = contentEncoding?.toLowerCase().split(',') ?? [];
  const decoders = codings.flatMap((coding) => DECODERS.get(coding.trim()) ?? []);
  if (decoders.length === 0 || decoders.length < codings.length) {
    yield* body;
    return;
  }
  if (decoders.length > MAX_CODINGS) throw undecodable(`it has more than ${MAX_CODINGS} codings`);
  const coded = Readable.from(body, { objectMode: false });
  try {
    // A failure anywhere in a pipeline reaches the reader of its last stream.
    yield* decoders.reduceRight<Readable>(
      (source, create) => pipeline(source, create(), () => {}),
      coded,
    );
  } catch (cause) {
    if (cause instanceof FetchFailure) throw cause;
    // Origins name a coding on empty bodies too.
    if (!coded.readableDidRead) return;
    throw undecodable(messageOf(cause));
  }
}

function undecodable(why: string): FetchFailure {
  return new FetchFailure('decode', `cannot decode the response's body: ${why}`, { sent: true });
}
