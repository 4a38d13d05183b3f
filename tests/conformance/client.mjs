// An MCP client on the official SDK that passes the suite's client scenarios. It uses Node's own
// fetch, and knows of no proxy. Usage: client.mjs URL
import { ClientCredentialsProvider, PrivateKeyJwtProvider } from '@modelcontextprotocol/sdk/client/auth-extensions.js';
import { UnauthorizedError } from '@modelcontextprotocol/sdk/client/auth.js';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';

const MAX_LOGINS = 3;
const url = new URL(process.argv[2]);
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');

// Does what a user and a browser would: the suite's login page redirects at once.
function interactiveLogin() {
  const saved = {
    client: context.client_id && { client_id: context.client_id, client_secret: context.client_secret },
  };
  const redirectUrl = 'http://localhost:3000/callback';
  return {
    saved,
    redirectUrl,
    clientMetadataUrl: 'https://conformance-test.local/client-metadata.json',
    clientMetadata: { client_name: 'conformance', redirect_uris: [redirectUrl] },
    clientInformation: () => saved.client,
    saveClientInformation: (client) => (saved.client = client),
    tokens: () => saved.tokens,
    saveTokens: (tokens) => (saved.tokens = tokens),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: (verifier) => (saved.verifier = verifier),
    async redirectToAuthorization(page) {
      const { headers } = await fetch(page, { redirect: 'manual' });
      saved.code = new URL(headers.get('location')).searchParams.get('code');
    },
  };
}

// Trades the identity provider's token for a grant, and that for an access token.
function crossAppLogin() {
  const provider = new ClientCredentialsProvider({ clientId: context.client_id, clientSecret: context.client_secret });
  let audience;
  provider.saveDiscoveryState = (state) => (audience = state.authorizationServerUrl);
  provider.prepareTokenRequest = async () => {
    const body = new URLSearchParams({
      grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
      requested_token_type: 'urn:ietf:params:oauth:token-type:id-jag',
      subject_token_type: 'urn:ietf:params:oauth:token-type:id_token',
      subject_token: context.idp_id_token,
      client_id: context.idp_client_id,
      resource: url,
      audience,
    });
    const grant = await (await fetch(context.idp_token_endpoint, { method: 'POST', body })).json();
    return new URLSearchParams({
      grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer',
      assertion: grant.access_token,
    });
  };
  return provider;
}

const logins = {
  'auth/client-credentials-basic': () =>
    new ClientCredentialsProvider({ clientId: context.client_id, clientSecret: context.client_secret }),
  'auth/client-credentials-jwt': () =>
    new PrivateKeyJwtProvider({
      clientId: context.client_id,
      privateKey: context.private_key_pem,
      algorithm: context.signing_algorithm,
    }),
  'auth/cross-app-access-complete-flow': crossAppLogin,
};
const authProvider = (logins[process.env.MCP_CONFORMANCE_SCENARIO] ?? interactiveLogin)();

async function callEveryTool(transport) {
  const capabilities = { elicitation: { form: { applyDefaults: true } } };
  const client = new Client({ name: 'conformance', version: '1.0.0' }, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: 'accept', content: {} }));
  await client.connect(transport);
  for (const { name } of (await client.listTools()).tools) {
    await client.callTool({ name, arguments: name === 'add_numbers' ? { a: 2, b: 3 } : {} });
  }
}

for (let count = 0; ; ++count) {
  const transport = new StreamableHTTPClientTransport(url, { authProvider });
  try {
    await callEveryTool(transport);
    break;
  } catch (error) {
    if (!(error instanceof UnauthorizedError) || count === MAX_LOGINS - 1) throw error;
    await transport.finishAuth(authProvider.saved.code);
  } finally {
    await transport.close();
  }
}
