// A user's script: it runs the OpenAI and MCP SDKs over the installed package, and prints what
// they got. node-package.test.mjs copies it into a project outside the checkout.
//
//   node sdk-sessions.mjs OPENAI_URL MCP_URL [CASSETTE]
import { File } from 'node:buffer';
import { webcrypto } from 'node:crypto';

import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { cassette, createFetch } from 'exec-server';
import OpenAI from 'openai';

// The SDKs expect these globals, which Node 18 lacks.
globalThis.File ??= File;
globalThis.crypto ??= webcrypto;

async function chat(baseURL, fetch) {
  const openai = new OpenAI({ baseURL, fetch, apiKey: 'sk-not-for-the-file', maxRetries: 0 });
  const messages = [{ role: 'user', content: 'Greet me' }];
  const words = [];
  const stream = await openai.chat.completions.create({ model: 'm', messages, stream: true });
  for await (const chunk of stream) words.push(chunk.choices[0].delta.content);
  const file = new File(['some notes'], 'notes.txt');
  const { id } = await openai.files.create({ file, purpose: 'assistants' });
  return { words, id };
}

async function useTools(url, fetch) {
  const client = new Client({ name: 'user', version: '1' }, { capabilities: { elicitation: {} } });
  const events = [];
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
    events.push(params.message);
    return { action: 'accept', content: { name: 'Zoë' } };
  });
  const transport = new StreamableHTTPClientTransport(new URL(url), { fetch });
  await client.connect(transport);
  const { tools } = await client.listTools();
  const onprogress = ({ progress }) => events.push(progress);
  const { content } = await client.callTool({ name: 'greet' }, undefined, { onprogress });
  await client.close();
  return { tools: tools.map(({ name }) => name), events, result: content[0].text };
}

const [openaiUrl, mcpUrl, file] = process.argv.slice(2);
const tape = file && (await cassette(file, { failOnUnused: true }));
const fetch = tape ? tape.fetch : createFetch();
const results = { ...(await chat(openaiUrl, fetch)), ...(await useTools(mcpUrl, fetch)) };
await tape?.close();
console.log(JSON.stringify(results));
