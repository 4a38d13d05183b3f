export interface Deferred<T> {
  promise: Promise<T>;
  resolve: (value: T) => void;
  reject: (reason: unknown) => void;
}

/** A promise that is settled from outside, and that may be rejected with nobody listening. */
export function deferred<T>(): Deferred<T> {
  let settlers!: Omit<Deferred<T>, 'promise'>;
  const promise = new Promise<T>((resolve, reject) => (settlers = { resolve, reject }));
  promise.catch(() => {});
  return { promise, ...settlers };
}

/** Settles as `promise` does, or with the signal's reason if that aborts first. */
export async function unlessAborted<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  const outcome = deferred<T>();
  const abort = (): void => outcome.reject(signal.reason);
  if (signal.aborted) abort();
  signal.addEventListener('abort', abort);
  promise.then(outcome.resolve, outcome.reject);
  try {
    return await outcome.promise;
  } finally {
    signal.removeEventListener('abort', abort);
  }
}
