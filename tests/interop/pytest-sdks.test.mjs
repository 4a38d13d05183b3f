// The plugin under a current pytest, with SDKs that know nothing of it.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import { text } from 'node:stream/consumers';

import { WebSocketServer } from 'ws';

import { CURRENT_PYTHON, expectOutcome, installPlugin } from '../common/node/pytest-scene.mjs';
import { startSites, testAsEach } from '../common/node/run-scene.mjs';

const API_KEY = 'Vb7Kq2Xn9Lm4Rt8Wz3Hc6Jd1';

async function serve(request, response) {
  const body = await text(request);
  if (request.url === '/v1/messages') {
    response.setHeader('content-type', 'application/json');
    return response.end(JSON.stringify({ type: 'message', content: [{ type: 'text', text: 'hello' }] }));
  }
  if (request.url !== '/v1/chat/completions') return response.end(request.method === 'GET' ? 'stored' : '');
  response.setHeader('content-type', 'text/event-stream');
  for (const content of ['hello from ', JSON.parse(body).model]) response.write(`data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`);
  return response.end('data: [DONE]\n\n');
}

testAsEach(
  'a project records once, and replays under xdist, in random order and one test alone',
  async (t, caller) => {
    const sites = await startSites(t, serve);
    new WebSocketServer({ server: sites.servers[0], perMessageDeflate: true }).on('connection', (socket) => {
      socket.on('message', (data) => socket.send(JSON.stringify({ said: JSON.parse(data).say })));
    });
    const pytest = await installPlugin(t, caller, CURRENT_PYTHON);
    caller.write('tests/test_sdks.py', fs.readFileSync(new URL('python/test_sdks.py', import.meta.url)));
    expectOutcome(await pytest([], { API_KEY }), '6 passed');
    await sites.stop();
    assert.equal(await caller.outside(`grep -rl ${API_KEY} tests/cassettes | wc -l; ls tests/cassettes/* | wc -l`), '0\n6\n');
    expectOutcome(await pytest(['-n2', '-p', 'randomly', '--randomly-seed=1'], { CI: 'true' }), '6 passed');
    expectOutcome(await pytest(['tests/test_sdks.py::test_openai_stream[large]'], { CI: 'true' }), '1 passed');
  },
  { skip: !fs.existsSync(CURRENT_PYTHON) && 'the Python SDKs are not installed, as scripts/lint would' },
);
