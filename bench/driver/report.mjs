// Results as Markdown.

const LOAD_BOUND = 0.95;

const number = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
const amount = (value, unit, note = '') =>
  value === undefined ? '' : `${number(value)} ${unit}${note}`;

function coreUse(busy) {
  if (!busy) return '';
  const [server, load] = busy;
  const text = `${Math.round(100 * server)}% + ${Math.round(100 * load)}%`;
  return load >= LOAD_BOUND && load > server ? `${text}, load-bound` : text;
}

function verdict(result) {
  const { goal, unit } = result.row;
  if (result.note) return result.note;
  if (!goal) return '';
  if (goal.hasUnit) return `${goal.text} ${unit}: ${goal.isMet(result) ? 'met' : '**missed**'}`;
  if (result.ratio === undefined) return goal.text;
  return `${goal.text}: ${goal.isMet(result) ? 'met' : '**missed**'}`;
}

export function table({ title, headings: [ours, baseline, ceiling = 'nginx'] }, results) {
  const columns = [
    ['Row', ({ row }) => `\`${row.name}\``],
    ['Work', ({ row }) => row.title],
    [ours, (r) => amount(r.ours, r.row.unit)],
    [baseline, (r) => amount(r.baseline, r.row.unit, r.baselineNote)],
    ['Ratio', (r) => (r.ratio === undefined ? '' : `${r.ratio.toFixed(2)}×`)],
    ['Goal', verdict],
    [ceiling, (r) => amount(r.ceiling, r.row.unit)],
    [`CPU, ${ours.toLowerCase()}`, (r) => coreUse(r.oursBusy)],
    [`CPU, ${baseline?.toLowerCase()}`, (r) => coreUse(r.baselineBusy)],
  ].filter(([, cell]) => results.some(cell));
  const lines = [
    columns.map(([heading]) => heading),
    columns.map(() => '---'),
    ...results.map((result) => columns.map(([, cell]) => cell(result))),
  ];
  return `### ${title}\n\n${lines.map((cells) => `| ${cells.join(' | ')} |\n`).join('')}`;
}
