import fs from 'node:fs';
import path from 'node:path';
import readline from 'node:readline';

import { defer, tempDir } from './cleanup.mjs';
import { start } from './process.mjs';
import { Caller } from './rpc.mjs';
import { codexBinary } from './servers.mjs';
import { withDeadline } from './wait.mjs';

// Everything that would make Codex use the network, or an account, is off.
export const OFFLINE_SETTINGS = {
  model: 'none',
  model_provider: 'none',
  'model_providers.none.name': 'none',
  'model_providers.none.wire_api': 'responses',
  check_for_update_on_startup: false,
  web_search: 'disabled',
  cli_auth_credentials_store: 'file',
  mcp_oauth_credentials_store: 'file',
  'analytics.enabled': false,
  'feedback.enabled': false,
  'otel.exporter': 'none',
  'otel.trace_exporter': 'none',
  'otel.metrics_exporter': 'none',
  'features.apps': false,
  'features.plugins': false,
  'features.remote_plugin': false,
  'features.daemon_auto_start': false,
  'features.daemon_updates': false,
  'features.shell_snapshot': false,
};

// JSON's strings, numbers, booleans and arrays are also TOML's.
export const toml = (settings) =>
  Object.entries(settings)
    .map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`)
    .join('');

function writeSettings(home, environment, mcpSettings) {
  fs.writeFileSync(
    path.join(home, 'environments.toml'),
    `[[environments]]\n${toml({ id: 'proxy', ...environment })}`,
  );
  const modelUrl = new URL('/no-model', mcpSettings.url).href;
  fs.writeFileSync(
    path.join(home, 'config.toml'),
    toml({ ...OFFLINE_SETTINGS, 'model_providers.none.base_url': modelUrl }) +
      `[mcp_servers.tools]\n${toml({ environment_id: 'proxy', ...mcpSettings })}`,
  );
}

// The real `codex app-server`, with one MCP server that it reaches through an exec-server.
//   environment  the keys of its [[environments]] entry: { url } or { program, args }, and so on
//   mcp          the keys of its [mcp_servers] entry: { url }, and so on
//   env          variables for Codex itself
export async function startCodex(t, { environment, mcp, env }) {
  const home = tempDir(t);
  writeSettings(home, environment, { startup_timeout_sec: 50, tool_timeout_sec: 50, ...mcp });
  const child = start(t, [codexBinary(), 'app-server'], {
    cwd: home,
    env: { HOME: home, CODEX_HOME: home, ...env },
  });
  const caller = new Caller((line) => child.process.stdin.write(`${line}\n`));
  readline.createInterface(child.process.stdout).on('line', (line) => caller.receive(line));
  child.exited.then(() => caller.fail(new Error(`Codex exited: ${child.stderr}`)));

  // End of input lets Codex close its MCP sessions, as it does for a user.
  async function stop() {
    child.process.stdin.end();
    await withDeadline('Codex to exit', child.exited, 3000).catch(() => child.stop());
  }
  defer(t, stop);

  await caller.call('initialize', { clientInfo: { name: 'interop', version: '1.0.0' } });
  caller.notify('initialized');

  let threadStarted;
  return {
    stop,

    // The names of the tools, sorted.
    async listTools() {
      const { data } = await caller.call('mcpServerStatus/list', { detail: 'toolsAndAuthOnly' });
      const [{ tools, toolsError }] = data;
      if (toolsError) throw new Error(toolsError);
      return Object.keys(tools).sort();
    },

    // The text of the tool's result.
    async callTool(tool, args = {}) {
      threadStarted ??= caller.call('thread/start', { cwd: home, ephemeral: true });
      const { thread } = await threadStarted;
      const { content } = await caller.call('mcpServer/tool/call', {
        threadId: thread.id,
        server: 'tools',
        tool,
        arguments: args,
      });
      return content.map((item) => item.text).join('');
    },
  };
}
