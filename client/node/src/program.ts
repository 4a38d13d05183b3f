import { existsSync } from 'node:fs';
import path from 'node:path';

// scripts/package puts the portable build there, which is for x86-64 Linux with glibc.
const BUNDLED = path.join(__dirname, '../program/bin/exec-server');
const GLIBC_LOADER = '/lib64/ld-linux-x86-64.so.2';

/** The server's program, unless a cassette names its own. */
export function defaultProgram(): string {
  const canRunBundled = process.arch === 'x64' && [BUNDLED, GLIBC_LOADER].every(existsSync);
  return process.env.EXEC_SERVER_PROGRAM || (canRunBundled ? BUNDLED : 'exec-server');
}
