import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

const stacks = new WeakMap();

// Like t.after(), but last in, first out: a client goes before the server that it uses.
export function defer(t, action) {
  if (!stacks.has(t)) {
    stacks.set(t, []);
    t.after(async () => {
      const failures = [];
      for (const step of stacks.get(t).reverse()) {
        try {
          await step();
        } catch (error) {
          failures.push(error);
        }
      }
      if (failures.length > 0) throw failures[0];
    });
  }
  stacks.get(t).push(action);
}

export function tempDir(t) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'exec-server-'));
  defer(t, () => fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}
