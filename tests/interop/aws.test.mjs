// boto3 and the aws CLI under `run`, against MinIO, which checks signatures.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';

import { tempDir } from '../common/node/cleanup.mjs';
import { start } from '../common/node/process.mjs';
import { CURRENT_PYTHON, DEBIAN_PYTHON } from '../common/node/pytest-scene.mjs';
import { certificate, PUBLIC_ADDRESS, testAsEach } from '../common/node/run-scene.mjs';
import { waitUntil } from '../common/node/wait.mjs';

const TOOLS = path.dirname(path.dirname(CURRENT_PYTHON));
const skip = !fs.existsSync(`${TOOLS}/bin/minio`) && 'the Python SDKs are not installed, as scripts/lint would';
const KEYS = { AWS_ACCESS_KEY_ID: 'AKIAREALKEYOFTHETEST', AWS_SECRET_ACCESS_KEY: 'the/real+secret-key-of-the-test' };

async function startS3(t, caller, { scheme = 'https', source = '' } = {}) {
  const folder = tempDir(t);
  if (scheme === 'https') {
    fs.writeFileSync(`${folder}/public.crt`, certificate.cert);
    fs.writeFileSync(`${folder}/private.key`, certificate.key);
  }
  const env = { MINIO_ROOT_USER: KEYS.AWS_ACCESS_KEY_ID, MINIO_ROOT_PASSWORD: KEYS.AWS_SECRET_ACCESS_KEY, MINIO_UPDATE: 'off', MINIO_BROWSER: 'off', HOME: folder };
  const minio = start(t, [`${TOOLS}/bin/minio`, 'server', '--certs-dir', folder, '--address', `${PUBLIC_ADDRESS}:9000`, `${folder}/data`], { env });
  minio.process.stdout.on('data', (text) => (minio.stderr += text));
  await waitUntil('MinIO', () => minio.stderr.includes('API:'));
  const url = `${scheme}://api.example:9000`;
  const policy = caller.write('~/policy.toml', `[[allow]]\nhosts = "${url}"\n[[secret]]\naws = true\nhosts = "${url}"\n${source}`);
  return { url, flags: ['--policy', policy, '--read', TOOLS] };
}

const BOTO = String.raw`
import boto3, gzip, io, os, sys
s3 = boto3.client("s3", endpoint_url=sys.argv[1], region_name="us-east-1")
s3.create_bucket(Bucket="bucket")
keys = ["a.txt", "a b+c=d&e%20f?#", "zażółć/☃", "~*'(x)!,;:@$", "folder/"]
for key in keys:
    body = b"" if key.endswith("/") else key.encode()
    s3.put_object(Bucket="bucket", Key=key, Body=body, Metadata={"note": "two  spaces"})
    assert s3.get_object(Bucket="bucket", Key=key)["Body"].read() == body
assert sorted(o["Key"] for o in s3.list_objects_v2(Bucket="bucket")["Contents"]) == sorted(keys)
assert s3.list_objects_v2(Bucket="bucket", Prefix="a b+")["KeyCount"] == 1
large = os.urandom(20 << 20)
s3.upload_fileobj(io.BytesIO(large), "bucket", "multipart")
s3.put_object(Bucket="bucket", Key="chunked", Body=io.BytesIO(large), ChecksumAlgorithm="CRC32")
for key in ["multipart", "chunked"]:
    assert s3.get_object(Bucket="bucket", Key=key)["Body"].read() == large
packed = gzip.compress(b"kept as it is stored")
s3.put_object(Bucket="bucket", Key="packed", Body=packed, ContentEncoding="gzip")
assert s3.get_object(Bucket="bucket", Key="packed")["Body"].read() == packed
s3.copy_object(Bucket="bucket", Key="copy", CopySource={"Bucket": "bucket", "Key": keys[1]})
s3.delete_objects(Bucket="bucket", Delete={"Objects": [{"Key": "copy"}]})
try:
    boto3.client("sts", endpoint_url=sys.argv[1], region_name="us-east-1").assume_role(RoleArn="arn:x:y:z:any:thing:", RoleSessionName="any")
except Exception as error:
    print("sts:", error)
print(os.environ)
`;

for (const [python, scheme] of [[CURRENT_PYTHON, 'https'], [CURRENT_PYTHON, 'http'], [DEBIAN_PYTHON, 'https']]) {
  testAsEach(`the boto3 of ${python === DEBIAN_PYTHON ? 'Debian' : 'today'} works over ${scheme}, and sees no key`, async (t, caller) => {
    const { url, flags } = await startS3(t, caller, { scheme });
    const { status, stdout, stderr } = await caller.run(flags, [python, '-c', BOTO, url], { env: KEYS });
    assert.equal(status, 0, stdout + stderr);
    assert.match(stdout + stderr, /STS and IAM hand out real keys/);
    for (const key of Object.values(KEYS)) assert.ok(!(stdout + stderr).includes(key));
  }, { skip });
}

testAsEach('the aws CLI works with keys from a command, whatever profile the caller has', async (t, caller) => {
  const keys = { Version: 1, AccessKeyId: KEYS.AWS_ACCESS_KEY_ID, SecretAccessKey: KEYS.AWS_SECRET_ACCESS_KEY, Expiration: '2100-01-01T00:00:00+00:00' };
  const { url, flags } = await startS3(t, caller, { source: `command = ["cat", "${caller.write('~/keys.json', JSON.stringify(keys))}"]` });
  caller.write('up/large', randomBytes(30 << 20));
  caller.write('up/a b/ü.txt', 'small');
  const script = `set -e; aws() { ${TOOLS}/bin/aws --endpoint-url ${url} "$@"; }
    aws s3 mb s3://bucket; aws s3 sync up s3://bucket; aws s3 sync s3://bucket down; diff -r up down; env`;
  const output = await caller.output(flags, script, { env: { AWS_PROFILE: 'work', AWS_REGION: 'us-east-1' } });
  for (const key of Object.values(KEYS)) assert.ok(!output.includes(key));
}, { skip });
