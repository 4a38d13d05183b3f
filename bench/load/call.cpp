#include "bench/load/call.h"

#include <fmt/core.h>

#include <charconv>
#include <cstring>
#include <stdexcept>

#include "bench/load/websocket.h"
#include "protocol/base64.h"
#include "support/text.h"

namespace exec_server::bench {
namespace {

constexpr std::uint64_t kFirstId = 100'000'000'000'000;
constexpr std::size_t kIdDigits = 15;

// string_view::find() is slow on keys, whose first character is everywhere in JSON.
std::size_t find_key(std::string_view text, std::string_view key) {
  if (text.empty()) return std::string_view::npos;
  const auto* at =
      static_cast<const char*>(memmem(text.data(), text.size(), key.data(), key.size()));
  return at != nullptr ? static_cast<std::size_t>(at - text.data()) : std::string_view::npos;
}

std::string request_text(const Workload& workload, const Pattern& pattern, std::uint64_t id) {
  std::string headers;
  for (std::size_t i = 0; i < workload.header_count; ++i) {
    headers += fmt::format(R"({}{{"name":"x-bench-{:04}","value":"an ordinary value"}})",
                           i > 0 ? "," : "", i);
  }
  const std::string body = workload.upload_text + pattern.bytes(0, workload.upload_size);
  const bool is_post = !body.empty();
  return fmt::format(
      R"({{"id":{0},"method":"http/request","params":{{"requestId":"{0}","method":"{1}",)"
      R"("url":"{2}","headers":[{3}],"streamResponse":{4},"bodyBase64":{5}}}}})",
      id, is_post ? "POST" : "GET", workload.url, headers, workload.is_streamed,
      is_post ? '"' + to_base64(body) + '"' : "null");
}

}  // namespace

ServerMessage::ServerMessage(std::string_view text) : before_(text) {
  constexpr std::string_view kKeyEnd = "Base64\":\"";
  const std::size_t key = find_key(text, kKeyEnd);
  if (key == std::string_view::npos) reject("the request failed");
  const std::size_t start = key + kKeyEnd.size();
  const std::size_t end = text.find('"', start);
  if (end == std::string_view::npos) reject("the body is not closed");
  before_ = text.substr(0, key);
  base64_ = text.substr(start, end - start);
  behind_ = text.substr(end);
}

std::uint64_t ServerMessage::call_id() const {
  return number_after(is_delta() ? R"("requestId":")" : R"("id":)");
}

std::string_view ServerMessage::after(std::string_view key) const {
  for (const std::string_view part : {before_, behind_}) {
    const std::size_t at = find_key(part, key);
    if (at != std::string_view::npos) return part.substr(at + key.size());
  }
  return "";
}

std::uint64_t ServerMessage::number_after(std::string_view key) const {
  const std::string_view text = after(key);
  std::uint64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) {
    reject(fmt::format("no number follows {}", key));
  }
  return number;
}

void ServerMessage::reject(std::string_view problem) const {
  throw std::runtime_error(
      fmt::format("{}: {} ... {}", problem, printable(before_, 400), printable(behind_, 400)));
}

Call::Call(const Workload& workload, const Pattern& pattern, std::size_t index)
    : workload_(workload),
      pattern_(pattern),
      id_(kFirstId + index),
      frame_(WebSocket::frame(request_text(workload, pattern, id_))),
      id_offset_(frame_.find(std::to_string(id_))),
      request_id_offset_(frame_.find(std::to_string(id_), id_offset_ + kIdDigits)) {}

std::string& Call::start(TimePoint now) {
  id_ += kIdStep;
  for (char* digits : {&frame_[id_offset_], &frame_[request_id_offset_]}) {
    std::to_chars(digits, digits + kIdDigits, id_);
  }
  ++starts_;
  started_ = now;
  is_open_ = true;
  messages_ = 0;
  received_ = 0;
  return frame_;
}

std::size_t Call::accept(const ServerMessage& message) {
  if (!is_open_ || message.call_id() != id_) message.reject("no such call is open");
  if (message.is_delta() != (messages_ > 0)) message.reject("the reply must come first, and once");
  if (message.is_delta()) {
    if (message.number_after(R"("seq":)") != messages_) message.reject("wrong seq");
    if (message.after(R"("error":)").starts_with('"')) message.reject("the stream failed");
    is_open_ = !message.after(R"("done":)").starts_with("true");
  } else {
    if (message.number_after(R"("status":)") != 200) message.reject("wrong status");
    is_open_ = workload_.is_streamed;
  }
  ++messages_;

  const auto size = pattern_.match(received_, message.base64());
  if (!size) message.reject(fmt::format("wrong bytes after the first {}", received_));
  received_ += size.value_or(0);
  if (!is_open_ && received_ != workload_.response_size) {
    message.reject(fmt::format("the body has {} bytes", received_));
  }
  return size.value_or(0);
}

}  // namespace exec_server::bench
