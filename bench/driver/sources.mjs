// What package managers fetch: npm's packages and a git repository, both made of noise.
import { execFileSync, spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';

import { backendVariables } from '../../tests/common/node/git.mjs';
import { KiB } from './pattern.mjs';

export const FILES_IN_PACKAGE = 8;
const FILE_SIZE = 8 * KiB;

// Hex digits, which compress to a half.
const noise = (seed) => createHash('shake128', { outputLength: FILE_SIZE / 2 }).update(seed).digest('hex');

function writeFiles(folder, count) {
  fs.mkdirSync(folder, { recursive: true });
  for (let number = 0; number < count; ++number) {
    fs.writeFileSync(`${folder}/${number}.txt`, noise(`${path.basename(folder)}/${number}`));
  }
}

// Returns the folder with the package.json and the lock file of a project that needs `count` packages.
export function makeNpmProject(bed, origin, count) {
  const project = `${bed.folder}/files/npm`;
  if (!fs.mkdirSync(project, { recursive: true })) return project;
  const [dependencies, packages] = [{}, {}];
  for (let number = 0; number < count; ++number) {
    const [name, version] = [`package-${number}`, '1.0.0'];
    writeFiles(`${bed.folder}/packages/${name}`, FILES_IN_PACKAGE);
    bed.write(`packages/${name}/package.json`, JSON.stringify({ name, version }));
    const archive = execFileSync('tar', ['-cz', '-C', `${bed.folder}/packages`, name]);
    fs.writeFileSync(`${project}/${name}.tgz`, archive);
    const integrity = `sha512-${createHash('sha512').update(archive).digest('base64')}`;
    dependencies[name] = version;
    packages[`node_modules/${name}`] = { version, resolved: `${origin}/files/npm/${name}.tgz`, integrity };
  }
  fs.writeFileSync(`${project}/package.json`, JSON.stringify({ dependencies }));
  const lock = { lockfileVersion: 3, packages: { '': { dependencies }, ...packages } };
  fs.writeFileSync(`${project}/package-lock.json`, JSON.stringify(lock));
  return project;
}

// Returns the path of a repository of `count` files, as serveGit() has it.
export function makeRepository(bed, count) {
  const cwd = `${bed.folder}/git/repository`;
  if (!fs.existsSync(cwd)) {
    writeFiles(cwd, count);
    const identity = '-c user.name=Bench -c user.email=bench@example.test';
    const script = `git init -qb main; git add .; git ${identity} commit -qm Noise; git repack -qad`;
    execFileSync('sh', ['-ec', script], { cwd, env: { PATH: process.env.PATH } });
  }
  return '/git/repository';
}

// git's smart protocol, on the socket to which the origin passes /git/.
export async function serveGit(folder) {
  const server = http.createServer((request, response) => {
    const env = { PATH: process.env.PATH, ...backendVariables(folder, request) };
    const backend = spawn('git', ['http-backend'], { env, stdio: ['pipe', 'pipe', 'inherit'] });
    request.pipe(backend.stdin).on('error', () => {});
    // A CGI program's output lacks only the status line.
    response.socket.write('HTTP/1.0 200 OK\r\n');
    backend.stdout.pipe(response.socket);
  });
  await once(server.listen(`${folder}/git.socket`), 'listening');
}
