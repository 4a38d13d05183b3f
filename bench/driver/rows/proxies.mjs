// HTTPS through `exec-server proxy`, squid and mitmproxy. All the processes of each share one core.
import { aheadOfBoth, downloadRate, rate, sample } from '../figures.mjs';
import { SMALL } from '../nginx.mjs';
import { MiB } from '../pattern.mjs';
import { hasMitmproxy, hasSquid, withMitmproxy, withSquid } from '../rivals.mjs';

function withOurs(bed, work) {
  const flags = ['--ca-dir', `${bed.folder}/proxy-ca`, '--ca-file', bed.origin.caFile];
  return bed.withServer(bed.ours('proxy', ...flags, '--allow', bed.origin.https), {}, work);
}

function compared({ figure = rate, work, ...row }) {
  const through = (withProxy) => (bed) =>
    withProxy(bed, async (proxy) => {
      const settings = { authority: new URL(bed.origin.https).host, ...work(bed) };
      return sample(figure, await bed.load(proxy, settings, 'bench_tool'));
    });
  // A smoke run takes the others only if it is asked for these rows by name.
  const wantsOthers = ({ oursOnly, smoke, isChoice }) => !oursOnly && (!smoke || isChoice);
  return {
    ...row,
    ...figure,
    ours: through(withOurs),
    baselines: (options) =>
      wantsOthers(options) && hasSquid() ? [{ measure: through(withSquid) }] : [],
    ceiling: through(withMitmproxy),
    wantsCeiling: (options) => Boolean(wantsOthers(options) && hasMitmproxy()),
  };
}

const rows = [
  compared({
    name: 'proxy-small',
    title: '1 KiB HTTPS GETs on 32 kept-alive connections',
    goal: aheadOfBoth(1.5),
    work: (bed) => ({ path: '/small', size: SMALL, connections: bed.scaled(32) }),
  }),
  compared({
    name: 'proxy-bulk',
    title: 'One 256 MiB HTTPS download',
    figure: downloadRate,
    goal: aheadOfBoth(1),
    work(bed) {
      const { url, size } = bed.file(256 * MiB);
      return { path: new URL(url).pathname, size };
    },
  }),
  compared({
    name: 'proxy-connections',
    title: 'A new CONNECT and TLS handshake for each GET, 8 at a time',
    goal: aheadOfBoth(1),
    work: (bed) => ({ path: '/small', size: SMALL, connections: bed.scaled(8), reconnect: true }),
  }),
];

export const section = {
  title: 'Against other proxies',
  headings: ['Ours', 'squid', 'mitmproxy'],
  rows,
};
