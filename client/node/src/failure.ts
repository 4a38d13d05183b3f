/** The protocol's error kinds, and then this package's own. Later servers may add more. */
export type FailureKind =
  | 'timeout'
  | 'dns'
  | 'connect'
  | 'tls'
  | 'proxy'
  | 'protocol'
  | 'truncated'
  | 'decode'
  | 'too_many_redirects'
  | 'too_large'
  | 'overloaded'
  | 'cancelled'
  | 'denied'
  | 'replay_miss'
  | 'shutdown'
  | 'invalid_request'
  | 'request_body'
  | 'redirect'
  | 'integrity'
  | 'configuration'
  | 'unavailable'
  | 'disconnected'
  | 'unknown'
  | (string & {});

interface FailureDetails {
  sent: boolean;
  cause?: unknown;
  retryAfterMs?: number;
  allowFlag?: string;
}

/** The `cause` of the TypeError with which a fetch, or the reading of its body, fails. */
export class FetchFailure extends Error {
  override readonly name = 'FetchFailure';
  readonly kind: FailureKind;
  /** False if the origin cannot have seen the request, so that a retry is safe. */
  sent: boolean;
  /** How long to wait, after a refusal by the server's rate limit. */
  declare readonly retryAfterMs?: number;
  /** The server flag that would lift a denial, if there is one. */
  declare readonly allowFlag?: string;

  constructor(kind: FailureKind, message: string, details: FailureDetails) {
    super(message, 'cause' in details ? { cause: details.cause } : undefined);
    this.kind = kind;
    this.sent = details.sent;
    if (details.retryAfterMs !== undefined) this.retryAfterMs = details.retryAfterMs;
    if (details.allowFlag) this.allowFlag = details.allowFlag;
  }
}

export function messageOf(error: unknown): string {
  // Node reports a name whose addresses all refused with an empty message.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join('; ');
  return error instanceof Error ? error.message : String(error);
}

/** For a mistake in the arguments, where the message itself says what is wrong. */
export function misuse(kind: FailureKind, message: string): TypeError {
  return new TypeError(message, { cause: new FetchFailure(kind, message, { sent: false }) });
}

/** The messages are those of Node's own fetch, because retry libraries compare them. */
export function asFetchError(
  error: unknown,
  message: 'fetch failed' | 'terminated',
  signal: AbortSignal,
): unknown {
  return signal.aborted ? signal.reason : new TypeError(message, { cause: error });
}
