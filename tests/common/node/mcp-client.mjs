import { webcrypto } from 'node:crypto';

import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';

// The SDK expects this global, which Node 18 lacks.
globalThis.crypto ??= webcrypto;

// The official SDK's client, connected.
export async function connectMcpClient(url, capabilities = {}) {
  const client = new Client({ name: 'interop', version: '1.0.0' }, { capabilities });
  const transport = new StreamableHTTPClientTransport(new URL(url));
  await client.connect(transport);
  return { client, transport };
}
