// Every body is the start of one block repeated without end (see load/pattern.h).
import { createHash } from 'node:crypto';
import fs from 'node:fs';

export const KiB = 1024;
export const MiB = 1024 * KiB;

// Three times a prime, so that a lost or repeated buffer cannot go unseen.
const PERIOD = 3 * 21_841;

// Hex digits, because they can stand in nginx's configuration.
export const block = Buffer.from(
  createHash('shake128', { outputLength: PERIOD }).digest('hex').slice(0, PERIOD),
);

export function* patternPieces(size) {
  const blocks = Buffer.alloc(16 * PERIOD, block);
  for (let left = size; left > 0; left -= blocks.length) yield blocks.subarray(0, left);
}

export function writePattern(file, size) {
  for (const piece of patternPieces(size)) fs.appendFileSync(file, piece);
}

// Reads `stream` to its end, and throws unless it holds `size` bytes of the pattern.
export async function expectPattern(stream, size, onProgress = () => {}) {
  let offset = 0;
  for await (let piece of stream) {
    while (piece.length > 0) {
      const expected = block.subarray(offset % PERIOD).subarray(0, piece.length);
      if (!expected.equals(piece.subarray(0, expected.length))) {
        throw new Error(`wrong bytes after the first ${offset}`);
      }
      offset += expected.length;
      piece = piece.subarray(expected.length);
    }
    onProgress(offset);
  }
  if (offset !== size) throw new Error(`${offset} bytes arrived in place of ${size}`);
}
