// The examples of docs/cassettes.md.
import assert from 'node:assert/strict';
import fs from 'node:fs';

import { example, tryAsWritten } from '../common/node/manual-scene.mjs';
import { certificate, has, startSites, testAsEach } from '../common/node/run-scene.mjs';

const env = { SSL_CERT_FILE: certificate?.file };

testAsEach('the shell script records, replays, and fails on a miss', async (t, caller) => {
  const sites = await startSites(t);
  const script = example('cassettes.md', '# check.sh');
  const command = example('cassettes.md', 'sh check.sh');
  caller.write('check.sh', script);
  await tryAsWritten(caller, command);
  await sites.stop();
  assert.deepEqual(fs.readdirSync(caller.at('cassettes/weather')), ['now.har', 'oslo.har']);
  assert.match((await tryAsWritten(caller, command)).stdout, /city=Oslo\n.*\n.*city=Rome/);
  caller.write('check.sh', script.replace('city=Oslo', 'city=Bern'));
  assert.match((await caller.runPlain(['sh', '-c', command], { env })).stderr, /"Bern" instead of "Oslo"/);
});

testAsEach(
  'the Go test records, replays alone, and fails on a miss that it ignores',
  async (t, caller) => {
    let count = 0;
    const sites = await startSites(t, (_request, response) => response.end(`answer ${++count}`));
    const imports = ['encoding/json', 'fmt', 'io', 'net/http', 'os', 'strings', 'testing'].map((name) => `import "${name}"\n`);
    caller.write('go.mod', 'module example\ngo 1.19\n');
    caller.write(
      'api_test.go',
      `package example\n${imports.join('')}${example('cassettes.md', 'func cassette')}
       func ask(t *testing.T) {
         cassette(t)
         response, _ := http.Get("https://api.example/" + os.Getenv("WHAT"))
         body, _ := io.ReadAll(response.Body)
         fmt.Println(t.Name(), string(body))
       }
       func TestFirst(t *testing.T) { ask(t) }
       func TestSecond(t *testing.T) { ask(t) }`,
    );
    const command = `${example('cassettes.md', 'go test').trim()} -vet=off -v`;
    await tryAsWritten(caller, command);
    await sites.stop();
    assert.match((await tryAsWritten(caller, `${command} -run Second`)).stdout, /TestSecond answer 2/);
    const missed = await caller.runPlain(['sh', '-c', command], { env: { ...env, WHAT: 'else' } });
    assert.match(missed.stdout, /no recorded answer.*--- FAIL: TestFirst/s);
  },
  { skip: !has('go') && 'go is not installed' },
);
