// An OpenID provider whose refresh tokens work once, an MCP server that asks it, and a user who logs in.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';

import Provider from 'oidc-provider';

import { tempDir } from './cleanup.mjs';
import { startMcpServer } from './mcp-server.mjs';
import { run, start } from './process.mjs';
import { listen, serverBinary } from './servers.mjs';

export const MACHINE = { client_id: 'machine', client_secret: 'a client/secret+of:the-machine' };
export const REGISTERED = { client_id: 'registered', client_secret: 'the-secret-of-a-registered-client' };

// `url` is the MCP server's. Below it, /admin wants the scope `admin`, /revoked takes no token, and the rest echo.
//   tokens     all that the provider has given out
//   grants     the type of each that it has honoured
//   bearers    what the MCP server was sent
//   rejected   tokens that the MCP server no longer takes
//   onToken    is awaited with 'before' and 'after' each token request; true before it drops the request
export async function startProtectedMcp(t, { seconds = 3600 } = {}) {
  const scene = { tokens: [], grants: [], bearers: [], rejected: new Set(), onToken: () => {} };
  const front = http.createServer();
  const { url: issuer } = await listen(t, front);

  async function intercept(message, { url, headers, method }, response) {
    if (url.startsWith('/.well-known/oauth-protected-resource'))
      return response.end(JSON.stringify({ resource: mcp.url, authorization_servers: [issuer], scopes_supported: ['tools'] }));
    const bearer = headers.authorization?.replace('Bearer ', '');
    scene.bearers.push(bearer);
    const token = bearer && ((await provider.AccessToken.find(bearer)) ?? (await provider.ClientCredentials.find(bearer)));
    const challenge = (status, text) => response.writeHead(status, { 'www-authenticate': `Bearer ${text}` }).end();
    if (token?.aud !== mcp.url || scene.rejected.has(bearer) || url === '/mcp/revoked') return challenge(401, 'realm="mcp"');
    if (url === '/mcp/admin' && !token.scopes.has('admin')) return challenge(403, 'error="insufficient_scope", scope="admin"');
    return url !== '/mcp' && response.end(`${method} ${bearer} ${message?.text ?? ''}`);
  }
  const mcp = await startMcpServer(t, { intercept });

  const provider = new Provider(issuer, {
    clients: [
      { ...MACHINE, grant_types: ['client_credentials'], response_types: [], redirect_uris: [] },
      { ...REGISTERED, application_type: 'native', grant_types: ['authorization_code', 'refresh_token'], redirect_uris: ['http://127.0.0.1/callback'] },
    ],
    scopes: ['openid', 'offline_access', 'tools', 'admin'],
    clockTolerance: 0,
    rotateRefreshToken: true,
    ttl: { AccessToken: seconds, ClientCredentials: seconds, RefreshToken: 3600, Grant: 3600, Session: 3600, Interaction: 3600 },
    cookies: { keys: ['of the tests'] },
    findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      revocation: { enabled: true },
      clientCredentials: { enabled: true },
      resourceIndicators: { getResourceServerInfo: () => ({ scope: 'tools admin', accessTokenFormat: 'opaque' }) },
    },
  });
  provider.use(async (context, next) => {
    if (context.path !== '/token') return next();
    if (await scene.onToken('before')) return Object.assign(context, { status: 503 });
    await next();
    if (context.status === 200) {
      scene.grants.push(context.oidc.params.grant_type);
      scene.tokens.push(...[context.body.access_token, context.body.refresh_token].filter(Boolean));
    }
    return scene.onToken('after');
  });

  // The user agrees to everything.
  async function consent(request, response) {
    const { params } = await provider.interactionDetails(request, response);
    const grant = new provider.Grant({ accountId: 'user', clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    grant.addResourceScope(params.resource, params.scope);
    await provider.interactionFinished(request, response, { login: { accountId: 'user' }, consent: { grantId: await grant.save() } });
  }
  const serve = provider.callback();
  front.on('request', (request, response) => (request.url.startsWith('/interaction/') ? consent : serve)(request, response));
  return Object.assign(scene, { url: mcp.url, port: mcp.port, issuer, provider });
}

// Follows the provider's redirects, and resolves with the address of the callback.
export async function browse(page) {
  const cookies = new Map();
  let url = new URL(page);
  while (url.pathname !== '/callback') {
    const response = await fetch(url, { redirect: 'manual', headers: { cookie: [...cookies.values()].join('; ') } });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split('=')[0], cookie.split(';')[0]);
    assert.ok(response.headers.has('location'), await response.text());
    url = new URL(response.headers.get('location'), url);
  }
  return url.href;
}

// Takes a running `exec-server login` to its end.
export async function finishLogin(login) {
  await fetch(await browse(await login.readLine()));
  assert.equal((await login.wait()).status, 0, login.stderr);
}

// One with a state folder of their own.
export function makeUser(t) {
  const env = { XDG_STATE_HOME: tempDir(t), BROWSER: 'true' };
  const folder = path.join(env.XDG_STATE_HOME, 'exec-server/logins');
  const startLogin = (args, more) => start(t, [serverBinary, 'login', ...args], { env: { ...env, ...more } });
  return {
    env,
    folder,
    startLogin,
    logIn: (...args) => finishLogin(startLogin(args)),
    command: (...args) => run([serverBinary, ...args], { env }),
    files: () => fs.readdirSync(folder).filter((name) => name.endsWith('.json')).map((name) => path.join(folder, name)),
  };
}
