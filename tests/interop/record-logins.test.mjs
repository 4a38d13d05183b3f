// Real clients log in through `proxy`. The recording holds no credential, and replays with others.
import assert from 'node:assert/strict';
import { generateKeyPairSync, randomBytes, sign } from 'node:crypto';
import fs from 'node:fs';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';

import { run } from '../common/node/process.mjs';
import { startProxy, startTlsOrigin, succeed } from '../common/node/proxy.mjs';
import { harPath, readLog } from '../common/node/recording.mjs';
import { serverBinary } from '../common/node/servers.mjs';

const random = (size, form = 'base64') => randomBytes(size).toString(form).slice(0, size);
const keyId = (prefix) => `${prefix}7Q2${random(13, 'hex').toUpperCase()}`;
const newKey = () => generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey.export({ type: 'pkcs1', format: 'pem' });
const signatureOf = (jwt) => jwt.split('.').at(-1);

function crc32(bytes) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (0xedb88320 & -(crc & 1));
  }
  return ~crc >>> 0;
}

// `answer(request, body, secrets)` gives [headers, text], and adds to `secrets` what must not be stored.
// `variables()` gives the client new credentials. Resolves with what it printed, live and in replay.
async function recordAndReplay(t, { program, variables, answer, flags }) {
  const secrets = [];
  const origin = await startTlsOrigin(t, async (request, response) => {
    const [headers, body] = answer(request, await text(request), secrets);
    response.writeHead(200, headers).end(body);
  });
  const file = harPath(t);
  async function through(mode) {
    const proxy = await startProxy(t, [mode, file, '--fail-on-unused', ...flags, ...origin.caFlags]);
    const env = { ORIGIN: origin.url, ...variables() };
    const { stdout } = await succeed(proxy.tool(['/usr/bin/python3', '-c', program], { env }));
    assert.equal((await proxy.stop()).status, 0, proxy.stderr);
    return stdout;
  }
  const live = await through('--record');
  await readLog(file);
  const stored = decodeURIComponent(fs.readFileSync(file, 'utf8').replaceAll('",\n', '').replace(/\n *"/g, ''));
  assert.ok(secrets.length > 1);
  for (const secret of secrets) assert.ok(!stored.includes(secret.slice(-16)), `${secret} in ${stored}`);
  assert.equal((await run([serverBinary, 'scan', file])).status, 0);
  origin.server.close();
  return [live, await through('--replay')];
}

for (const flags of [[], ['--record-stable']]) {
  test(`boto3 assumes a role, and uses it ${flags}`, async (t) => {
    const program = `
import boto3, os
origin = dict(endpoint_url=os.environ["ORIGIN"], region_name="us-east-1")
role = boto3.client("sts", **origin).assume_role(RoleArn="arn:aws:iam::123456789012:role/ci", RoleSessionName="test")
keys = [role["Credentials"][name] for name in ("AccessKeyId", "SecretAccessKey", "SessionToken")]
tables = boto3.Session(*keys).client("dynamodb", **origin)
print([len(key) for key in keys], tables.list_tables()["TableNames"], len(tables.scan(TableName="keys")["Items"][0]["note"]["S"]))`;
    const issued = { AccessKeyId: keyId('ASIA'), SecretAccessKey: random(40), SessionToken: random(356) };
    const outputs = await recordAndReplay(t, {
      program,
      flags,
      variables: () => ({ AWS_ACCESS_KEY_ID: keyId('AKIA'), AWS_SECRET_ACCESS_KEY: random(40), AWS_EC2_METADATA_DISABLED: 'true' }),
      answer({ headers }, _body, secrets) {
        secrets.push(...Object.values(issued), ...headers.authorization.match(/Credential=(\w+).*Signature=(\w+)/).slice(1));
        if (!headers['x-amz-target']) {
          const elements = Object.entries(issued).map(([name, value]) => `<${name}>${value}</${name}>`);
          return [{}, `<AssumeRoleResponse><AssumeRoleResult><Credentials>${elements.join('')}</Credentials></AssumeRoleResult></AssumeRoleResponse>`];
        }
        const body = JSON.stringify({ TableNames: ['keys'], Items: [{ note: { S: issued.SecretAccessKey } }] });
        return [{ 'x-amz-crc32': crc32(Buffer.from(body)) }, body];
      },
    });
    assert.deepEqual(outputs, Array(2).fill("[20, 40, 356] ['keys'] 40\n"));
  });

  test(`a Google service account logs in, and reads the claims of its token ${flags}`, async (t) => {
    const program = `
import os
from google.auth import jwt
from google.auth.transport.requests import AuthorizedSession
from google.oauth2.service_account import Credentials
origin = os.environ["ORIGIN"]
account = {"private_key": os.environ["PEM"], "client_email": "ci@project.example", "token_uri": origin + "/token"}
session = AuthorizedSession(Credentials.from_service_account_info(account, scopes=["storage"]))
print(jwt.decode(session.get(origin + "/identity").text, verify=False)["sub"])`;
    const token = `ya29.c.${random(120, 'base64url')}`;
    const claims = [{ alg: 'RS256' }, { sub: 'ci' }].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
    const identity = `${claims}.${sign('sha256', Buffer.from(claims), newKey()).toString('base64url')}`;
    const outputs = await recordAndReplay(t, {
      program,
      flags,
      variables: () => ({ PEM: newKey() }),
      answer({ url }, body, secrets) {
        if (url === '/identity') return [{}, identity];
        secrets.push(token, signatureOf(identity), signatureOf(new URLSearchParams(body).get('assertion')));
        return [{}, JSON.stringify({ access_token: token, expires_in: 3599, token_type: 'Bearer' })];
      },
    });
    assert.deepEqual(outputs, ['ci\n', 'ci\n']);
  });

  test(`a GitHub App exchanges its key for a token ${flags}`, async (t) => {
    const program = `
import os, time, requests
from google.auth import crypt, jwt
origin, now = os.environ["ORIGIN"], int(time.time())
proof = jwt.encode(crypt.RSASigner.from_string(os.environ["PEM"]), {"iat": now, "exp": now + 600, "iss": 7}).decode()
token = requests.post(origin + "/app/installations/1/access_tokens", headers={"Authorization": "Bearer " + proof}).json()["token"]
repository = requests.get(origin + "/repos/a/b", auth=("x-access-token", token)).json()
print(token[:4], len(token), token in repository["clone_url"])`;
    const token = `ghs_Zq${random(34, 'hex')}`;
    const outputs = await recordAndReplay(t, {
      program,
      flags,
      variables: () => ({ PEM: newKey() }),
      answer({ method, headers }, _body, secrets) {
        secrets.push(token, headers.authorization);
        return [{}, JSON.stringify(method === 'POST' ? { token } : { clone_url: `https://x-access-token:${token}@git.example/a/b` })];
      },
    });
    assert.deepEqual(outputs, Array(2).fill('ghs_ 40 True\n'));
  });
}
