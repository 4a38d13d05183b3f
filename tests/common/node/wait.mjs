import { setTimeout as sleep } from 'node:timers/promises';

// Only a failing test waits this long, so it suits a crowded machine.
const PATIENCE_MS = 60_000;

export async function withDeadline(what, promise, ms = PATIENCE_MS) {
  let timer;
  const expiry = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`timed out waiting for ${what}`)), ms);
  });
  try {
    return await Promise.race([promise, expiry]);
  } finally {
    clearTimeout(timer);
  }
}

// For state that sends no event. Resolves with the condition's first true value.
export async function waitUntil(what, condition, ms = PATIENCE_MS) {
  for (const deadline = Date.now() + ms; Date.now() < deadline; await sleep(5)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`timed out waiting for ${what}`);
}

// A promise that the test settles.
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}
