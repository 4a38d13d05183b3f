// The tools, resources and prompts that the suite's server scenarios ask for by name.
import { setTimeout as sleep } from 'node:timers/promises';

import { CreateMessageResultSchema, ElicitResultSchema } from '@modelcontextprotocol/sdk/types.js';

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==';
const SILENCE = 'UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQAAAAA=';

const text = (words) => ({ type: 'text', text: words });
const image = { type: 'image', mimeType: 'image/png', data: PIXEL };
const embedded = (uri) => ({ type: 'resource', resource: { uri, mimeType: 'text/plain', text: 'inside' } });
const result = (...content) => ({ content });

async function notifyThrice({ sendNotification }, method, paramsAt) {
  for (const step of [0, 1, 2]) {
    await sendNotification({ method, params: paramsAt(step) });
    await sleep(50);
  }
  return result(text('done'));
}

async function elicit({ sendRequest }, message, properties) {
  const params = { message, requestedSchema: { type: 'object', properties } };
  const answer = await sendRequest({ method: 'elicitation/create', params }, ElicitResultSchema);
  return result(text(`Elicitation completed: ${JSON.stringify(answer)}`));
}

const options = ['option1', 'option2', 'option3'];
const titled = options.map((option) => ({ const: option, title: option.toUpperCase() }));

// Each takes the call's arguments and the SDK's context.
export const tools = {
  test_simple_text: () => result(text('plain')),
  test_image_content: () => result(image),
  test_audio_content: () => result({ type: 'audio', mimeType: 'audio/wav', data: SILENCE }),
  test_embedded_resource: () => result(embedded('test://embedded-resource')),
  test_multiple_content_types: () => result(text('mixed'), image, embedded('test://mixed')),
  test_error_handling: () => ({ ...result(text('failed on purpose')), isError: true }),
  json_schema_2020_12_tool: () => result(text('done')),

  test_tool_with_logging: (_args, context) =>
    notifyThrice(context, 'notifications/message', (step) => ({ level: 'info', data: `step ${step}` })),

  test_tool_with_progress: (_args, context) =>
    notifyThrice(context, 'notifications/progress', (step) => ({
      progressToken: context._meta.progressToken,
      progress: step * 50,
      total: 100,
    })),

  async test_reconnection(_args, context) {
    context.closeSSEStream?.();
    await sleep(100);
    return result(text('after the stream was closed'));
  },

  async test_sampling({ prompt }, { sendRequest }) {
    const params = { messages: [{ role: 'user', content: text(prompt) }], maxTokens: 100 };
    const answer = await sendRequest({ method: 'sampling/createMessage', params }, CreateMessageResultSchema);
    return result(text(`LLM response: ${answer.content.text}`));
  },

  test_elicitation: ({ message }, context) =>
    elicit(context, message, { username: { type: 'string' }, email: { type: 'string' } }),

  test_elicitation_sep1034_defaults: (_args, context) =>
    elicit(context, 'Defaults', {
      name: { type: 'string', default: 'John Doe' },
      age: { type: 'integer', default: 30 },
      score: { type: 'number', default: 95.5 },
      status: { type: 'string', enum: ['active', 'inactive', 'pending'], default: 'active' },
      verified: { type: 'boolean', default: true },
    }),

  test_elicitation_sep1330_enums: (_args, context) =>
    elicit(context, 'Choices', {
      untitledSingle: { type: 'string', enum: options },
      titledSingle: { type: 'string', oneOf: titled },
      legacyEnum: { type: 'string', enum: options, enumNames: titled.map(({ title }) => title) },
      untitledMulti: { type: 'array', items: { type: 'string', enum: options } },
      titledMulti: { type: 'array', items: { anyOf: titled } },
    }),
};

export const inputSchema = {
  $schema: 'https://json-schema.org/draft/2020-12/schema',
  type: 'object',
  $defs: { address: { type: 'object', properties: { city: { type: 'string' } } } },
  properties: {
    prompt: { type: 'string' },
    message: { type: 'string' },
    address: { $ref: '#/$defs/address' },
  },
  additionalProperties: false,
};

export const resources = {
  'test://static-text': { mimeType: 'text/plain', text: 'static' },
  'test://static-binary': { mimeType: 'image/png', blob: PIXEL },
  'test://template/123/data': { mimeType: 'application/json', text: '{"id":"123"}' },
};

// Each takes the arguments, and gives the content of its messages.
export const prompts = {
  test_simple_prompt: () => [text('simple')],
  test_prompt_with_arguments: ({ arg1, arg2 }) => [text(`arg1='${arg1}', arg2='${arg2}'`)],
  test_prompt_with_embedded_resource: ({ resourceUri }) => [embedded(resourceUri), text('read it')],
  test_prompt_with_image: () => [image, text('look at it')],
};
