import { randomUUID, webcrypto } from 'node:crypto';
import { text } from 'node:stream/consumers';

import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { z } from 'zod';

import { startOrigin } from './servers.mjs';

// The SDK expects this global, which Node 18 lacks.
globalThis.crypto ??= webcrypto;

export const textResult = (content) => ({ content: [{ type: 'text', text: content }] });

// Whether a request opens the event stream that a client keeps for its whole session.
export const isStandingStream = ({ method, headers }) =>
  method === 'GET' && 'mcp-session-id' in headers;

// The official SDK's Streamable HTTP server at `url`, with the tool `echo` {text}.
//   addTools(mcp)                          registers more tools on each session's McpServer
//   jsonResponses                          answers in JSON, so that the headers come last
//   intercept(message, request, response)  returns true if it took the request itself
// `requests` lists { method, url, headers, message } for all that arrived.
export async function startMcpServer(t, { addTools, jsonResponses = false, intercept } = {}) {
  const requests = [];
  const transports = new Map();

  async function openSession() {
    const mcp = new McpServer({ name: 'test-tools', version: '1.0.0' });
    mcp.registerTool('echo', { inputSchema: { text: z.string() } }, (args) =>
      textResult(args.text),
    );
    addTools?.(mcp);
    const transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      enableJsonResponse: jsonResponses,
      onsessioninitialized: (id) => transports.set(id, transport),
    });
    await mcp.connect(transport);
    return transport;
  }

  async function serve(request, response) {
    const { method, url, headers } = request;
    const body = await text(request);
    const message = body === '' ? undefined : JSON.parse(body);
    requests.push({ method, url, headers, message });
    if (await intercept?.(message, request, response)) return;
    if (url !== '/mcp') {
      response.writeHead(404).end();
      return;
    }
    const transport = transports.get(headers['mcp-session-id']) ?? (await openSession());
    await transport.handleRequest(request, response, message);
  }

  const origin = await startOrigin(t, (request, response) => {
    serve(request, response).catch((error) => response.destroy(error));
  });
  return { ...origin, url: `${origin.url}/mcp`, requests };
}
