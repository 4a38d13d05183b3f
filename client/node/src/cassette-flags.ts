import type { CassetteMode, CassetteOptions } from './cassette.js';

/** The server's command line for a cassette. */
export function toFlags(
  file: string,
  mode: Exclude<CassetteMode, 'auto'>,
  { redact = [], match, ignore = [], failOnUnused, stable = true, args = [] }: CassetteOptions,
): string[] {
  const words = [
    ...(mode === 'record' ? ['--record-overwrite'] : ['--replay', file]),
    ...(mode === 'replay' ? [] : ['--record', file]),
    ...(stable ? ['--record-stable'] : []),
    ...[redact].flat().map((name) => `--redact=${name}`),
    ...(match === undefined ? [] : [`--match=${[match].flat().join(',')}`]),
    ...[ignore].flat().map((what) => `--match-ignore=${what}`),
    ...(failOnUnused ? ['--fail-on-unused'] : []),
    ...args,
  ];
  // A test gives the same options in every mode, but the server would refuse this one when it adds.
  const isAdding = words.includes('--record') && words.includes('--replay');
  let isKept = true;
  return words.filter((word) => {
    // A value goes where its flag went.
    if (word.startsWith('--')) isKept = !(isAdding && /^--replay-miss(=|$)/.test(word));
    return isKept;
  });
}
