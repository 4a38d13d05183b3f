// What a replayed test costs under pytest, beside vcrpy. Neither is pinned to a core.
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';

import { Child } from '../child.mjs';
import { ratioAtMost } from '../figures.mjs';
import { obstacleToRun } from './clients.mjs';

const PLUGIN = fileURLToPath(new URL('../../../client/python/src', import.meta.url));

// The time from the first test's set-up to the last one's end, so without pytest's own start.
const CONFTEST = `import time, pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtestloop(session):
    start = time.perf_counter()
    yield
    print("\\nMILLISECONDS", 1000 * (time.perf_counter() - start) / len(session.items))
`;

const suite = (mark, url, tests, requests, client) => `import pytest, requests
${mark}
@pytest.mark.parametrize("test", range(${tests}))
def test_api(test):
    client = ${client}
    for number in range(${requests}):
        assert len(client.get(f"${url}?n={number}").content) == 1024
`;

const VCRPY = `import vcr
@pytest.fixture(autouse=True)
def tape(request):
    with vcr.use_cassette(f"{request.path.parent}/{request.node.name}.yaml"):
        yield`;

function row(name, title, requests, client, scheme = 'https') {
  const measure = (side, mark, flags) => async (bed) => {
    const folder = path.join(bed.folder, `${name}-${side}`);
    const pytest = () =>
      new Child(['/usr/bin/python3', '-m', 'pytest', '-qs', ...flags(bed.origin), folder], {
        core: bed.cores.all,
        env: {
          ...{ HOME: bed.folder, PYTHONPATH: PLUGIN, PYTHONDONTWRITEBYTECODE: '1', PYTEST_DISABLE_PLUGIN_AUTOLOAD: '1' },
          ...{ EXEC_SERVER_PROGRAM: bed.options.server, OPENSSL_CONF: '/dev/null' },
          ...(side === 'ours' ? {} : { REQUESTS_CA_BUNDLE: bed.origin.caFile }),
        },
      }).text();
    if (fs.mkdirSync(folder, { recursive: true })) {
      fs.writeFileSync(`${folder}/conftest.py`, CONFTEST);
      fs.writeFileSync(`${folder}/test_api.py`, suite(mark, `${bed.origin[scheme]}/small`, bed.scaled(Math.ceil(200 / Math.sqrt(requests))), requests, client));
      if (side !== 'live') await pytest();
    }
    return { value: Number((await pytest()).match(/MILLISECONDS (\S+)/)[1]) };
  };
  const flags = ({ [scheme]: url, caFile }) => [
    ...['-p', 'pytest_exec_server.plugin'],
    ...['-o', `cassette_run_args=--port localhost:${new URL(url).port} --ca-file ${caFile}`],
  ];
  return {
    name,
    title,
    unit: 'ms',
    goal: ratioAtMost(1),
    obstacle: obstacleToRun,
    ours: measure('ours', 'pytestmark = pytest.mark.cassette', flags),
    ceiling: measure('live', '', () => []),
    wantsCeiling: ({ smoke }) => !smoke,
    baselines: ({ oursOnly, smoke }) => (oursOnly || smoke ? [] : [{ measure: measure('vcrpy', VCRPY, () => []) }]),
  };
}

export const section = {
  title: 'A replayed test',
  headings: ['Ours', 'vcrpy', 'Not recorded, to nginx'],
  rows: [
    row('cassette-1', 'One HTTPS request', 1, 'requests'),
    row('cassette-1-plain', 'One plain HTTP request', 1, 'requests', 'http'),
    row('cassette-30', '30 HTTPS requests in a session', 30, 'requests.Session()'),
    row('cassette-30-apart', '30 HTTPS requests, each on a new connection', 30, 'requests'),
  ],
};
