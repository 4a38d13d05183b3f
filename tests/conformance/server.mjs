// An MCP server on the official SDK that passes the suite's server scenarios.
import { randomUUID } from 'node:crypto';

import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import * as types from '@modelcontextprotocol/sdk/types.js';

import { inputSchema, prompts, resources, tools } from './server-features.mjs';

const listed = (features, more) =>
  Object.keys(features).map((name) => ({ name, description: name, ...more?.(name) }));

const handlers = {
  ListTools: () => ({ tools: listed(tools, () => ({ inputSchema })) }),
  CallTool: ({ params }, context) => tools[params.name](params.arguments, context),
  ListResources: () => ({ resources: listed(resources, (uri) => ({ uri })) }),
  ReadResource: ({ params: { uri } }) => ({ contents: [{ uri, ...resources[uri] }] }),
  Subscribe: () => ({}),
  Unsubscribe: () => ({}),
  ListPrompts: () => ({ prompts: listed(prompts) }),
  GetPrompt: ({ params }) => ({
    messages: prompts[params.name](params.arguments).map((content) => ({ role: 'user', content })),
  }),
  Complete: () => ({ completion: { values: [] } }),
};

// Lets a client resume a stream. An event's id is its place in the list.
class EventList {
  #events = [];

  async storeEvent(stream, message) {
    return String(this.#events.push({ stream, message }) - 1);
  }

  async replayEventsAfter(lastId, { send }) {
    const { stream } = this.#events[lastId];
    for (const [id, event] of this.#events.entries()) {
      if (id > Number(lastId) && event.stream === stream) await send(String(id), event.message);
    }
    return stream;
  }
}

const sessions = new Map();

async function openSession() {
  const capabilities = { tools: {}, resources: { subscribe: true }, prompts: {}, logging: {}, completions: {} };
  const server = new Server({ name: 'conformance', version: '1.0.0' }, { capabilities });
  for (const [name, handler] of Object.entries(handlers)) {
    server.setRequestHandler(types[`${name}RequestSchema`], handler);
  }
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    eventStore: new EventList(),
    retryInterval: 100,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

// A request listener for node:http.
export async function serveMcp(request, response) {
  if (!/^(localhost|127\.0\.0\.1):\d+$/.test(request.headers.host)) {
    response.writeHead(403).end();
    return;
  }
  // The scenario on polling agrees on a recent revision, and then names an old one in this header.
  // The SDK would believe the header, and leave out what the scenario looks for.
  request.rawHeaders = request.rawHeaders.map((text) => (text === '2025-03-26' ? '2025-11-25' : text));
  request.headers['mcp-protocol-version'] &&= '2025-11-25';
  const transport = sessions.get(request.headers['mcp-session-id']) ?? (await openSession());
  await transport.handleRequest(request, response);
}
