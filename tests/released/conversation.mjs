// The calls that the recordings of format 2 hold. Release 1.1.0 made them with `firstId` 1.
import zlib from 'node:zlib';

const MCP = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };

// `client` is a session of calls.mjs. Resolves with what it was told.
export async function converse(client, origin, firstId) {
  const start = (method, target, body, headers = {}, more = {}) =>
    client.start({
      method,
      url: origin + target,
      headers: Object.entries(headers).map(([name, value]) => ({ name, value })),
      bodyBase64: body && Buffer.from(body).toString('base64'),
      streamRequest: false,
      ...more,
    });
  async function outcome(call, header) {
    const { result } = await call.reply;
    const { errorKind } = await call.ended();
    const value = result.headers.find(({ name }) => name === header)?.value;
    return [result.status, value, call.body.toString('latin1'), errorKind].filter(Boolean);
  }
  const rpc = (message, headers) =>
    start('POST', '/mcp', JSON.stringify({ jsonrpc: '2.0', ...message }), { ...MCP, ...headers });

  const hello = await outcome(rpc({ id: firstId, method: 'initialize', params: {} }), 'mcp-session-id');
  const session = { 'mcp-session-id': hello[1] };
  const greet = rpc({ id: firstId + 1, method: 'tools/call', params: { name: 'greet' } }, session);
  await greet.until('the question', () => greet.body.includes('elicitation'));
  const beforeAnswer = String(greet.body);
  const answer = await outcome(rpc({ id: 'q', result: { name: 'Ada' } }, session));
  const packed = { 'content-encoding': 'gzip', authorization: `Bearer token-of-caller-${firstId}` };
  return {
    hello,
    beforeAnswer,
    answer,
    greeting: await outcome(greet),
    packed: await outcome(start('POST', '/packed', zlib.gzipSync('text', { level: firstId % 9 }), packed)),
    moved: await outcome(start('GET', '/moved', undefined, {}, { redirectPolicy: 'stop' }), 'location'),
    cut: await outcome(start('GET', '/cut')),
  };
}
