// Our URL normaliser against Node's, on seeded generated input.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';

import { toolBinary } from '../../common/node/servers.mjs';

// Each case is [input, base]. Each answer is the URL less its fragment, or null if it is refused.
function parseWithProbe(cases) {
  const output = execFileSync(toolBinary('url_probe'), {
    input: cases.map((pair) => JSON.stringify(pair)).join('\n'),
    encoding: 'utf8',
    maxBuffer: 1 << 28,
  });
  const answers = output.trimEnd().split('\n');
  assert.equal(answers.length, cases.length);
  return answers.map((line) => JSON.parse(line)).map((answer) => (answer.error ? null : answer));
}

function parseWithNode([input, base]) {
  let url;
  try {
    url = new URL(input, base ?? undefined);
  } catch {
    return null;
  }
  if (url.protocol !== 'http:' && url.protocol !== 'https:') return null;
  // The standard encodes ^ in a path, which Node 18 and 20 do not.
  return url.href.split('#')[0].replace(/^[^?]*/, (front) => front.replaceAll('^', '%5E'));
}

function generator(seed) {
  const below = (limit) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return Math.floor((seed / 2 ** 32) * limit);
  };
  const one = (items) => items[below(items.length)];
  const some = (items, most, separator = '') =>
    Array.from({ length: below(most + 1) }, () => one(items)).join(separator);
  return { one, some };
}

const words = (text) => text.split(' ');
const ascii = Array.from({ length: 128 }, (_, code) => String.fromCharCode(code));
const schemes = words('http:// https:// HTTP:// http: https:/ http:\\\\ https:/// ftp://');
const labels = words('a Example com x_y r3---sn -a %41 %2e 1 0x bücher ＡＢ faß 日本 %C3%BC');
const numbers = words('0 1 00 08 010 127 255 256 0x 0X7f 0xg 65535 65536 16777216 4294967296');
const groups = words('0 0 0 1 00a FFFF 10000 g 1.2.3.4 1.2.3 01.2.3.4').concat('', '');
const ports = words(': :0 :80 :443 :0080 :8443 :65535 :65536 :8a :-1 :1:2').concat('', '', '');
const pieces = words('/ / / \\ . .. %2e %2E a b.c %2f %zz % ; ? # @ : é 😀').concat(' ', '\t');

function assertAgreement(cases, fewestValid) {
  const answers = parseWithProbe(cases);
  cases.forEach((pair, i) => assert.equal(answers[i], parseWithNode(pair), JSON.stringify(pair)));
  const valid = answers.filter(Boolean).length;
  assert.ok(valid >= fewestValid, `only ${valid} inputs were valid`);
}

const generate = (count, make) => Array.from({ length: count }, make);

test('hosts, ports and userinfo', () => {
  const { one, some } = generator(1);
  const hosts = [
    () => some(labels, 3, '.') + one(['', '', '.']),
    () => some(numbers, 5, '.') + one(['', '', '.']),
    () => `[${some(groups, 9, ':')}]`,
    () => `[${some(['0', '0', '1', 'aB'], 4, ':')}::${some(['0', '0', '1', 'aB'], 4, ':')}]`,
    () => `a${one(ascii)}b`,
  ];
  const userinfo = () => one(['', '', `${some(ascii, 3)}@`, `u:${some(ascii, 3)}@`]);
  assertAgreement(
    generate(8000, () => [one(schemes) + userinfo() + one(hosts)() + one(ports), null]),
    1500,
  );
});

test('paths and queries', () => {
  const { one, some } = generator(2);
  assertAgreement(
    generate(6000, () => [`http://h/${some(pieces, 8)}${one(ascii)}${some(pieces, 3)}`, null]),
    6000,
  );
});

test('references relative to a base', () => {
  const { one, some } = generator(3);
  // No base has an empty query: Node drops it where the standard keeps it. A unit test has that.
  const bases = words('http://h/ https://u:p@h:8443/a/b/c?q http://h/a//b/ https://[::1]/a');
  const starts = words('/ // ? # http: https: http:/ x: ../').concat('', '', '');
  // A piece may end up in the host, where libidn2 refuses emoji, and punctuation beside é.
  const safePieces = pieces.filter((piece) => piece !== '😀' && piece !== 'é');
  assertAgreement(
    generate(6000, () => [one(starts) + some(safePieces, 5), one(bases)]),
    3500,
  );
});

// libidn2 follows IDNA2008, which refuses symbols and emoji, and the two may know different
// versions of Unicode. So either may refuse a name, but they must never read it as different hosts.
test('an international name that both accept is the same host', () => {
  const cases = [];
  // Versions of Unicode differ on how the capital sharp s is mapped.
  const capitalSharpS = 0x1e9e;
  for (const [first, last] of [
    [0xa0, 0x33ff],
    [0xfb00, 0xffef],
  ]) {
    for (let code = first; code <= last; code++) {
      if (code !== capitalSharpS) cases.push([`http://a${String.fromCodePoint(code)}b/`, null]);
    }
  }
  const compared = parseWithProbe(cases)
    .map((ours, i) => [ours, parseWithNode(cases[i])])
    .filter(([ours, nodes]) => ours && nodes);
  for (const [ours, nodes] of compared) assert.equal(ours, nodes);
  assert.ok(compared.length > 5000, `only ${compared.length} names were compared`);
});
