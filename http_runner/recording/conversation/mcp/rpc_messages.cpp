#include "http_runner/recording/conversation/mcp/rpc_messages.h"

#include "http_runner/recording/http_text.h"
#include "protocol/event_stream.h"
#include "support/json/canonical.h"

namespace exec_server::recording {
namespace {

// Calls `visit` for a message, or for each message of a batch.
void for_each_message(const JsonValue& body, const auto& visit) {
  if (body.find("jsonrpc") != nullptr) return visit(body);
  if (!body.is(JsonType::array)) return;
  for (const JsonValue& item : body) {
    if (item.find("jsonrpc") != nullptr) visit(item);
  }
}

// Null unless it is a string or a number.
const JsonValue* as_id(const JsonValue& value) {
  return value.is(JsonType::string) || value.is(JsonType::number) ? &value : nullptr;
}

std::string text_of_id(const JsonValue* id) { return id != nullptr ? canonical_json(*id) : ""; }

const JsonValue* find_cancelled_id(const JsonValue& message) {
  if (!message["method"].is_text("notifications/cancelled")) return nullptr;
  return as_id(message["params"]["requestId"]);
}

// `place` has the event, whose text is `json`.
void add_echoes(std::string_view json, Echo place, JsonReader& reader, std::vector<Echo>& echoes) {
  constexpr std::string_view kSubscription = "io.modelcontextprotocol/subscriptionId";
  if (!starts_like_json(json)) return;
  Buffer text(json);
  const auto body = reader.parse(text);
  if (!body) return;
  // An event of several messages cannot be left out for the sake of one.
  if ((*body)->is(JsonType::array)) place.event_end = 0;
  const auto add = [&](Echo::Kind kind, const JsonValue* value) {
    if (value == nullptr) return;
    place.kind = kind;
    place.value = text_of_id(value);
    place.start = place.event_start + static_cast<std::size_t>(value->source.data() - text.data());
    place.end = place.start + value->source.size();
    echoes.push_back(place);
  };
  for_each_message(**body, [&](const JsonValue& message) {
    add(message.find("method") != nullptr ? Echo::Kind::question : Echo::Kind::reply,
        as_id(message["id"]));
    add(Echo::Kind::subscription, as_id(message["params"]["_meta"][kSubscription]));
    add(Echo::Kind::subscription, as_id(message["result"]["_meta"][kSubscription]));
    if (message["method"].is_text("notifications/progress")) {
      add(Echo::Kind::progress, as_id(message["params"]["progressToken"]));
    }
  });
}

}  // namespace

SentMessages SentMessages::read(const JsonValue& body) {
  SentMessages sent;
  for_each_message(body, [&](const JsonValue& message) {
    const JsonValue* name = message.find("method");
    const JsonValue* id = as_id(message["id"]);
    if (!std::exchange(sent.is_rpc, true) && name != nullptr) sent.method = name->text;
    if (name == nullptr) {
      sent.answered = text_of_id(id);
    } else if (id != nullptr) {
      sent.calls.push_back(
          {text_of_id(id), text_of_id(as_id(message["params"]["_meta"]["progressToken"]))});
    } else if (const JsonValue* call = find_cancelled_id(message)) {
      sent.cancelled = text_of_id(call);
    }
  });
  return sent;
}

void find_rpc_noise(const JsonValue& body, bool keeps_ids, JsonValues& found) {
  const auto add = [&](const JsonValue* value) {
    if (value != nullptr) found.push_back(value);
  };
  for_each_message(body, [&](const JsonValue& message) {
    const JsonValue* params = message.find("params");
    const JsonValue* meta = message["params"].find("_meta");
    add(meta);
    add(find_cancelled_id(message));
    if (params != nullptr && params->is(JsonType::object) &&
        params->size == (meta != nullptr ? 1 : 0))
      add(params);
    // The id of an answer is the server's.
    if (!keeps_ids && message.find("method") != nullptr) add(as_id(message["id"]));
  });
}

std::vector<Echo> find_echoes(const Entry& entry, JsonReader& reader) {
  const std::string_view body = entry.body.view();
  std::vector<Echo> echoes;
  if (is_event_stream(entry.head.headers)) {
    for (std::size_t at = 0, size = 0; at < body.size(); at += size) {
      size = first_event(body.substr(at)).size();
      add_echoes(event_data_in_place(body.substr(at, size)),
                 {.event_start = at, .event_end = at + size}, reader, echoes);
    }
  } else {
    add_echoes(body, {}, reader, echoes);
  }
  std::ranges::sort(echoes, {}, &Echo::start);
  return echoes;
}

}  // namespace exec_server::recording
