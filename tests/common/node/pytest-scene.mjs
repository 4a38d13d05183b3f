// pytest with our plugin from its wheel, outside the checkout.
import fs from 'node:fs';
import path from 'node:path';

import { packBundle } from './bundles.mjs';
import { certificate } from './run-scene.mjs';
import { sourceDir } from './servers.mjs';

// What .ci/run installs from tests/python-tools.txt.
export const CURRENT_PYTHON = path.join(sourceDir, 'build-python/bin/python');
export const DEBIAN_PYTHON = '/usr/bin/python3';

let wheel;

// Returns a function that runs pytest with these arguments, and resolves with its status and `text`.
export async function installPlugin(t, caller, python) {
  if (!wheel) {
    const file = await packBundle(t, 'wheel');
    wheel = { name: `~/${path.basename(file)}`, bytes: fs.readFileSync(file) };
  }
  await caller.outside(`${python} -m pip install -q --no-index --no-deps --target ~/site ${caller.write(wheel.name, wheel.bytes)}`);
  // No exec-server is on this PATH.
  const env = { PATH: '/usr/bin:/bin', PYTHONPATH: caller.at('~/site'), SSL_CERT_FILE: certificate.file, COLUMNS: '300' };
  return async (args = [], more = {}, wrapper = []) => {
    const { status, stdout, stderr } = await caller.runPlain([...wrapper, python, '-m', 'pytest', ...args], { env: { ...env, ...more } });
    return { status, text: stdout + stderr };
  };
}

export function expectOutcome({ status, text }, summary) {
  if (status === (/\bfailed|error/.test(summary) ? 1 : 0) && new RegExp(`= ${summary}(, \\d+ warnings?)? in `).test(text)) return text;
  throw new Error(`expected "${summary}", but the status is ${status}:\n${text}`);
}
