// An HTTPS origin whose handshakes are slow for both sides. Prints its URL.
//
//   node node-origin.mjs KEY CERTIFICATE
import fs from 'node:fs';
import https from 'node:https';

import { SMALL } from './nginx.mjs';
import { block } from './pattern.mjs';

const [key, cert] = process.argv.slice(2).map((file) => fs.readFileSync(file));
const origin = https.createServer({ key, cert, ecdhCurve: 'secp384r1' }, (_request, response) =>
  response.end(block.subarray(0, SMALL)),
);
origin.listen(0, '127.0.0.1', () => console.log(`https://127.0.0.1:${origin.address().port}`));
