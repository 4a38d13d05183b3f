// The plugin under Debian's pytest, which is the oldest that it supports.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import net from 'node:net';

import { example } from '../common/node/manual-scene.mjs';
import { DEBIAN_PYTHON, expectOutcome, installPlugin } from '../common/node/pytest-scene.mjs';
import { listenOn, startSites, testAsEach } from '../common/node/run-scene.mjs';

// http.client knows of no proxy.
const HEAD = `import http.client, os, socket, pytest
def get(path, port=443):
    connection = http.client.HTTPSConnection("api.example", port)
    connection.request("GET", path)
    return connection.getresponse().read().decode()
`;

testAsEach('the example records once, and replays alone and under xdist', async (t, caller) => {
  const sites = await startSites(t);
  const pytest = await installPlugin(t, caller, DEBIAN_PYTHON);
  caller.write('test_api.py', example('pytest.md', 'def test_weather'));
  assert.match(expectOutcome(await pytest([], { CI: 'true' }), '3 errors'), /not recorded because CI is set/);
  expectOutcome(await pytest(), '3 passed');
  assert.deepEqual(fs.readdirSync(caller.at('cassettes/test_api')), ['test_order.har', 'test_weather[Oslo].har', 'test_weather[Rome].har']);
  await sites.stop();
  expectOutcome(await pytest(['-k', 'Rome']), '1 passed, 2 deselected');
  expectOutcome(await pytest(['-n2', '--random-order']), '3 passed');
});

testAsEach('a miss fails its test though it was caught, and a failure keeps the good file', async (t, caller) => {
  await startSites(t);
  const pytest = await installPlugin(t, caller, DEBIAN_PYTHON);
  caller.write('test_a.py', `${HEAD}
class TestCity:
    @pytest.mark.cassette(ignore="query:time")
    @pytest.mark.parametrize("name", ["a/b", "a:b"])
    def test_it(self, name):
        get(f"/?city={os.environ['CITY']}&time={os.urandom(4).hex()}")
        assert "FAIL" not in os.environ
`);
  expectOutcome(await pytest([], { CITY: 'Rome' }), '2 passed');
  const files = () => fs.readdirSync(caller.at('cassettes/test_a')).map((name) => caller.read(`cassettes/test_a/${name}`));
  const good = files();
  assert.equal(good.length, 2);
  assert.match(expectOutcome(await pytest([], { CITY: 'Oslo' }), '2 failed'), /the nearest is entry 1 of .*"Oslo" instead of "Rome"/);
  expectOutcome(await pytest(['--record-mode=record'], { CITY: 'Oslo', FAIL: '1' }), '2 failed');
  assert.deepEqual(files(), good);
  expectOutcome(await pytest(['--record-mode=record'], { CITY: 'Oslo' }), '2 passed');
  expectOutcome(await pytest([], { CITY: 'Oslo' }), '2 passed');
});

testAsEach('tests without the mark keep their network, and a suite with none is left alone', async (t, caller) => {
  const sites = await startSites(t, undefined, { httpsPort: 8443 });
  await listenOn(t, net.createServer((socket) => socket.end('greeting')), 5432);
  const pytest = await installPlugin(t, caller, DEBIAN_PYTHON);
  caller.write('test_plain.py', `${HEAD}
@pytest.mark.parametrize("host", ["localhost", "api.example"])
def test_database(host):
    assert socket.create_connection((host, 5432)).recv(20) == b"greeting"
def test_is_wrapped():
    assert ("EXEC_SERVER_CONTROL" in os.environ) == ("WRAPPED" in os.environ)
`);
  expectOutcome(await pytest(), '3 passed');
  caller.write('test_mixed.py', `${HEAD}
@pytest.mark.cassette
def test_recorded():
    assert get("/recorded", 8443).endswith("/recorded")
def test_live():
    assert get("/live", 8443).endswith("/live")
`);
  for (const more of [[], ['-n2']]) expectOutcome(await pytest(['--cassette-forward=5432', ...more], { WRAPPED: '1' }), '5 passed');
  assert.deepEqual(sites.requests.map(({ url }) => url), ['/recorded', '/live', '/live']);
});

testAsEach('where namespaces are refused it stops, and names the option that works', async (t, caller) => {
  await startSites(t);
  const pytest = await installPlugin(t, caller, DEBIAN_PYTHON);
  caller.write('test_api.py', example('pytest.md', 'def test_weather'));
  const refusing = ['unshare', '-r', 'sh', '-c', 'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"', 'sh'];
  const { status, text } = await pytest([], {}, refusing);
  assert.equal(status, 4, text);
  assert.match(text, /max_user_namespaces.*--cassette-no-isolation/s);
  expectOutcome(await pytest(['--cassette-no-isolation'], {}, refusing), '3 passed');
});

testAsEach('no skip hides a miss, no teardown costs a good file, and a key from conftest.py is hidden', async (t, caller) => {
  await startSites(t);
  const pytest = await installPlugin(t, caller, DEBIAN_PYTHON);
  caller.write('conftest.py', `import os
os.environ["WEATHER_API_KEY"] = "Zx81kQp0LmN3vB7tRw2YhG5d"
def pytest_sessionstart(): os.mkdir("started")
def pytest_sessionfinish(): os.rmdir("started")
`);
  caller.write('test_a.py', `${HEAD}
pytestmark = pytest.mark.cassette
def ask():
    return get(f"/{os.environ['WEATHER_API_KEY']}/{os.environ['CITY']}")
@pytest.fixture
def fragile():
    yield
    assert "FAIL" not in os.environ
def test_skips(fragile):
    if "denied" in ask() or "no recorded" in ask(): pytest.skip("offline")
@pytest.mark.xfail
def test_expects_failure():
    assert not ask()
def test_gives_up():
    pytest.xfail("no key")
`);
  expectOutcome(await pytest([], { CITY: 'Rome' }), '1 passed, 2 xfailed');
  assert.deepEqual(fs.readdirSync(caller.at('cassettes/test_a')), ['test_expects_failure.har', 'test_skips.har']);
  const good = caller.read('cassettes/test_a/test_skips.har');
  assert.ok(!good.includes('Zx81kQp0'));
  expectOutcome(await pytest([], { CITY: 'Oslo' }), '2 failed, 1 xfailed');
  expectOutcome(await pytest(['--record-mode=record', '-k', 'skips'], { CITY: 'Oslo', FAIL: '1' }), '1 passed, 2 deselected, 1 error');
  assert.equal(caller.read('cassettes/test_a/test_skips.har'), good);
});

testAsEach('a test may fork, and may give the number of the plugin’s socket to a file', async (t, caller) => {
  await startSites(t);
  const pytest = await installPlugin(t, caller, DEBIAN_PYTHON);
  caller.write('test_a.py', `${HEAD}
def test_fork(cassette):
    get("/")
    if (child := os.fork()) == 0:
        os._exit(len(cassette.requests))
    assert len(cassette.requests) == 1
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1

def test_reuse(cassette):
    [number] = [int(n) for n in os.listdir("/proc/self/fd") if int(n) > 2 and "socket:" in os.path.realpath(f"/proc/self/fd/{n}")][-1:]
    os.dup2(os.open("own", os.O_WRONLY | os.O_CREAT), number)
    assert cassette.requests == []
    os.write(number, b"own")
`);
  expectOutcome(await pytest(), '2 passed');
  assert.equal(caller.read('own'), 'own');
});
