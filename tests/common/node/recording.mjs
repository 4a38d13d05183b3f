import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';

import validate from 'har-validator';

import { tempDir } from './cleanup.mjs';
import { connect } from './rpc.mjs';
import { startServer } from './servers.mjs';

export const harPath = (t) => path.join(tempDir(t), 'tape.har');

// The `log` of a file that a HAR validator accepts.
export async function readLog(file) {
  const har = JSON.parse(fs.readFileSync(file, 'utf8'));
  await validate.har(structuredClone(har)).catch(({ errors }) => {
    assert.fail(JSON.stringify(errors));
  });
  return har.log;
}

// A file of stubs, or with `exported` one that names a tool as its creator.
export function writeHar(t, entries, { exported = false } = {}) {
  const file = harPath(t);
  const creator = exported ? { name: 'a tool', version: '1' } : undefined;
  fs.writeFileSync(file, JSON.stringify({ log: { creator, entries } }));
  return file;
}

export const pairs = (headers = {}) =>
  Object.entries(headers).map(([name, value]) => ({ name, value }));

// A server with a client. `ask` resolves as `fetch` of rpc.mjs does, with `text` and `header()`.
// `finish` resolves with the exit status.
export async function startTape(t, args, options) {
  const server = await startServer(t, args, options);
  const { fetch, socket, caller } = await connect(t, server.url);
  async function ask(url, { body, headers, method = body ? 'POST' : 'GET', ...params } = {}) {
    const bodyBase64 = body && Buffer.from(body).toString('base64');
    const reply = await fetch({ method, url, headers: pairs(headers), bodyBase64, ...params });
    const header = (name) => reply.headers.find((one) => one.name === name)?.value;
    return { ...reply, text: reply.body?.toString(), header };
  }
  async function finish() {
    socket.close();
    return (await server.stop()).status;
  }
  // For a large file, since the second signal of `finish` limits the time for writing it.
  async function finishSlowly() {
    socket.close();
    server.process.kill();
    return (await server.wait()).status;
  }
  return { server, caller, ask, finish, finishSlowly };
}

// Resolves with what `use(ask)` gave, once the server has ended with status 0.
export async function withTape(t, args, use) {
  const tape = await startTape(t, args);
  const outcome = await use(tape.ask, tape);
  assert.equal(await tape.finish(), 0, tape.server.stderr);
  assert.doesNotMatch(tape.server.stderr, /has waited/);
  return outcome;
}
