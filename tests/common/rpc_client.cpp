#include "tests/common/rpc_client.h"

#include <ostream>

#include "support/text.h"
#include "tests/common/bytes.h"

namespace exec_server::test {
namespace {

bool is_delta(const Json& message) {
  return message.is_object() && message.value("method", "") == "http/request/bodyDelta";
}

std::string text_or_empty(const Json& object, const char* name) {
  return object.contains(name) && !object[name].is_null() ? object[name].get<std::string>() : "";
}

// Json::dump() takes seconds over a large upload without optimisation.
std::string format_message(Json message) {
  const Json::json_pointer place("/params/bodyBase64");
  if (!message.contains(place) || !message[place].is_string() ||
      message[place].get_ref<const std::string&>().size() < 4 * KiB) {
    return message.dump();
  }
  const Json body = std::exchange(message[place], "");
  std::string text = message.dump();
  const std::string_view key = R"("bodyBase64":")";
  return text.insert(text.find(key) + key.size(), body.get_ref<const std::string&>());
}

}  // namespace

Json parse_message(std::string text) {
  const std::string_view key = R"(Base64":")";
  const std::size_t found = text.find(key);
  if (text.size() < 512 || found == std::string::npos || text[0] != '{') return Json::parse(text);
  const std::size_t start = found + key.size();
  std::string body = text.substr(start, text.find('"', start) - start);
  Json message = Json::parse(text.erase(start, body.size()));
  Json& place =
      is_delta(message) ? message["params"]["deltaBase64"] : message["result"]["bodyBase64"];
  place = std::move(body);
  return message;
}

Params::Params(const std::string& method, const std::string& url)
    : json({{"method", method}, {"url", url}}) {}

Params& Params::header(const std::string& name, const std::string& value) {
  json["headers"].push_back({{"name", name}, {"value", value}});
  return *this;
}

Params& Params::body(std::string_view bytes) { return with("bodyBase64", to_base64(bytes)); }

Params& Params::stream(const std::string& request_id) {
  return with("streamResponse", true).with("requestId", request_id);
}

Params& Params::with(const std::string& name, Json value) {
  json[name] = std::move(value);
  return *this;
}

Json Params::as_call(const Json& id) const {
  return {{"id", id}, {"method", "http/request"}, {"params", json}};
}

Fetched::Fetched(Json reply_message) : reply(std::move(reply_message)) {
  if (reply.contains("error")) {
    const Json& failure = reply["error"];
    code = failure.at("code").get<int>();
    error = failure.at("message").get<std::string>();
    const Json data = failure.value("data", Json::object());
    kind = text_or_empty(data, "kind");
    if (data.contains("sent")) sent = data["sent"].get<bool>();
    return;
  }
  const Json& result = reply.at("result");
  status = result.at("status").get<int>();
  url = text_or_empty(result, "url");
  body = from_base64(result.at("bodyBase64").get_ref<const std::string&>());
  for (const Json& field : result.at("headers")) {
    headers.emplace_back(field.at("name").get<std::string>(), field.at("value").get<std::string>());
  }
}

std::ostream& operator<<(std::ostream& out, const Fetched& fetched) {
  out << "status " << fetched.status << ", body \"" << printable(fetched.body) << '"';
  if (!fetched.ok()) out << ", error " << fetched.code << " " << fetched.kind << ": ";
  return out << fetched.error;
}

RpcClient::RpcClient(Server& server, Transport transport, const ConnectOptions& options,
                     Handshake handshake)
    : channel_(transport == Transport::stdio ? open_stdio_channel(server)
                                             : open_channel(transport, server.url(), options)) {
  if (handshake == Handshake::automatic && transport != Transport::rpc) shake_hands();
}

RpcClient::RpcClient(const std::string& url, const ConnectOptions& options, Handshake handshake)
    : channel_(open_channel(Transport::websocket, url, options)) {
  if (handshake == Handshake::automatic) shake_hands();
}

void RpcClient::shake_hands() {
  const Json answer = initialize();
  if (!answer.contains("result")) throw std::runtime_error("initialize got " + answer.dump());
  session_ = answer["result"];
}

Json RpcClient::initialize(Json params) {
  params.emplace("clientName", "test");
  Json answer = call("initialize", params);
  if (answer.contains("result")) notify("initialized");
  return answer;
}

