import { unlessAborted } from './async.js';
import { Connection } from './connection.js';
import type { Endpoint } from './endpoint.js';
import { FetchFailure } from './failure.js';

const MAX_IDLE_CONNECTIONS = 16;

export function closedFailure(sent: boolean): FetchFailure {
  return new FetchFailure('cancelled', 'this fetch has been closed', { sent });
}

/**
 * The connections to one server, opened when they are needed.
 *
 * With exec-server, all calls share one. The reference can neither cancel nor slow a single call,
 * and by default runs one at a time. There each call has a connection to itself, and closes or
 * pauses that.
 */
export class Pool {
  readonly #endpoint: Endpoint;
  readonly #connections = new Set<Connection>();
  // Those that can take a call now: the shared one, or the idle ones.
  readonly #offered = new Set<Connection>();
  #doesServerShare = true;
  #isClosed = false;

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  /** A connection that is ready. The caller must release it. */
  async acquire(signal: AbortSignal): Promise<Connection> {
    for (;;) {
      if (this.#isClosed) throw closedFailure(false);
      const connection = [...this.#offered].find(({ isUsable }) => isUsable) ?? this.#open();
      const isFirstUser = connection.users++ === 0;
      if (!connection.isShared) this.#offered.delete(connection);
      try {
        await connection.waitFor(unlessAborted(connection.ready, signal));
      } catch (error) {
        this.release(connection);
        throw this.#isClosed ? closedFailure(false) : error;
      }
      this.#doesServerShare = connection.isShared;
      if (connection.isShared) return connection;
      this.#offered.delete(connection);
      if (isFirstUser) return connection;
      this.release(connection);
    }
  }

  release(connection: Connection): void {
    if (--connection.users > 0 || !connection.isUsable || this.#offered.has(connection)) return;
    if (this.#offered.size < MAX_IDLE_CONNECTIONS) this.#offered.add(connection);
    else connection.close();
  }

  /** Refuses new calls at once, and closes the connections when `lastCalls` has resolved. */
  async close(lastCalls: Promise<unknown>): Promise<void> {
    this.#isClosed = true;
    const closeOne = async (connection: Connection): Promise<void> => {
      await lastCalls;
      connection.close();
      await connection.closed;
    };
    await Promise.all([...this.#connections].map((each) => each.waitFor(closeOne(each))));
  }

  #open(): Connection {
    const connection = new Connection(this.#endpoint, this.#doesServerShare);
    this.#connections.add(connection);
    this.#offered.add(connection);
    void connection.closed.then(() => {
      this.#connections.delete(connection);
      this.#offered.delete(connection);
    });
    return connection;
  }
}
