import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';

import { codexBinary } from '../../tests/interop/support/servers.mjs';
import { Child } from './child.mjs';
import { measureRow } from './measure.mjs';
import { table } from './report.mjs';
import { section as clients } from './rows/clients.mjs';
import { section as reference } from './rows/reference.mjs';
import { section as scaling } from './rows/scaling.mjs';
import { Testbed } from './testbed.mjs';

const root = new URL('../../', import.meta.url);
const sections = [reference, scaling, clients];
const programs = fs
  .readdirSync(new URL('bench', root))
  .flatMap((file) => file.match(/^(.*)_bench\.cpp$/)?.[1] ?? []);
const rowNames = [...sections.flatMap(({ rows }) => rows.map((row) => row.name)), ...programs];

const USAGE = `Usage: scripts/bench [OPTION]...
Measures exec-server beside the reference, and prints the results as Markdown.

  --only ROW,...    Run only these rows
  --rounds N        Measurements behind each median (3)
  --seconds S       Length of each measurement (1)
  --ours-only       Leave out the reference and the nginx proxy
  --build DIR       Use the programs in this build folder, and build nothing
  --server PATH     Measure this binary in place of the build folder's
  --reference PATH  Compare with this Codex binary in place of the pinned one
  --smoke           Run each row once at a tiny size, to see that it works

Rows: ${rowNames.join(', ')}`;

function readOptions() {
  const [text, toggle] = [{ type: 'string' }, { type: 'boolean' }];
  const { values } = parseArgs({
    options: {
      ...{ only: text, rounds: text, seconds: text, build: text, server: text, reference: text },
      ...{ 'ours-only': toggle, smoke: toggle, help: toggle },
    },
  });
  const positive = (name, fallback) => {
    const value = Number(values[name] ?? fallback);
    if (!(value > 0 && value <= 600)) throw new Error(`--${name} must be above 0 and at most 600`);
    return value;
  };
  const only = values.only?.split(',') ?? rowNames;
  const unknown = only.find((name) => !rowNames.includes(name));
  if (unknown !== undefined) throw new Error(`there is no row \`${unknown}\`; see --help`);
  const build = path.resolve(values.build ?? 'build');
  return {
    ...values,
    only,
    build,
    rounds: Math.ceil(positive('rounds', values.smoke ? 1 : 3)),
    seconds: positive('seconds', values.smoke ? 0.04 : 1),
    oursOnly: values['ours-only'],
    reference: values.reference ?? (values['ours-only'] || values.help ? '' : codexBinary()),
    server: values.server ?? path.join(build, 'exec-server'),
  };
}

// A row that fails is reported, and the others still run.
async function attempt(name, work) {
  if (process.stderr.isTTY) console.error(`measuring ${name}`);
  try {
    await work();
  } catch (error) {
    console.error(`${name} failed: ${error.message}`);
    process.exitCode = 1;
  }
}

async function run(bed) {
  const { only, rounds, seconds, smoke, build } = bed.options;
  await bed.start();
  console.log(
    smoke
      ? 'A smoke run: its figures mean nothing.\n'
      : `${os.cpus()[0].model}, ${os.cpus().length} cores. Medians of ${rounds} × ${seconds} s.\n`,
  );
  for (const section of sections) {
    const results = [];
    for (const row of section.rows.filter(({ name }) => only.includes(name))) {
      await attempt(row.name, async () => results.push(await measureRow(bed, row)));
    }
    if (results.length > 0) console.log(table(section, results));
  }
  for (const name of programs.filter((program) => only.includes(program))) {
    await attempt(name, async () => {
      const command = [`${build}/bench/${name}_bench`, ...(smoke ? ['--smoke'] : [])];
      const figures = await new Child(command, { core: bed.cores.server }).text();
      console.log(`### \`${name}\`\n\n${figures}`);
    });
  }
}

try {
  const options = readOptions();
  if (options.help) {
    console.log(USAGE);
  } else {
    const bed = new Testbed(options);
    process.on('exit', () => bed.close());
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(1));
    await run(bed);
  }
} catch (error) {
  console.error(`bench: ${error.message}`);
  process.exitCode = 2;
}
process.stdout.write('', () => process.exit());
