#include "exec_server/transport/acp_endpoint.h"

#include <fmt/core.h>

namespace exec_server {
namespace {

constexpr const char* kConnectionHeader = "acp-connection-id";
constexpr const char* kLaneHeader = "acp-session-id";
constexpr std::size_t kMaxLaneName = 128;

Result<std::string, Rejection> checked_lane_name(std::string_view name) {
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (name.empty() || name.size() > kMaxLaneName ||
      !std::all_of(name.begin(), name.end(), is_visible)) {
    return Rejection{400, fmt::format("Acp-Session-Id and sessionId must be 1 to {} visible ASCII "
                                      "characters",
                                      kMaxLaneName)};
  }
  return std::string(name);
}

Result<std::string, Rejection> lane_in_header(const IncomingRequest& request) {
  const std::string* name = find_header(request.headers, kLaneHeader);
  if (name == nullptr) return std::string();
  return checked_lane_name(*name);
}

Result<std::string, Rejection> lane_of_post(const IncomingRequest& request,
                                            const Message& message) {
  if (message.method == "$/cancel_request") return std::string();
  auto in_header = lane_in_header(request);
  const JsonValue* param = message.params != nullptr ? message.params->find("sessionId") : nullptr;
  if (!in_header || param == nullptr || param->is(JsonType::null)) return in_header;
  auto in_params = checked_lane_name(param->is(JsonType::string) ? param->text : "");
  if (in_params && !in_header->empty() && *in_header != *in_params) {
    return Rejection{400, "Acp-Session-Id and params.sessionId differ"};
  }
  return in_params;
}

}  // namespace

Result<AcpConnection*, Rejection> AcpEndpoint::find(const IncomingRequest& request,
                                                    const Identity& identity) {
  const std::string* id = find_header(request.headers, kConnectionHeader);
  if (id == nullptr) {
    return Rejection{400, "Acp-Connection-Id is missing; a POST of `initialize` gives one"};
  }
  const auto found = directory_.find(*id);
  // Someone else's connection looks the same as one that does not exist.
  if (found == directory_.end() || found->second->account()->identity() != identity) {
    return Rejection{404, "unknown Acp-Connection-Id"};
  }
  return found->second;
}

bool AcpEndpoint::names_connection(const IncomingRequest& request) {
  return find_header(request.headers, kConnectionHeader) != nullptr;
}

std::optional<Rejection> AcpEndpoint::post(IncomingRequest& request,
                                           const std::shared_ptr<Account>& account,
                                           Responder& responder) {
  const auto value = services_.json.parse(request.body);
  if (!value) {
    responder.send_json(400, unparsable_message(Dialect::standard, value.error()));
    return std::nullopt;
  }
  if ((*value)->is(JsonType::array)) return Rejection{501, "/acp takes no batches; /rpc does"};
  const auto message = read_message(**value, Dialect::standard);
  if (!message) {
    responder.send_json(400, invalid_message(Dialect::standard, *value, message.error()));
    return std::nullopt;
  }
  if (is_initialize(*message) && !names_connection(request)) {
    return open(*message, account, responder);
  }
  const auto connection = find(request, account->identity());
  if (!connection) return connection.error();
  const auto lane = lane_of_post(request, *message);
  if (!lane) return lane.error();
  if (auto refusal = (*connection)->post(*message, *lane)) return refusal;
  responder.send(202);
  return std::nullopt;
}

std::optional<Rejection> AcpEndpoint::open(const Message& message,
                                           const std::shared_ptr<Account>& account,
                                           Responder& responder) {
  if (connections_.is_draining()) return Rejection::from(shutting_down());
  auto connection = std::make_unique<AcpConnection>(services_, connections_, directory_, account);
  Buffer answer = connection->initialize(message);
  Headers headers;
  if (connection->is_open()) {
    headers.push_back({kConnectionHeader, connection->id()});
    connections_.add(std::move(connection));
  }
  responder.send_json(200, std::move(answer), std::move(headers));
  return std::nullopt;
}

Result<std::unique_ptr<Exchange>, Rejection> AcpEndpoint::get(const IncomingRequest& request,
                                                              const Identity& identity,
                                                              Responder& responder) {
  if (!offers_item(request.headers, "accept", "text/event-stream"))
    return Rejection{406, "GET /acp needs Accept: text/event-stream"};
  const auto connection = find(request, identity);
  if (!connection) return connection.error();
  const auto name = lane_in_header(request);
  if (!name) return name.error();
  const auto lane = (*connection)->lane(*name);
  if (!lane) return lane.error();
  if ((*lane)->has_reader()) return Rejection{409, "this stream already has a reader"};

  Headers headers = {{kConnectionHeader, (*connection)->id()}};
  if (!name->empty()) headers.push_back({kLaneHeader, *name});
  responder.begin_events(std::move(headers));
  return (*lane)->attach(responder);
}

std::optional<Rejection> AcpEndpoint::remove(const IncomingRequest& request,
                                             const Identity& identity, Responder& responder) {
  const auto connection = find(request, identity);
  if (!connection) return connection.error();
  (*connection)->close({ErrorKind::cancelled, "the client closed its connection"});
  responder.send(202);
  return std::nullopt;
}

}  // namespace exec_server
