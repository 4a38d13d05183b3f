// Two servers at the same moment on the same core, so that a busy host slows both alike.
import { section as reference } from './reference.mjs';

const NAMES = ['small', 'mcp', 'tls', 'tls-h2', 'stream', 'buffered', 'upload', 'new-tls', 'resumed-tls'];

function otherCommand({ against, oursOnly, reference: codex }, flags) {
  if (against) return [against, ...flags];
  return oursOnly ? undefined : [codex, 'exec-server', '--concurrent-requests', 64];
}

function paired({ name, title, unit, of, work, flags = [], obstacle }) {
  const perCpuSecond = (bed, command) =>
    bed.withServer(command, { env: { CODEX_CA_CERTIFICATE: bed.origin.caFile } }, async (server) => {
      // Each gets half of the core.
      const duration = `${2 * bed.options.seconds}s`;
      const run = await bed.load(server, { ...work(bed), duration });
      return of({ ...run, seconds: run.cpuSeconds }, work(bed));
    });
  return {
    name: `paired-${name}`,
    title,
    unit,
    obstacle,
    async ours(bed) {
      const other = otherCommand(bed.options, flags);
      const [value, baseline] = await Promise.all([
        perCpuSecond(bed, bed.ours(...flags)),
        other && perCpuSecond(bed, other),
      ]);
      return { value, baseline };
    },
  };
}

export const section = {
  title: 'For each second of CPU time, measured at once',
  headings: ['Ours', 'The other'],
  rows: reference.rows.filter(({ name }) => NAMES.includes(name)).map(paired),
};
