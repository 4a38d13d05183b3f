import { once } from 'node:events';
import net from 'node:net';

import { listen } from './servers.mjs';

// Opens a port of a TLS `origin`, at which handshakes go on only in groups: none does until as many
// have begun as the next of `sizes` says. The last size holds from then on.
export async function listenForGroups(t, origin, sizes) {
  const waiting = [];
  const door = net.createServer(async (socket) => {
    await once(socket, 'readable');
    if (waiting.push(socket) < sizes[0]) return;
    if (sizes.length > 1) sizes = sizes.slice(1);
    waiting.splice(0).forEach((each) => origin.emit('connection', each));
  });
  return (await listen(t, door)).port;
}
