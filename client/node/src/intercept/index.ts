import { interceptDispatcher } from './dispatcher.js';
import { interceptHttp } from './http.js';
import type { AnyFetch } from './relay.js';

let current: { file: string; fetch: AnyFetch } | undefined;

/** Throws if another cassette intercepts, since nothing says whose a request would be. */
export function checkCanIntercept(): void {
  if (!current) return;
  throw new Error(
    `${current.file} is still intercepting. Close it first: in one process, such tests cannot run side by side`,
  );
}

/** Sends this process's HTTP to a cassette's `fetch`. Returns what undoes that. */
export function intercept(file: string, fetch: AnyFetch, onEscape: (error: Error) => void): () => void {
  checkCanIntercept();
  current = { file, fetch };
  const before = globalThis.fetch;
  // An SDK may keep this for longer than the test lasts.
  globalThis.fetch = (input, init) => (current?.fetch ?? before)(input, init);
  const undoings = [interceptHttp(fetch, onEscape), interceptDispatcher(fetch)];
  return () => {
    for (const undo of undoings) undo();
    globalThis.fetch = before;
    current = undefined;
  };
}
