// Runs one row for some rounds, and reduces its samples to medians.

function median(values) {
  const sorted = values.filter((value) => value !== undefined).sort((a, b) => a - b);
  if (sorted.length === 0) return undefined;
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

const medianValue = (samples) => median(samples.map((sample) => sample.value));

function medianBusy(samples) {
  return samples[0]?.busy?.map((_, core) => median(samples.map((sample) => sample.busy[core])));
}

// The sides take turns, so that a change in the machine's speed falls on all of them.
export async function measureRow(bed, row) {
  const { rounds, oursOnly } = bed.options;
  const ours = [];
  const ceiling = [];
  let baselines = (row.baselines?.(bed.options) ?? []).map((side) => ({ ...side, samples: [] }));
  for (let round = 0; round < (row.isMeasuredOnce ? 1 : rounds); ++round) {
    ours.push(await row.ours(bed));
    for (const side of baselines) side.samples.push(await side.measure(bed));
    if (row.ceiling && !oursOnly) ceiling.push(await row.ceiling(bed));
    // Only the baseline's best setting goes on to the next round.
    const score = (side) => medianValue(side.samples) * (row.isMoreBetter ? 1 : -1);
    baselines = baselines.sort((a, b) => score(b) - score(a)).slice(0, 1);
  }

  const [best = { samples: ours.map((sample) => ({ value: sample.baseline })) }] = baselines;
  const result = {
    row,
    ours: medianValue(ours),
    oursBusy: medianBusy(ours),
    baseline: medianValue(best.samples),
    baselineBusy: medianBusy(best.samples),
    baselineNote: best.note ?? '',
    ceiling: medianValue(ceiling),
  };
  return { ...result, ratio: result.baseline > 0 ? result.ours / result.baseline : undefined };
}
