import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';

import { tempDir } from './cleanup.mjs';
import { run } from './process.mjs';

const env = { GIT_CONFIG_NOSYSTEM: '1', GIT_TERMINAL_PROMPT: '0' };
const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.test'];

export async function git(cwd, ...args) {
  const result = await run(['git', ...identity, ...args], { cwd, env });
  assert.equal(result.status, 0, result.stderr);
  return result.stdout.trim();
}

export async function commitFile(cwd, name, content) {
  fs.writeFileSync(path.join(cwd, name), content);
  await git(cwd, 'add', name);
  await git(cwd, 'commit', '-m', `Add ${name}`);
}

// What `git http-backend` needs to answer `request` from the repositories under `root`.
export function backendVariables(root, request) {
  const url = new URL(request.url, 'http://localhost');
  return {
    ...env,
    GIT_PROJECT_ROOT: root,
    GIT_HTTP_EXPORT_ALL: '1',
    GIT_PROTOCOL: request.headers['git-protocol'],
    HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
    CONTENT_TYPE: request.headers['content-type'],
    REQUEST_METHOD: request.method,
    PATH_INFO: url.pathname,
    QUERY_STRING: url.search.slice(1),
  };
}

// A repository with one file, and a request listener that serves it as /repo by the smart protocol.
export async function makeRepository(t, name, content) {
  const root = tempDir(t);
  const folder = path.join(root, 'repo');
  await git(root, 'init', '-b', 'main', 'repo');
  await git(folder, 'config', 'http.receivepack', 'true');
  await commitFile(folder, name, content);

  async function serve(request, response) {
    const { bytes } = await run(['git', 'http-backend'], { input: await buffer(request), env: backendVariables(root, request) });
    const end = bytes.indexOf('\r\n\r\n');
    const lines = bytes.subarray(0, end).toString().split('\r\n');
    const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(': ')));
    response.writeHead(parseInt(Status), headers).end(bytes.subarray(end + 4));
  }
  return { folder, serve };
}
