#include "exec_server/session/descriptions.h"

#include <fmt/ranges.h>

#include <set>

#include "http_runner/policy/policy.h"
#include "support/json/writer.h"
#include "support/text.h"

namespace exec_server {

std::string environment_info(const Services& services) {
  Buffer out;
  JsonWriter json(out);
  // We run no shell, but Codex refuses an environment that names none.
  json.object().key("shell").raw(R"({"name":"sh","path":"/bin/sh"})");
  json.key("executorVersion").text(EXEC_SERVER_VERSION).key("capabilities").object();
  // Codex stops sending tokens of its own when it sees this.
  if (services.policy && services.policy->has_secret_on_request())
    json.key("httpHeaderEnvVars").boolean(true);
  json.end().end();
  return std::string(out.view());
}

std::string initialize_result(const Services& services, const std::string& session_id,
                              const std::string& acp_id, Carrier carrier) {
  const std::size_t max_message_size = std::min(
      services.limits.largest_message(), carrier == Carrier::socket ? SIZE_MAX : kMaxPostSize);
  Buffer out;
  JsonWriter json(out);
  json.object().key("sessionId").text(session_id);
  if (!acp_id.empty()) json.key("connectionId").text(acp_id);
  json.key("environmentInfo").raw(environment_info(services));
  json.key("extensions")
      .array()
      .raw(
          R"("cancel","connectTimeout","decompress","headerNamesAsIs","idleTimeout","pathAsIs","window")");
  if (carrier != Carrier::one_post) json.text("upload").text("upgrade").text("tunnel");
  json.end().key("limits").object().key("maxMessageSize").number(max_message_size);
  if (carrier != Carrier::one_post)
    json.key("uploadWindowBytes").number(services.limits.upload_window());
  json.end().end();
  return std::string(out.view());
}

std::string route_result(const Services& services, const Url& url, std::string_view client) {
  return fmt::format(R"({{"tunnel":{}}})",
                     services.policy && services.policy->wants_tunnel(url, client));
}

std::string ports_result(const Services& services, std::string_view client) {
  const auto named = services.policy ? services.policy->named_ports(client) : policy::NamedPorts();
  std::set<std::uint16_t> ports(named.ports.begin(), named.ports.end());
  std::set<std::uint16_t> loopback(named.loopback_ports.begin(), named.loopback_ports.end());
  for (const Url& url : services.replayed_origins) {
    if (url.port != url.default_port()) ports.insert(url.port);
    if (url.is_loopback()) loopback.insert(url.port);
  }
  return fmt::format(R"({{"ports":[{}],"loopbackPorts":[{}],"anyLoopbackPort":{}}})",
                     fmt::join(ports, ","), fmt::join(loopback, ","), named.has_any_loopback_port);
}

RpcError missing_method(std::string_view method) {
  // Codex probes every environment for files, and takes any other error as fatal.
  if (method == "fs/getMetadata") {
    return {rpc_code::kNotFound, "not found: this exec-server has no files"};
  }
  // Codex shows this text to its model, which can act on it.
  if (method.starts_with("fs/") || method.starts_with("process/")) {
    return {rpc_code::kMethodNotFound,
            fmt::format("`{}` is not available: this exec-server only makes HTTP requests. Use "
                        "the local environment (environment_id \"local\") for commands and files.",
                        printable(method))};
  }
  return {rpc_code::kMethodNotFound, fmt::format("unknown method `{}`", printable(method))};
}

}  // namespace exec_server
