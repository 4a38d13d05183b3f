// The Fetch Standard's rules for redirects. The server's own are stricter about headers and allow
// fewer hops, and the reference does not report where it ended, so neither is asked to follow.
import { FetchFailure, type FailureKind } from './failure.js';
import type { Head } from './protocol.js';
import type { Hop } from './request.js';

const MAX_REDIRECTS = 20;
const REDIRECTS = [301, 302, 303, 307, 308];
const BODY_HEADERS = ['content-encoding', 'content-language', 'content-location', 'content-type'];
const CREDENTIALS = ['authorization', 'cookie', 'proxy-authorization'];

/** The hop that a response leads to, or undefined if it is the result. */
export function nextHop(
  hop: Hop,
  { status, headers }: Head,
  mode: Request['redirect'],
  followed: number,
): Hop | undefined {
  if (!REDIRECTS.includes(status) || mode === 'manual') return undefined;
  const refusal = (kind: FailureKind, why: string): FetchFailure =>
    new FetchFailure(kind, `cannot follow a ${status} from ${hop.url.origin}: ${why}`, {
      sent: true,
    });
  if (mode === 'error') throw refusal('redirect', 'the redirect mode is "error"');
  const location = headers.get('location');
  if (location === null) return undefined;

  const url = toTarget(location, hop.url);
  if (!url) throw refusal('protocol', 'its Location is not an http or https URL');
  if (url.username || url.password) throw refusal('protocol', 'its Location has credentials');
  if (followed === MAX_REDIRECTS) {
    throw refusal('too_many_redirects', `${MAX_REDIRECTS} redirects came before it`);
  }
  if (status !== 303 && hop.body?.isRepeatable === false) {
    throw refusal('redirect', "the request's body was a stream, which cannot be sent again");
  }

  const next = { ...hop, url, headers: new Headers(hop.headers) };
  const becomesGet =
    status === 303 ? !['GET', 'HEAD'].includes(hop.method) : status < 303 && hop.method === 'POST';
  if (becomesGet) {
    next.method = 'GET';
    next.body = undefined;
    for (const name of BODY_HEADERS) next.headers.delete(name);
  }
  if (url.origin !== hop.url.origin) {
    for (const name of CREDENTIALS) next.headers.delete(name);
  }
  return next;
}

function toTarget(location: string, base: URL): URL | undefined {
  const text = Buffer.from(location, 'latin1').toString();
  if (!URL.canParse(text, base.href)) return undefined;
  const url = new URL(text, base);
  url.hash = '';
  return /^https?:$/.test(url.protocol) ? url : undefined;
}