int RpcClient::send(const std::string& method, const Json& params) {
  const int id = ++last_id_;
  if (params.contains("streamResponse") && params["streamResponse"] == true &&
      params.value("requestId", Json()).is_string()) {
    unanswered_streams_[id] = params["requestId"].get<std::string>();
  }
  send_text(format_message({{"id", id}, {"method", method}, {"params", params}}));
  return id;
}

void RpcClient::notify(const std::string& method, const Json& params) {
  send_text(format_message({{"method", method}, {"params", params}}));
}

void RpcClient::check_order(const Json& message) {
  if (message.contains("id") && message["id"].is_number_integer()) {
    const auto stream = unanswered_streams_.extract(message["id"].get<int>());
    if (stream && message.contains("result")) last_seq_[stream.mapped()] = 0;
  }
  if (!is_delta(message)) return;
  const Json& params = message.at("params");
  const auto stream = last_seq_.find(params.at("requestId").get<std::string>());
  const char* fault = nullptr;
  if (stream == last_seq_.end()) {
    fault = "a delta before its reply or after the terminal frame: ";
  } else if (params.at("seq") != ++stream->second) {
    fault = "a delta out of sequence: ";
  } else if (params.at("deltaBase64").get_ref<const std::string&>().size() > (MiB + 2) / 3 * 4) {
    fault = "a delta over 1 MiB: ";
  }
  if (fault != nullptr) throw std::runtime_error(fault + printable(params.dump()));
  if (params.at("done") == true) last_seq_.erase(stream);
}

Json RpcClient::take(const std::function<bool(const Json&)>& wanted, Duration limit) {
  if (const auto kept = std::find_if(unclaimed_.begin(), unclaimed_.end(), wanted);
      kept != unclaimed_.end()) {
    Json message = std::move(*kept);
    unclaimed_.erase(kept);
    return message;
  }
  const TimePoint deadline = Clock::now() + limit;
  while (auto text = channel_->receive(deadline - Clock::now())) {
    Json message = parse_message(std::move(*text));
    check_order(message);
    if (wanted(message)) return message;
    unclaimed_.push_back(std::move(message));
    if (Clock::now() > deadline) throw TimedOut("one message among many others");
  }
  throw Closed("the server closed the connection");
}

Json RpcClient::reply(const Json& id, Duration limit) {
  return take([&](const Json& message) { return message.contains("id") && message["id"] == id; },
              limit);
}

Json RpcClient::call(const std::string& method, const Json& params) {
  return reply(send(method, params));
}

Json RpcClient::receive(Duration limit) {
  return take([](const Json&) { return true; }, limit);
}

bool RpcClient::silent_for(Duration time) {
  try {
    Json message = receive(time);
    unclaimed_.push_front(std::move(message));
    return false;
  } catch (const TimedOut&) {
    return true;
  }
}

Fetched RpcClient::fetch(const Params& params) {
  Fetched head = result(start(params));
  if (!head.ok() || params.json.value("streamResponse", Json()) != true) return head;
  return collect(params.json.at("requestId").get<std::string>(), std::move(head));
}

Delta RpcClient::next_delta(const std::string& request_id, Duration limit) {
  const Json message = take(
      [&](const Json& each) { return is_delta(each) && each["params"]["requestId"] == request_id; },
      limit);
  const Json& params = message["params"];
  return {from_base64(params["deltaBase64"].get_ref<const std::string&>()),
          params["done"].get<bool>(), text_or_empty(params, "error"),
          text_or_empty(params, "errorKind")};
}

std::string RpcClient::read(std::size_t size, const std::string& request_id) {
  std::string bytes;
  while (bytes.size() < size) {
    const Delta delta = next_delta(request_id);
    if (delta.done) throw Closed("the stream ended early: " + delta.error);
    bytes += delta.bytes;
  }
  return bytes;
}

Fetched RpcClient::collect(const std::string& request_id, Fetched head) {
  for (;; ++head.deltas) {
    Delta delta = next_delta(request_id);
    head.body += delta.bytes;
    if (!delta.done) continue;
    head.error = std::move(delta.error);
    head.kind = std::move(delta.kind);
    return head;
  }
}

WebSocket& RpcClient::websocket() {
  WebSocket* socket = channel_->websocket();
  if (socket == nullptr) throw std::logic_error("this client does not use WebSocket");
  return *socket;
}

}  // namespace exec_server::test
