import { randomUUID, webcrypto } from 'node:crypto';
import http from 'node:http';
import http2 from 'node:http2';
import { text } from 'node:stream/consumers';

import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { z } from 'zod';

import { listen, startOrigin } from './servers.mjs';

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
//   certificate                            makes it speak HTTP/1.1 and HTTP/2 over TLS
// `requests` lists { method, url, headers, httpVersion, message } for all that arrived.
export async function startMcpServer(t, { addTools, jsonResponses = false, intercept, certificate } = {}) {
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
    const { method, url, headers, httpVersion } = request;
    const body = await text(request);
    const message = body === '' ? undefined : JSON.parse(body);
    requests.push({ method, url, headers, httpVersion, message });
    if (await intercept?.(message, request, response)) return;
    if (url !== '/mcp') {
      response.writeHead(404).end();
      return;
    }
    const transport = transports.get(headers['mcp-session-id']) ?? (await openSession());
    await transport.handleRequest(request, response, message);
  }

  const handler = (request, response) => serve(request, response).catch((error) => response.destroy(error));
  const origin = await (certificate
    ? listen(t, http2.createSecureServer({ ...certificate, allowHTTP1: true }, handler))
    : startOrigin(t, handler));
  return { ...origin, url: `${certificate ? 'https' : 'http'}://127.0.0.1:${origin.port}/mcp`, requests };
}

// A request listener that stands in front of such a server.
export const forwardTo = ({ port }) => (request, response) => {
  const { method, url, headers } = request;
  const onward = http.request({ host: '127.0.0.1', port, method, path: url, headers }, (answer) => {
    response.writeHead(answer.statusCode, answer.headers).flushHeaders();
    answer.pipe(response);
  });
  response.on('close', () => onward.destroy());
  return request.pipe(onward.on('error', () => response.destroy()));
};
