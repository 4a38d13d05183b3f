// Puts a distance between a loopback port and its clients. Usage: delay.mjs PORT ROUND_TRIP_MS
// It prints its own port.
import net from 'node:net';

const [port, roundTrip] = process.argv.slice(2).map(Number);

// Timers of one length fire in order, so the bytes keep theirs.
function forward(from, to) {
  from.on('data', (bytes) => setTimeout(() => to.write(bytes), roundTrip / 2));
  from.on('close', () => setTimeout(() => to.end(), roundTrip / 2)).on('error', () => {});
}

const server = net.createServer({ noDelay: true, pauseOnConnect: true }, (client) => {
  const origin = net.connect({ port, host: '127.0.0.1', noDelay: true });
  forward(client, origin);
  forward(origin, client);
  // As long as TCP's handshake would take.
  setTimeout(() => client.resume(), roundTrip);
});
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
