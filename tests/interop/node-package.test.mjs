// The package as users get it: from `npm pack`, in a project outside the checkout, under the OpenAI
// and MCP SDKs.
import assert from 'node:assert/strict';
import { randomInt, randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';

import { packBundle } from '../common/node/bundles.mjs';
import { tempDir } from '../common/node/cleanup.mjs';
import { startMcpServer, textResult } from '../common/node/mcp-server.mjs';
import { SERVERS } from '../common/node/node-package.mjs';
import { run } from '../common/node/process.mjs';
import { serverBinary, sourceDir, startOrigin } from '../common/node/servers.mjs';

const packageDir = path.join(sourceDir, 'client/node');
const NODE_18_NOTICE = /^.*ExperimentalWarning: buffer\.File .*\n.*--trace-warnings.*\n/;
const WORDS = ['Good ', 'morning, ', 'Zoë'];
const RESULTS = {
  words: WORDS,
  id: 'file-1',
  tools: ['echo', 'greet'],
  events: [1, 'Your name?', 2],
  result: 'Hello, Zoë',
};

async function succeed(command, options) {
  const { status, stdout, stderr } = await run(command, options);
  assert.equal(status, 0, stdout + stderr);
  return stdout;
}

// What `npm install` would do, but with no registry: the other packages are links.
async function makeProject(t) {
  const project = tempDir(t);
  const installed = path.join(project, 'node_modules/exec-server');
  fs.mkdirSync(installed, { recursive: true });
  await succeed(['tar', '-xf', await packBundle(t, 'npm'), '--strip-components=1', '-C', installed]);

  for (const scope of ['@mswjs', '@types']) fs.mkdirSync(path.join(project, 'node_modules', scope));
  const link = (from, name) =>
    fs.symlinkSync(path.join(from, 'node_modules', name), path.join(project, 'node_modules', name));
  const manifest = JSON.parse(fs.readFileSync(path.join(installed, 'package.json'), 'utf8'));
  for (const name of Object.keys(manifest.dependencies)) link(packageDir, name);
  link(packageDir, '@types/node');
  const here = path.join(sourceDir, 'tests');
  for (const name of ['openai', '@modelcontextprotocol', 'axios', 'stripe']) link(here, name);
  fs.copyFileSync(path.join(here, 'common/node/sdk-sessions.mjs'), path.join(project, 'sessions.mjs'));
  return { project, manifest };
}

// Like the real one, it has new ids in its headers and cuts its stream at new places in each run.
const startOpenAi = (t) =>
  startOrigin(t, async (request, response) => {
    const body = await text(request);
    response.setHeader('x-request-id', randomUUID());
    if (request.url === '/files') {
      response.writeHead(body.includes('some notes') ? 200 : 400, {
        'content-type': 'application/json',
      });
      return response.end('{"id":"file-1"}');
    }
    response.setHeader('content-type', 'text/event-stream');
    const chunks = WORDS.map((content) => JSON.stringify({ choices: [{ delta: { content } }] }));
    let rest = Buffer.from([...chunks, '[DONE]'].map((data) => `data: ${data}\n\n`).join(''));
    for (let size; rest.length > 0; rest = rest.subarray(size)) {
      size = randomInt(1, 60);
      response.write(rest.subarray(0, size));
      await sleep(2);
    }
    response.end();
  });

// Its tool reports progress, and asks a question in the middle of its stream.
const startTools = (t) =>
  startMcpServer(t, {
    addTools: (mcp) =>
      mcp.registerTool('greet', {}, async ({ _meta, requestId, sendNotification }) => {
        const report = (progress) =>
          sendNotification({
            method: 'notifications/progress',
            params: { progressToken: _meta.progressToken, progress },
          });
        await report(1);
        const requestedSchema = { type: 'object', properties: { name: { type: 'string' } } };
        const { content } = await mcp.server.elicitInput(
          { message: 'Your name?', requestedSchema },
          { relatedRequestId: requestId },
        );
        await report(2);
        return textResult(`Hello, ${content.name}`);
      }),
  });

test('the packed package', async (t) => {
  const { project, manifest } = await makeProject(t);
  const [openai, tools] = [await startOpenAi(t), await startTools(t)];
  const runSessions = async (env, ...more) => {
    const command = [process.execPath, 'sessions.mjs', openai.url, tools.url, ...more];
    const { stdout, stderr } = await run(command, { cwd: project, env });
    assert.equal(stderr.replace(NODE_18_NOTICE, ''), '');
    assert.deepEqual(JSON.parse(stdout), RESULTS);
  };

  await t.test("has the server's version", async () => {
    assert.ok((await succeed([serverBinary, '--version'])).includes(manifest.version));
  });

  await t.test('has types that the SDKs accept', async () => {
    fs.writeFileSync(
      path.join(project, 'types.mts'),
      `import type { FetchLike } from '@modelcontextprotocol/sdk/shared/transport.js';
       import { cassette, createFetch, FetchFailure } from 'exec-server';
       import type { ClientOptions } from 'openai';
       await using tape = await cassette('a.har', { mode: 'replay', redact: ['pin'] });
       export const forOpenAi: ClientOptions = { fetch: tape.fetch };
       export const forMcp: FetchLike = createFetch();
       export const asked: string | undefined = tape.requests[0]?.body;
       export const canRetry = (cause: unknown) => cause instanceof FetchFailure && !cause.sent;
       // @ts-expect-error There is no such mode.
       await cassette('a.har', { mode: 'once' });`,
    );
    const tsc = path.join(packageDir, 'node_modules/typescript/bin/tsc');
    const flags = '--strict --noEmit --skipLibCheck --module node16 --target es2022'.split(' ');
    await succeed([process.execPath, tsc, ...flags, 'types.mts'], { cwd: project });
  });

  for (const [name, start] of Object.entries(SERVERS)) {
    await t.test(`carries the SDKs through ${name}`, async (t) => {
      await runSessions({ EXEC_SERVER_URL: (await start(t)).url });
    });
  }

  await t.test("catches axios and Stripe in Jest's default set-up", async (t) => {
    const api = await startOrigin(t, (request, response) => {
      response.setHeader('content-type', 'application/json').end(JSON.stringify({ id: request.url }));
    });
    fs.writeFileSync(path.join(project, 'package.json'), '{}');
    fs.writeFileSync(
      path.join(project, 'sdks.test.js'),
      `const axios = require('axios');
       const { cassette } = require('exec-server');
       const stripe = require('stripe')('sk_test_4eC39HqLyjWDarjtT1zdp7dc', { host: '127.0.0.1', port: ${api.port}, protocol: 'http' });
       test('each is caught', async () => {
         const tape = await cassette('sdks.har', { intercept: true });
         expect((await stripe.customers.create({ name: 'Zoë' })).id).toBe('/v1/customers');
         expect((await axios.post('${api.url}/axios', { a: 1 })).data.id).toBe('/axios');
         expect((await (await fetch('${api.url}/fetch')).json()).id).toBe('/fetch');
         expect(tape.requests).toHaveLength(3);
         await tape.close();
       }, 60000);`,
    );
    const jest = [process.execPath, path.join(sourceDir, 'tests/node_modules/jest/bin/jest.js')];
    await succeed(jest, { cwd: project, env: { TMPDIR: tempDir(t) } });
    await api.stop();
    await succeed(jest, { cwd: project, env: { TMPDIR: tempDir(t), CI: 'true' } });
    assert.doesNotMatch(fs.readFileSync(path.join(project, 'sdks.har'), 'utf8'), /4eC39/);
  });

  await t.test('records once, records the same again, and replays offline', async () => {
    const file = path.join(project, 'sessions.har');
    // The program is the package's own.
    const env = {};
    await runSessions(env, file);
    const first = fs.readFileSync(file, 'utf8');
    assert.ok(first.includes('Your name?') && !first.includes('sk-not-for-the-file'));

    const asked = tools.requests.length;
    await runSessions({ ...env, EXEC_SERVER_CASSETTE_MODE: 'record' }, file);
    assert.ok(tools.requests.length > asked);
    assert.equal(fs.readFileSync(file, 'utf8'), first);

    await Promise.all([openai.stop(), tools.stop()]);
    await runSessions({ ...env, CI: 'true' }, file);
  });
});
