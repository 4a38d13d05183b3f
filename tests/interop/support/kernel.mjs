import fs from 'node:fs';

// Whether the peer of a socket with these [local, remote] ports has input, or has seen its end.
export function hasArrived(ports) {
  const [local, remote] = ports.map((port) => `:${port.toString(16).toUpperCase().padStart(4, '0')}`);
  const row = fs
    .readFileSync('/proc/net/tcp', 'utf8')
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .find((fields) => fields[1]?.endsWith(remote) && fields[2].endsWith(local));
  const ESTABLISHED = '01';
  return !row || row[3] !== ESTABLISHED || !row[4].endsWith(':00000000');
}
