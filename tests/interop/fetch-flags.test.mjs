// The flags of `exec-server fetch` that scripts use, each beside the real curl.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { test } from 'node:test';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';

import { tempDir } from '../common/node/cleanup.mjs';
import { run } from '../common/node/process.mjs';
import { listen, serverBinary, startOrigin, startServer } from '../common/node/servers.mjs';

async function setUp(t, handler) {
  const [server, origin, cwd] = [await startServer(t), await startOrigin(t, handler), tempDir(t)];
  const options = { cwd, input: 'from\nstdin\n' };
  return {
    origin,
    file: (name) => path.join(cwd, name),
    ours: (...args) => run([serverBinary, 'fetch', '--server', server.url, ...args], options),
    curl: (...args) => run(['curl', ...args], options),
  };
}

test('bodies, queries, cookies and ranges are sent as curl sends them', async (t) => {
  const { origin, file, ours, curl } = await setUp(t, async (request, response) => {
    const { method, url, headers } = request;
    const body = (await buffer(request)).toString('latin1');
    const seen = JSON.stringify({
      method,
      url,
      body,
      ...headers,
      'user-agent': undefined,
      expect: undefined,
    });
    response.end(seen.replaceAll(/-{24}\w+/g, 'BOUNDARY'));
  });
  fs.writeFileSync(file('a b.txt'), 'a=1\r\n&b=\xff \n', 'latin1');
  fs.writeFileSync(file('blob'), '\0\x01');
  const jar = [
    '# Netscape HTTP Cookie File',
    '#HttpOnly_127.0.0.1 FALSE /dir FALSE 0 kept 1',
    '127.0.0.1 FALSE /di FALSE 0 other-path 2',
    '127.0.0.1 FALSE / FALSE 1 expired 3',
    '.a.test TRUE / FALSE 0 other-host 4',
  ];
  fs.writeFileSync(file('jar'), jar.map((line, at) => (at ? line.replaceAll(' ', '\t') : line)).join('\r\n'));

  for (const flags of [
    ['-T', 'blob'],
    ['-T', 'blob', '-X', 'POST'],
    ['--data-urlencode', 'a b&c', '--data-urlencode', '=d=é', '--data-urlencode', 'e=f@g+~*'],
    ['--data-urlencode', 'name@a b.txt', '--data-urlencode', '@-', '-d', 'x'],
    ['-G', '-d', 'a=1', '-d', 'b=2'],
    ['-F', 'a=1', '-F', 'b=@a b.txt', '-F', 'c=<blob', '-F', 'd=@blob', '-F', 'e='],
    ['-F', 'a=@blob;type=text/x;charset=utf-8;filename=b.png', '-F', 'b=@blob;filename="x;\\"y.png"'],
    ['-F', 'a={"b":1};type=application/json', '--form-string', 'c"=@d;type=e', '-F', 'f="g;h"'],
    ['-F', 'a=<-', '-H', 'Content-Type: multipart/form-data'],
    ['-b', 'a=1; b=2'],
    ['-b', 'jar'],
    ['-b', 'missing'],
    ['-r', '0-9'],
    ['-r', '-5'],
    ['-r', '5'],
  ]) {
    const args = ['-sS', ...flags, `${origin.url}/dir/path?q=1`];
    const [result, expected] = await Promise.all([ours(...args), curl(...args)]);
    assert.equal(result.status, 0, `${flags}: ${result.stderr}`);
    assert.deepEqual(JSON.parse(result.stdout), JSON.parse(expected.stdout), `${flags}`);
  }
  const urlOf = async (...args) => JSON.parse((await ours(...args)).stdout).url;
  assert.equal(await urlOf('-T', './a b.txt', origin.url), '/a%20b.txt');
  assert.equal(await urlOf('-T', 'blob', `${origin.url}/dir/?q`), '/dir/blob?q');
  assert.equal(await urlOf('-G', '--data-urlencode', 'q=a #b', `${origin.url}#top`), '/?q=a+%23b');

  for (const [status, ...flags] of [
    [2, '-F', 'no-name'],
    [2, '-F', 'a=b;c'],
    [2, '-F', 'a=b', '-d', 'c'],
    [2, '-r', 'all'],
    [2, '-f', '--fail-with-body'],
    [26, '-T', 'missing'],
    [26, '-T', '/'],
    [26, '-b', 'blob'],
    [23, '-O'],
  ]) {
    assert.equal((await ours(...flags, origin.url)).status, status, `${flags}`);
  }
});

