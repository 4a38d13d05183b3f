import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';

import { tempDir } from './cleanup.mjs';
import { run } from './process.mjs';

// A self-signed certificate for 127.0.0.1, as `key` and `cert` for a Node server and as a `file`.
export async function makeCertificate(t, name = 'IP:127.0.0.1') {
  const folder = tempDir(t);
  const [key, file] = ['key.pem', 'cert.pem'].map((name) => path.join(folder, name));
  const made = await run([
    ...'openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=origin'.split(' '),
    ...['-addext', `subjectAltName=${name}`, '-keyout', key, '-out', file],
  ]);
  assert.equal(made.status, 0, made.stderr);
  return { key: fs.readFileSync(key), cert: fs.readFileSync(file), file };
}
