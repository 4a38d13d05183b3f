#include "tests/common/acp_connection.h"

namespace exec_server::test {

AcpConnection::AcpConnection(std::string url) : url_(std::move(url)) {
  const HttpResponse opened = HttpClient(url_).post_json(
      "/acp", R"({"jsonrpc":"2.0","id":0,"method":"initialize","params":{"clientName":"test"}})");
  id_ = opened.header("acp-connection-id").value_or("");
  if (id_.empty()) throw std::runtime_error("initialize got " + opened.body);
  post({{"method", "initialized"}});
}

Fields AcpConnection::headers(const std::string& lane) const {
  Fields fields{{"Acp-Connection-Id", id_}};
  if (!lane.empty()) fields.emplace_back("Acp-Session-Id", lane);
  return fields;
}

HttpResponse AcpConnection::post(const Json& message, const std::string& lane) const {
  return HttpClient(url_).post_json("/acp", message.dump(), headers(lane));
}

HttpClient AcpConnection::request_events(const std::string& lane) const {
  Fields fields = headers(lane);
  fields.emplace_back("Accept", "text/event-stream");
  HttpClient events(url_);
  events.send("GET", "/acp", fields);
  return events;
}

HttpClient AcpConnection::listen(const std::string& lane) const {
  HttpClient events = request_events(lane);
  if (events.read_head().status != 200) throw Closed("GET /acp got " + events.read_body());
  return events;
}

HttpResponse AcpConnection::close() const {
  return HttpClient(url_).request("DELETE", "/acp", headers());
}

Json next_message(HttpClient& events) {
  std::optional<std::string> event = events.read_event();
  if (!event) throw Closed("the event stream has ended");
  return parse_message(std::move(*event));
}

}  // namespace exec_server::test
