import type { CassetteMode, CassetteOptions } from './cassette.js';

// The server refuses a flag that would have no effect. But a test gives the same options whether
// its cassette records or replays, so those that do not apply are left out.
function idleFlags(has: (flag: string) => boolean): string[] {
  const idle = has('--record')
    ? ['--replay-miss']
    : ['--redact', '--record-stable', '--record-overwrite'];
  if (has('--replay')) return idle;
  idle.push('--replay-repeat', '--replay-timing', '--fail-on-unused');
  // A stable recording is sorted by what is matched, and keeps the headers that are.
  return has('--record-stable') ? idle : [...idle, '--match', '--match-ignore'];
}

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
  const idle = idleFlags((flag) => words.some((word) => nameOf(word) === flag));
  let isKept = true;
  return words.filter((word) => {
    // A value goes where its flag went.
    if (word.startsWith('--')) isKept = !idle.includes(nameOf(word));
    return isKept;
  });
}

function nameOf(word: string): string {
  return word.replace(/=.*/s, '');
}
