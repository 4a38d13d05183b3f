import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { parseArgs } from 'node:util';

import { codexBinary } from '../../tests/common/node/servers.mjs';
import { Child } from './child.mjs';
import { measureRow } from './measure.mjs';
import { table } from './report.mjs';
import { section as cassettes } from './rows/cassettes.mjs';
import { section as clients } from './rows/clients.mjs';
import { section as paired } from './rows/paired.mjs';
import { section as proxies } from './rows/proxies.mjs';
import { section as proxyMemory } from './rows/proxy-memory.mjs';
import { section as reference } from './rows/reference.mjs';
import { section as scaling } from './rows/scaling.mjs';
import { section as stalls } from './rows/stalls.mjs';
import { section as work } from './rows/work.mjs';
import { Testbed } from './testbed.mjs';

const root = new URL('../../', import.meta.url);
const sections = [work, reference, paired, scaling, stalls, proxies, proxyMemory, clients, cassettes];
const LONGEST_ROW_SECONDS = 90;
const programs = fs
  .readdirSync(new URL('bench', root))
  .flatMap((file) => file.match(/^(.*)_bench\.cpp$/)?.[1] ?? []);
const rowNames = [...sections.flatMap(({ rows }) => rows.map((row) => row.name)), ...programs];

const USAGE = `Usage: scripts/bench [OPTION]...
Measures exec-server beside the reference, and prints the results as Markdown.

  --only ROW,...    Run only these rows. A name that ends in * stands for all that begin so
  --rounds N        Measurements behind each median (3)
  --seconds S       Length of each measurement (1)
  --ours-only       Leave out all that ours is compared with
  --build DIR       Use the programs in this build folder, and build nothing
  --server PATH     Measure this binary in place of the build folder's
  --reference PATH  Compare with this Codex binary in place of the pinned one
  --against PATH    Compare with this other build of ours in place of the reference
  --train           Let each server exit by itself, so that an instrumented one saves its profile
  --progress        Say on stderr how long each row took, also if that is no terminal
  --smoke           Run each row once at a tiny size, to see that it works

Rows: ${rowNames.join(', ')}`;

function readOptions() {
  const [text, toggle] = [{ type: 'string' }, { type: 'boolean' }];
  const { values } = parseArgs({
    options: {
      ...{ only: text, rounds: text, seconds: text, build: text, server: text },
      ...{ reference: text, against: text },
      ...{ 'ours-only': toggle, smoke: toggle, train: toggle, progress: toggle, help: toggle },
    },
  });
  const positive = (name, fallback) => {
    const value = Number(values[name] ?? fallback);
    if (!(value > 0 && value <= 600)) throw new Error(`--${name} must be above 0 and at most 600`);
    return value;
  };
  const only = (values.only ?? '*').split(',').flatMap((wanted) => {
    const found = rowNames.filter((name) =>
      wanted.endsWith('*') ? name.startsWith(wanted.slice(0, -1)) : name === wanted,
    );
    if (found.length === 0) throw new Error(`there is no row \`${wanted}\`; see --help`);
    return found;
  });
  const build = path.resolve(values.build ?? 'build');
  return {
    ...values,
    only,
    isChoice: values.only !== undefined,
    build,
    rounds: Math.ceil(positive('rounds', values.smoke ? 1 : 3)),
    seconds: positive('seconds', values.smoke ? 0.04 : 1),
    oursOnly: values['ours-only'],
    reference: values.reference ?? (values['ours-only'] || values.help ? '' : codexBinary()),
    server: values.server ?? path.join(build, 'exec-server'),
  };
}

// A row that fails or hangs is reported and cleared away, and the others still run.
async function attempt({ rounds, seconds, progress }, name, work) {
  const start = performance.now();
  const spared = Child.running();
  const limit = Math.max(LONGEST_ROW_SECONDS, 20 * rounds * seconds);
  let timer;
  try {
    return await new Promise((resolve, reject) => {
      process.removeAllListeners('uncaughtException').on('uncaughtException', reject);
      timer = setTimeout(reject, limit * 1000, new Error(`not done in ${limit} s`));
      work().then(resolve, reject);
    });
  } catch (error) {
    console.error(`${name} failed: ${error.message}`);
    process.exitCode = 1;
    return undefined;
  } finally {
    clearTimeout(timer);
    Child.killAll(spared);
    if (process.stderr.isTTY || progress) {
      console.error(`${name} took ${((performance.now() - start) / 1000).toFixed(1)} s`);
    }
  }
}

async function resultOf(bed, row) {
  const obstacle = row.obstacle?.(bed.options);
  if (obstacle) return { row, note: `Skipped: ${obstacle}` };
  const result = await attempt(bed.options, row.name, () => measureRow(bed, row));
  return result ?? { row, note: '**The row failed**' };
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
      results.push(await resultOf(bed, row));
    }
    if (results.length > 0) console.log(table(section, results));
  }
  for (const name of programs.filter((program) => only.includes(program))) {
    await attempt(bed.options, name, async () => {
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
    if (options.train) Child.stopSignal = 'SIGTERM';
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
