import fs from 'node:fs';

// The kernel's row for the peer of a loopback socket that has these [local, remote] ports.
function peerOf(ports) {
  const [local, remote] = ports.map((port) => `:${port.toString(16).toUpperCase().padStart(4, '0')}`);
  const row = fs
    .readFileSync('/proc/net/tcp', 'utf8')
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .find((fields) => fields[1]?.endsWith(remote) && fields[2].endsWith(local));
  const [unsent, unread] = (row?.[4] ?? '0:0').split(':').map((hex) => parseInt(hex, 16));
  return { isEstablished: row?.[3] === '01', unsent, unread };
}

// Whether that peer has input, or has seen the socket's end.
export function hasArrived(ports) {
  const { isEstablished, unread } = peerOf(ports);
  return !isEstablished || unread > 0;
}

// The bytes that that peer has written and could not send yet.
export const unsentTo = (ports) => peerOf(ports).unsent;