test('what is printed and saved is what curl prints and saves', async (t) => {
  const { origin, file, ours, curl } = await setUp(t, (request, response) => {
    const status = { '/moved': 302, '/gone': 410 }[request.url] ?? 200;
    const headers = { date: 'today', connection: 'close', 'content-type': 'text/x', 'content-length': 4 };
    response.writeHead(status, 'As You Like', { ...headers, location: 'to?here' }).end('body');
  });
  const facts = '%{http_code} %{content_type} %{size_download} %{size_upload} %{method} %{exitcode}';
  const format = `\\n${facts}\\t%{url_effective} %{redirect_url} %header{Date} 100%% %{onerror}bad`;
  fs.writeFileSync(file('format'), '%{response_code}%{stderr}aside');
  for (const [target, ...flags] of [
    ['/', '-w', format, '-d', 'abc'],
    ['/moved', '-w', format],
    ['/moved', '-L', '-w', format],
    ['/gone', '--fail-with-body', '-w', format],
    ['/gone', '-f', '-w', '%{http_code}'],
    ['/', '-w', '@format', '-o', '/dev/null'],
    ['/', '-D', '-'],
  ]) {
    const args = ['-s', ...flags, origin.url + target];
    const [result, expected] = await Promise.all([ours(...args), curl(...args)]);
    assert.deepEqual(result, expected, `${args}`);
  }

  const saved = await ours(
    '-O',
    '-D',
    'head',
    '-v',
    '-w',
    '%{filename_effective} %{time_total}',
    `${origin.url}/a/..%2Fb?q`,
  );
  assert.match(saved.stdout, /^..%2Fb \d+\.\d{6}$/);
  assert.equal(fs.readFileSync(file('..%2Fb'), 'utf8'), 'body');
  assert.match(fs.readFileSync(file('head'), 'utf8'), /^HTTP\/1.1 200 As You Like\r\n.*\r\n\r\n$/s);
  assert.match(
    saved.stderr,
    /^> GET \/a\/..%2Fb\?q HTTP\/1.1\n> host: .*\n< HTTP\/1.1 200 .*\n< date: today\n/s,
  );
  await origin.stop();
  const refused = await ours('-s', '-w', '%{http_code}', origin.url);
  assert.deepEqual([refused.status, refused.stdout], [7, '000']);
});

test('--retry sends the same body again, and prints only the last answer', async (t) => {
  let script, bodies;
  const { origin, file, ours } = await setUp(t, async (request, response) => {
    bodies.push(`${await buffer(request)}`);
    const step = script.shift();
    if (step === 'cut') response.write('half', () => response.destroy());
    else response.writeHead(step).end(`${step}`);
  });
  const attempt = async (steps, ...flags) => {
    [script, bodies] = [steps, []];
    const { status, stdout } = await ours('--retry', '2', '--retry-delay', '1ms', ...flags, origin.url);
    return [status, stdout, bodies.length];
  };
  assert.deepEqual(await attempt([503, 429, 200], '--data-binary', '@-', '-w', ' %{num_retries}'), [
    0,
    '200 2',
    3,
  ]);
  assert.deepEqual(bodies, Array(3).fill('from\nstdin\n'));
  assert.deepEqual(await attempt([500, 502, 504]), [0, '504', 3]);
  assert.deepEqual(await attempt([404], '-f'), [22, '', 1]);
  assert.deepEqual(await attempt([404, 200], '-f', '--retry-all-errors'), [0, '200', 2]);
  assert.deepEqual(await attempt([503], '--retry-delay', '1h', '--retry-max-time', '1m'), [0, '503', 1]);
  // What has gone to stdout cannot be taken back, but a file starts afresh.
  assert.deepEqual(await attempt(['cut'], '--retry-all-errors'), [18, 'half', 1]);
  assert.deepEqual(await attempt(['cut', 200], '--retry-all-errors', '-o', 'out'), [0, '', 2]);
  assert.equal(fs.readFileSync(file('out'), 'utf8'), '200');
  await origin.stop();
  assert.deepEqual(await attempt([], '-w', '%{num_retries}'), [7, '0', 0]);
  assert.deepEqual(await attempt([], '-w', '%{num_retries}', '--retry-connrefused'), [7, '2', 0]);
});

test('--connect-timeout bounds the handshake, and not the wait for an answer', async (t) => {
  const { origin, ours } = await setUp(t, () => {});
  const mute = await listen(t, net.createServer());
  const stuck = await ours('--connect-timeout', '1', `https://127.0.0.1:${mute.port}`);
  assert.equal(stuck.status, 28);
  assert.match(stuck.stderr, /--connect-timeout/);
  assert.match((await ours('--connect-timeout', '1', '-m', '1.5', origin.url)).stderr, /--max-time/);
});

test('--compressed decodes every coding, also with the header that a browser copied', async (t) => {
  const { origin, ours } = await setUp(t, (request, response) => {
    const coding = request.url.slice(1);
    const compress = { br: brotliCompressSync, deflate: deflateSync, gzip: gzipSync }[coding];
    response.writeHead(200, { 'content-encoding': coding }).end(compress('text'));
  });
  for (const coding of ['gzip', 'br', 'deflate']) {
    for (const flags of [[], ['-H', 'Accept-Encoding: gzip, deflate, br']]) {
      assert.equal((await ours('--compressed', ...flags, `${origin.url}/${coding}`)).stdout, 'text', coding);
    }
  }
});

test('a pipe that fits in one message has a Content-Length', async (t) => {
  const origin = await startOrigin(t, (request, response) => {
    request.resume().on('end', () => response.end(request.headers['content-length']));
  });
  const server = await startServer(t);
  const command = [serverBinary, 'fetch', '--server', server.url, '--data-binary', '@-', origin.url];
  assert.equal((await run(command, { input: Buffer.alloc(9 << 20) })).stdout, String(9 << 20));
});
