// The unmodified Codex CLI, with its MCP traffic routed through our server.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';

import { makeCertificate } from '../common/node/certificate.mjs';
import { startCodex } from '../common/node/codex.mjs';
import { isStandingStream, startMcpServer, textResult } from '../common/node/mcp-server.mjs';
import { PROTOCOLS } from '../common/node/protocols.mjs';
import { serverBinary, startServer } from '../common/node/servers.mjs';
import { gate, withDeadline } from '../common/node/wait.mjs';

async function startScene(t, mcpOptions, flags = []) {
  const mcp = await startMcpServer(t, mcpOptions);
  const server = await startServer(t, flags);
  const codex = await startCodex(t, { environment: { url: server.url }, mcp: { url: mcp.url } });
  return { mcp, server, codex };
}

// Codex fetches directly, and silently, when it is set up wrongly. It never offers an encoding.
function assertAllCameThroughUs(mcp) {
  assert.ok(mcp.requests.some(({ message }) => message?.method === 'tools/call'));
  for (const { headers } of mcp.requests) assert.equal(headers['accept-encoding'], 'zstd,gzip');
}

// Answers a tool call with one event, written a piece at a time.
function answerInPieces(text, pieceSize) {
  return async (message, _request, response) => {
    if (message?.method !== 'tools/call') return false;
    const reply = { jsonrpc: '2.0', id: message.id, result: textResult(text) };
    const event = `data: ${JSON.stringify(reply)}\n\n`;
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (let at = 0; at < event.length; at += pieceSize) {
      await new Promise((resolve) => response.write(event.slice(at, at + pieceSize), resolve));
    }
    response.end();
    return true;
  };
}

const numberedText = (size) =>
  Array.from({ length: size / 10 }, (_, index) => String(index).padStart(10)).join('');

test('Codex lists and calls MCP tools over WebSocket', async (t) => {
  const { mcp, codex } = await startScene(t);
  assert.deepEqual(await codex.listTools(), ['echo']);
  const text = 'plain, é, 漢 and 🙂 '.repeat(5000);
  assert.equal(await codex.callTool('echo', { text }), text);
  assertAllCameThroughUs(mcp);
});

for (const { name, version, flags, skip } of PROTOCOLS) {
  test(`Codex reaches an MCP server with TLS and ${name}`, { skip }, async (t) => {
    const certificate = await makeCertificate(t);
    const long = numberedText(3_000_000);
    // Over HTTP/2 the SDK resets a stream whose reply is larger than its window, so we write that one.
    const intercept = (message, ...rest) =>
      message?.params?.arguments?.text === long && answerInPieces(long, 16_384)(message, ...rest);
    const { mcp, codex } = await startScene(t, { certificate, intercept }, [...flags, '--ca-file', certificate.file]);
    assert.deepEqual(await codex.listTools(), ['echo']);
    for (const text of ['short', long]) {
      assert.ok((await codex.callTool('echo', { text })) === text, 'the result was altered');
    }
    assertAllCameThroughUs(mcp);
    for (const { httpVersion } of mcp.requests) assert.equal(httpVersion, version);
  });
}

test('Codex starts the server itself and speaks over stdio', async (t) => {
  const mcp = await startMcpServer(t);
  const codex = await startCodex(t, {
    environment: { program: serverBinary, args: ['--listen', 'stdio'] },
    mcp: { url: mcp.url },
  });
  assert.equal(await codex.callTool('echo', { text: 'over stdio' }), 'over stdio');
  assertAllCameThroughUs(mcp);
});

for (const [size, pieceSize] of [
  [1_000_000, 100],
  [7_000_000, 16_384],
]) {
  test(`Codex gets a tool result of ${size} bytes, written ${pieceSize} at a time`, async (t) => {
    const text = numberedText(size);
    const { mcp, codex } = await startScene(t, { intercept: answerInPieces(text, pieceSize) });
    assert.ok((await codex.callTool('echo', { text: '' })) === text, 'the result was altered');
    assertAllCameThroughUs(mcp);
  });
}

test('a quick call is answered beside a hung one', async (t) => {
  const entered = gate();
  const released = gate();
  const { codex } = await startScene(t, {
    jsonResponses: true,
    addTools: (mcp) =>
      mcp.registerTool('hang', {}, async () => {
        entered.open();
        await released.opened;
        return textResult('at last');
      }),
  });
  const hung = codex.callTool('hang');
  await Promise.race([entered.opened, hung]);
  assert.equal(await codex.callTool('echo', { text: 'quick' }), 'quick');
  released.open();
  assert.equal(await hung, 'at last');
});

test('the standing event stream is closed at the origin when Codex is gone', async (t) => {
  const streaming = gate();
  const { codex } = await startScene(t, {
    intercept: (_message, request, response) => {
      if (isStandingStream(request)) {
        streaming.open({ closed: once(response, 'close') });
      }
    },
  });
  await codex.callTool('echo', { text: 'hello' });
  const { closed } = await withDeadline('the standing stream', streaming.opened);
  await codex.stop();
  await withDeadline('the stream to close', closed);
});
