// What a row measures, and the goal that it is held to.
import { MiB } from './pattern.mjs';

// `of` makes the figure from a run of the load and the work that it did.
export const rate = { unit: '/s', isMoreBetter: true, of: (run) => run.requests / run.seconds };
export const downloadRate = {
  unit: 'MiB/s',
  isMoreBetter: true,
  of: (run) => run.bytes / MiB / run.seconds,
};
export const uploadRate = {
  ...downloadRate,
  of: (run, work) => (rate.of(run) * work.upload) / MiB,
};
export const medianLatency = { unit: 'µs', of: (run) => run.medianUs };
export const tailLatency = { unit: 'µs', of: (run) => run.p99Us };

export const sample = (figure, run, work) => ({ value: figure.of(run, work), busy: run.busy });

export const ratioAtLeast = (limit) => ({ text: `≥ ${limit}×`, isMet: (r) => r.ratio >= limit });
export const ratioAtMost = (limit) => ({ text: `≤ ${limit}×`, isMet: (r) => r.ratio <= limit });
export const aheadOfBoth = (limit) => ({
  text: `≥ ${limit}×, and ahead of both`,
  isMet: (r) => r.ratio >= limit && r.ours > (r.ceiling ?? 0),
});
export const ratioAtMostAndAhead = (limit) => ({
  text: `≤ ${limit}×, and ahead`,
  isMet: (r) => r.ratio <= limit && r.ours < (r.ceiling ?? Infinity),
});
export const atMost = (limit) => ({
  text: `≤ ${limit}`,
  hasUnit: true,
  isMet: (r) => r.ours <= limit,
});
