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

// Another program's failure costs only its own figure.
async function sampleOfOther(bed, row, measure) {
  try {
    return [await measure(bed)];
  } catch (error) {
    console.error(`${row.name}: what it is compared with failed: ${error.message}`);
    process.exitCode = 1;
    return [];
  }
}

// The sides take turns, so that a change in the machine's speed falls on all of them.
export async function measureRow(bed, row) {
  const { rounds, oursOnly, smoke } = bed.options;
  const hasCeiling = row.ceiling && !oursOnly && (row.wantsCeiling?.(bed.options) ?? true);
  const ours = [];
  const ceiling = [];
  let baselines = (row.baselines?.(bed.options) ?? []).map((side) => ({ ...side, samples: [] }));
  // A measurement that takes only milliseconds is noisy, and cheap to repeat.
  const count = row.isMeasuredOnce ? 1 : rounds * (row.isBrief && !smoke ? 5 : 1);
  for (let round = 0; round < count; ++round) {
    ours.push(await row.ours(bed));
    for (const side of baselines) {
      side.samples.push(...(await sampleOfOther(bed, row, side.measure)));
    }
    if (hasCeiling) ceiling.push(...(await sampleOfOther(bed, row, row.ceiling)));
    // Only the baseline's best setting goes on to the next round.
    const score = (side) => medianValue(side.samples) * (row.isMoreBetter ? 1 : -1);
    const measured = baselines.filter((side) => side.samples.length > 0);
    baselines = measured.sort((a, b) => score(b) - score(a)).slice(0, 1);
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
  // Of each round's pair, because the machine's speed drifts from one round to the next.
  const ratios = ours.map((sample, round) => sample.value / best.samples[round]?.value).filter(Number.isFinite);
  return { ...result, ratio: row.hasNoRatio ? undefined : median(ratios) };
}
