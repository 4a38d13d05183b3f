import { createHash } from 'node:crypto';

import { FetchFailure } from './failure.js';

const STRONGEST_FIRST = ['sha512', 'sha384', 'sha256'];

/** Subresource Integrity: the body must have one of the digests of the strongest hash named. */
export async function checkIntegrity(response: Response, integrity: string): Promise<void> {
  const items = [...integrity.matchAll(/(?:^|\s)(sha\d+)-([^\s?]*)/gi)];
  for (const algorithm of STRONGEST_FIRST) {
    const digests = items
      .filter(([, name]) => name?.toLowerCase() === algorithm)
      .map(([, , digest = '']) => Buffer.from(digest, 'base64'));
    if (digests.length === 0) continue;

    const hash = createHash(algorithm);
    try {
      for await (const bytes of response.clone().body ?? []) hash.update(bytes as Uint8Array);
    } catch (error) {
      throw error instanceof TypeError ? error.cause : error;
    }
    const actual = hash.digest();
    if (digests.some((digest) => digest.equals(actual))) return;
    await response.body?.cancel();
    const message = `the body's digest is ${algorithm}-${actual.toString('base64')}`;
    throw new FetchFailure('integrity', `${message}, which integrity does not list`, {
      sent: true,
    });
  }
}
