// Holds JSON-RPC traffic to docs/openrpc.json, and notes which parts of that file the traffic has used.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';

import Ajv from 'ajv';

import { sourceDir } from './servers.mjs';

export const description = JSON.parse(fs.readFileSync(path.join(sourceDir, 'docs/openrpc.json'), 'utf8'));

const resolve = ({ $ref }) => $ref.split('/').slice(1).reduce((value, key) => value[key], description);
const codes = Object.values(description.components.errors).map(({ code }) => code);

// The methods, codes, members and listed values that no valid message has had yet.
export const unused = new Set(codes.map((code) => `error ${code}`));

const ajv = new Ajv({ allowUnionTypes: true, passContext: true });
ajv.addKeyword({
  keyword: 'label',
  validate(label, value) {
    this.push(label, `${label} = ${value}`);
    return true;
  },
});

// The file lets objects grow. This copy of a schema allows only the members that it names.
function close(schema, label) {
  if (schema.$ref) return close(resolve(schema), schema.$ref.split('/').at(-1));
  const closed = { ...schema, label };
  for (const value of schema.enum ?? []) unused.add(`${label} = ${value}`);
  if (schema.allOf) closed.allOf = schema.allOf.map((part) => close(part, label));
  if (schema.items) closed.items = close(schema.items, `${label}[]`);
  if (schema.type !== 'object') return closed;
  const members = Object.entries(schema.properties).map(([name, member]) => {
    const memberLabel = `${label}.${name}`;
    unused.add(memberLabel);
    return [name, { label: memberLabel, allOf: [close(member, memberLabel)] }];
  });
  return { ...closed, properties: Object.fromEntries(members), additionalProperties: false };
}

// Returns a function that throws unless its argument fits the schema.
function compile(schema, label) {
  const validate = ajv.compile(close(schema, label));
  return (value) => {
    const used = [];
    if (!validate.call(used, value)) {
      assert.fail(`${label}: ${JSON.stringify(validate.errors)} in ${JSON.stringify(value).slice(0, 500)}`);
    }
    for (const each of used) unused.delete(each);
  };
}

function compileMethod(method) {
  const { name, params, result, errors = [] } = method;
  const paramsSchema = {
    type: 'object',
    properties: Object.fromEntries(params.map((param) => [param.name, param.schema])),
    required: params.filter((param) => param.required).map((param) => param.name),
  };
  const forms = [];
  if (result) forms.push('request');
  if (!result || method['x-also-notification']) forms.push('notification');
  const uses = forms.map((form) => `${form} ${name} from the ${method['x-sender'] ?? 'client'}`);
  const errorCodes = errors.map((error) => resolve(error).code);
  for (const use of [...uses, ...errorCodes.map((code) => `error ${code} of ${name}`)]) unused.add(use);
  return {
    uses,
    errorCodes,
    checkParams: compile(paramsSchema, `${name} params`),
    checkResult: result && compile(result.schema, `${name} result`),
  };
}

const methods = new Map(description.methods.map((method) => [method.name, compileMethod(method)]));
const checkError = compile({ $ref: '#/components/schemas/Error' });

function expectMembers(message, names) {
  const { jsonrpc = '2.0', ...rest } = message;
  assert.equal(jsonrpc, '2.0');
  assert.deepEqual(Object.keys(rest).sort(), names.sort());
}

function checkCall(message, sender) {
  const use = `${'id' in message ? 'request' : 'notification'} ${message.method} from the ${sender}`;
  const method = methods.get(message.method);
  assert.ok(method?.uses.includes(use), `the file has no ${use}`);
  method.checkParams(message.params ?? {});
  unused.delete(use);
}

// The messages of one session. Each method throws if its message is not as the file says.
export class Transcript {
  #methodOf = new Map();

  // With `isValid` false it is the other way round, and the file must forbid the message.
  fromClient(message, { isValid = true } = {}) {
    if ('id' in message) this.#methodOf.set(message.id, message.method);
    if (isValid) checkCall(message, 'client');
    else assert.throws(() => checkCall(message, 'client'), assert.AssertionError);
  }

  fromServer(message) {
    if ('method' in message) {
      expectMembers(message, ['method', 'params']);
      return checkCall(message, 'server');
    }
    const name = this.#methodOf.get(message.id);
    const method = methods.get(name);
    if ('result' in message) {
      expectMembers(message, ['id', 'result']);
      assert.ok(method, `the file has no method ${name}, but the server answers it`);
      return method.checkResult(message.result);
    }
    expectMembers(message, ['id', 'error']);
    checkError(message.error);
    const { code } = message.error;
    assert.ok((method?.errorCodes ?? codes).includes(code), `the file has no error ${code} for ${name}`);
    unused.delete(`error ${code}`);
    unused.delete(`error ${code} of ${name}`);
  }
}
