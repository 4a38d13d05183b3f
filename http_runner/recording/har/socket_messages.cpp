#include "http_runner/recording/har/socket_messages.h"

#include "protocol/base64.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

using Seconds = std::chrono::duration<double>;

// Chrome counts seconds since 1970, and Playwright milliseconds.
Duration read_time(const JsonField& json, const Entry& entry) {
  constexpr double kBeyondAnyDateInSeconds = 1e11, kLatest = 4e9;
  const double time = json.number() / (json.number() > kBeyondAnyDateInSeconds ? 1000 : 1);
  const double since_start = time - Seconds(entry.started.time_since_epoch()).count();
  return std::chrono::round<std::chrono::microseconds>(
      Seconds(std::clamp(since_start, 0.0, kLatest)));
}

void add_message(const JsonField& json, Entry& entry) {
  const JsonField type = json["type"], opcode = json["opcode"], data = json["data"];
  const double code = opcode ? opcode.number() : 1;
  // A browser also lists its own errors, and pings are answered as they come.
  if (type.required().text() == "error" || code == 9 || code == 10) return;
  if (type.text() != "send" && type.text() != "receive") type.fail("must be send or receive");
  if (code != 1 && code != 2 && code != 8) opcode.fail("must be 1 (text), 2 (binary) or 8 (close)");
  RecordedMessage message{{static_cast<Opcode>(code), std::string(data.text())},
                          type.text() == "send",
                          read_time(json["time"], entry)};
  if (message.opcode == Opcode::binary) {
    Buffer bytes;
    if (const auto error = decode_base64(data.text(), bytes))
      data.fail("is not base64: " + error->message);
    message.data = bytes.view();
  } else if (message.opcode == Opcode::close) {
    const JsonField close_code = json["_code"];
    if (close_code.count() > UINT16_MAX) close_code.fail("is not a close code");
    message.close_code = static_cast<std::uint16_t>(close_code.count());
    if (message.close_code == 0 && !message.data.empty())
      close_code.fail("is missing, though there is a reason");
  }
  entry.messages.push_back(std::move(message));
}

// Playwright can keep the messages in a file of their own, which has been read as the body.
void add_attached_messages(const JsonField& file, std::string_view lines, Entry& entry) {
  JsonReader reader;
  for (const std::string_view line : split_list(lines, '\n')) {
    const auto message = reader.parse_copy(line);
    if (!message) file.fail("holds a line that is not JSON: " + message.error().message);
    add_message(JsonField(**message), entry);
  }
}

}  // namespace

void read_socket_messages(const JsonField& json, Entry& entry) {
  const JsonField list = json["_webSocketMessages"], response = json["response"];
  const JsonField content = response["content"];
  const Buffer body = std::exchange(entry.body, {});
  entry.pieces.clear();
  entry.not_recorded = content["_notRecorded"].text();
  if (list) {
    list.for_each([&](const JsonField& message) { add_message(message, entry); });
  } else if (content["_file"]) {
    add_attached_messages(content["_file"], body.view(), entry);
  } else if (entry.not_recorded.empty()) {
    entry.not_recorded = "it is a WebSocket, and has no _webSocketMessages";
  }
  // Other tools do not say how it ended.
  entry.is_open = !entry.failure && !(response["_open"] && !entry.is_open);
}

void write_socket_messages(JsonWriter& json, const Entry& entry, bool is_stable) {
  json.key("_webSocketMessages").array();
  for (const RecordedMessage& message : entry.messages) {
    (is_stable ? json.object() : json.line())
        .key("type")
        .text(message.is_sent ? "send" : "receive");
    const Seconds time = entry.started.time_since_epoch() + message.time;
    json.key("time").raw(is_stable ? "0" : fmt::format("{:.6f}", time.count()));
    json.key("opcode").number(static_cast<std::uint64_t>(message.opcode));
    if (message.close_code != 0) json.key("_code").number(message.close_code);
    json.key("data");
    message.opcode == Opcode::binary ? json.text(to_base64(message.data)) : json.text(message.data);
    json.end();
  }
  json.end();
}

}  // namespace exec_server::recording
