// A client for the requests that the load generator cannot make: each one different, or failing.
import { connect } from '../../tests/common/node/rpc.mjs';

// Calls `work` with a function that makes one http/request and resolves with its reply.
export async function withCaller(server, work) {
  const cleanups = [];
  const { caller } = await connect({ after: (cleanup) => cleanups.push(cleanup) }, server.url);
  try {
    return await work((params) => caller.exchange('http/request', params));
  } finally {
    for (const cleanup of cleanups) await cleanup();
  }
}

export const post = (url, text) => ({
  method: 'POST',
  url,
  bodyBase64: Buffer.from(text).toString('base64'),
});

export function expectBody({ result, error }, text) {
  if (error) throw new Error(error.message);
  const body = Buffer.from(result.bodyBase64, 'base64').toString();
  if (result.status !== 200 || body !== text) {
    throw new Error(`status ${result.status}, with the body ${body.slice(0, 100)}`);
  }
}

// Writes a recording of [method, url, request body, response body], and returns its path.
export function writeRecording(bed, name, exchanges) {
  const entries = exchanges.map(([method, url, text, answer]) => ({
    request: { method, url, postData: text && { mimeType: 'application/json', text } },
    response: { status: 200, content: { text: answer } },
  }));
  return bed.write(name, JSON.stringify({ log: { entries } }));
}
