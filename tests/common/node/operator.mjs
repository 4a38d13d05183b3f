// A runtime's end of the operator's socket.
import { once } from 'node:events';
import net from 'node:net';
import path from 'node:path';
import readline from 'node:readline';

import { defer, tempDir } from './cleanup.mjs';
import { waitUntil } from './wait.mjs';

export const operatorPath = (t) => path.join(tempDir(t), 'operator');

// `next(kind)` takes the params of the next notification operator/KIND, and `waiting(kind)` has those not yet taken.
export async function watchAs(t, file, params) {
  const socket = net.connect(file);
  defer(t, () => socket.destroy());
  await once(socket, 'connect');
  const messages = [];
  readline.createInterface(socket).on('line', (line) => messages.push(JSON.parse(line))).on('error', () => {});
  const take = async (what, isIt) => {
    await waitUntil(what, () => messages.some(isIt));
    return messages.splice(messages.findIndex(isIt), 1)[0];
  };
  let count = 0;
  const call = (method, more) => {
    const id = ++count;
    socket.write(`${JSON.stringify({ jsonrpc: '2.0', id, method, params: more })}\n`);
    return take(method, (message) => message.id === id);
  };
  await call('operator/watch', params);
  const next = async (kind) => (await take(kind, ({ method }) => method === `operator/${kind}`)).params;
  return {
    socket,
    call,
    next,
    waiting: (kind) => messages.filter(({ method }) => method === `operator/${kind}`).map((message) => message.params),
    async answerNext(answer, more) {
      const question = await next('question');
      await call('operator/answer', { id: question.id, answer, ...more });
      return question;
    },
  };
}
