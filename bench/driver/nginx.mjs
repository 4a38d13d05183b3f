// nginx in its two parts: the origin of every request, and a reverse proxy to compare with.
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import zlib from 'node:zlib';

import { Child } from './child.mjs';
import { KiB, block, writePattern } from './pattern.mjs';

export const SMALL = KiB;
export const EVENT = 300;

export async function freePorts(count) {
  const listeners = Array.from({ length: count }, () => net.createServer().listen(0, '127.0.0.1'));
  await Promise.all(listeners.map((listener) => once(listener, 'listening')));
  const ports = listeners.map((listener) => listener.address().port);
  await Promise.all(listeners.map((listener) => once(listener.close(), 'close')));
  return ports;
}

async function startNginx(folder, name, core, http) {
  const file = (extension) => path.join(folder, `${name}.${extension}`);
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
  fs.rmSync(file('pid'), { force: true });
  fs.writeFileSync(
    file('conf'),
    `daemon off;
    master_process off;
    pid ${name}.pid;
    error_log stderr crit;
    events { worker_connections 16000; }
    http {
      ${temporary.map((kind) => `${kind}_temp_path temporary;`).join(' ')}
      access_log off;
      keepalive_requests 1000000000;
      client_max_body_size 2m;
      client_body_buffer_size 2m;
      ${http}
    }`,
  );
  const nginx = new Child(['nginx', '-e', 'stderr', '-p', folder, '-c', file('conf')], { core });
  await nginx.reaches(() => fs.existsSync(file('pid')));
  return nginx;
}

async function makeCertificates(folder) {
  const issue = (name, subject, ...extra) =>
    new Child([
      ...'openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256'.split(' '),
      ...['-keyout', `${folder}/${name}.key`, '-out', `${folder}/${name}.pem`, '-subj', subject],
      ...extra,
    ]).text();
  await issue('ca', '/CN=Benchmark CA');
  // Through a proxy, npm checks an address's certificate against `localhost`.
  await issue(
    'origin',
    '/CN=127.0.0.1',
    ...['-CA', `${folder}/ca.pem`, '-CAkey', `${folder}/ca.key`],
    ...['-addext', 'subjectAltName=IP:127.0.0.1,DNS:localhost', '-addext', 'basicConstraints=CA:FALSE'],
  );
}

function originConfig(folder, plain, tls, resumingTls, http2) {
  const body = (size) => block.subarray(0, size);
  const small = `return 200 "${body(SMALL)}";`;
  const server = (listen, extra = '') => `
    server {
      listen 127.0.0.1:${listen} backlog=4096;
      ${extra}
      location = /small { ${small} }
      location = /close { keepalive_timeout 0; ${small} }
      location /files/ { root .; sendfile on; gzip_static always; }
      location = /trickle { alias pattern; limit_rate 1k; }
      location /git/ { proxy_pass http://unix:${folder}/git.socket; proxy_buffering off; proxy_buffer_size 64k; proxy_buffers 4 64k; }

      # SSI makes the response chunked, as an MCP server's is.
      location = /events { default_type text/event-stream; ssi on; return 200 "${body(EVENT)}"; }

      # One event and then silence, because the rate limit delays what is included.
      location = /open {
        ssi on;
        postpone_output 0;
        return 200 '${body(EVENT)}<!--# include virtual="/delayed" -->';
      }
      location = /delayed { limit_req zone=delayed burst=1000000; empty_gif; }

      # A mirror makes nginx read the whole upload before it answers, which a bare return would not.
      location = /upload { mirror /discard; empty_gif; error_page 405 = @uploaded; }
      location = /echo { mirror /discard; empty_gif; error_page 405 = @echo; }
      location = /discard { return 204; }
      location @uploaded { ${small} }
      location @echo { return 200 $request_body; }
    }`;
  return `
    ssi_types *;
    limit_req_zone $server_port zone=delayed:32k rate=1r/m;
    ssl_certificate origin.pem;
    ssl_certificate_key origin.key;
    ssl_protocols TLSv1.3;
    ssl_ecdh_curve X25519;
    ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
    ${server(plain)}
    ${server(`${tls} ssl`, 'ssl_session_tickets off;')}
    ${server(`${resumingTls} ssl`)}
    ${server(`${http2} ssl http2`)}`;
}

export async function startOrigin(folder, core) {
  await makeCertificates(folder);
  fs.mkdirSync(path.join(folder, 'files'));
  const ports = await freePorts(4);
  const nginx = await startNginx(folder, 'origin', core, originConfig(folder, ...ports));
  const http = `http://127.0.0.1:${ports[0]}`;
  // The first few requests to a rate limit pass at once, so they are spent here.
  for (let i = 0; i < 10; ++i) {
    const socket = net.connect(ports[0], '127.0.0.1');
    socket.write('GET /open HTTP/1.1\r\nHost: origin\r\n\r\n');
    await once(socket, 'data');
    socket.destroy();
  }
  return {
    nginx,
    http,
    https: `https://127.0.0.1:${ports[1]}`,
    resumingHttps: `https://127.0.0.1:${ports[2]}`,
    http2: `https://127.0.0.1:${ports[3]}`,
    caFile: path.join(folder, 'ca.pem'),
    fileUrl(size) {
      const file = path.join(folder, 'files', String(size));
      if (!fs.existsSync(file)) writePattern(file, size);
      return `${http}/files/${size}`;
    },
    gzippedUrl(size) {
      const file = path.join(folder, 'files', `packed-${size}.gz`);
      fs.writeFileSync(file, zlib.gzipSync(Buffer.alloc(size, block)));
      return `${http}/files/packed-${size}`;
    },
  };
}

// A second origin, for requests that must not wait while the first is busy. Returns its URL.
export async function startQuietOrigin(folder, core) {
  const [port] = await freePorts(1);
  const answer = `return 200 "${block.subarray(0, SMALL)}";`;
  await startNginx(folder, 'quiet', core, `server { listen 127.0.0.1:${port}; ${answer} }`);
  return `http://127.0.0.1:${port}`;
}

// Calls `work` with a URL that reaches `target` through a reverse proxy.
export async function withProxy(folder, core, target, work) {
  const { protocol, host, pathname } = new URL(target);
  const [port] = await freePorts(1);
  const nginx = await startNginx(
    folder,
    'proxy',
    core,
    `upstream origin { server ${host}; keepalive 128; keepalive_requests 1000000000; }
    server {
      listen 127.0.0.1:${port};
      location / {
        proxy_pass ${protocol}//origin;
        proxy_http_version 1.1;
        proxy_set_header Connection "";
        proxy_ssl_protocols TLSv1.3;
        proxy_buffers 8 64k;
        proxy_max_temp_file_size 0;
      }
    }`,
  );
  return nginx.during(() => work(`http://127.0.0.1:${port}${pathname}`));
}
