#include "http_runner/inspect/mcp/request_reader.h"

#include <fmt/core.h>

#include <array>

#include "http_runner/inspect/mcp/arguments.h"
#include "http_runner/inspect/mcp/id_skimmer.h"
#include "http_runner/inspect/readings.h"
#include "protocol/base64.h"
#include "support/file.h"
#include "support/json/damage.h"

namespace exec_server::mcp {
namespace {

using Doubt = std::optional<Error>;

constexpr std::size_t kMaxNameSize = 1024;

// `object` is one whose members decide what is called.
Doubt check_keys(const JsonValue& object) {
  constexpr std::array<std::string_view, 4> kDeciding = {"id", "method", "params", "name"};
  std::vector<std::string> keys;
  keys.reserve(object.size);
  for (const JsonValue& member : object) {
    const std::string& key = keys.emplace_back(loose_key(member.key));
    if (is_listed(kDeciding, key) && key != member.key) {
      return Error{fmt::format("the key `{}` could be taken for `{}`", printable(member.key), key)};
    }
    // Some readers drop it, and join what stands around it.
    if (may_have_lost_surrogate(key)) return Error{"a key is not well-formed Unicode"};
    if (key == "__proto__") return Error{"the key `__proto__` could add other keys"};
  }
  std::sort(keys.begin(), keys.end());
  const auto twin = std::adjacent_find(keys.begin(), keys.end());
  if (twin == keys.end()) return std::nullopt;
  return Error{fmt::format("two keys differ from `{}` only in case", printable(*twin))};
}

Doubt read_name(const JsonValue& value, std::string_view what, std::string& name) {
  if (!value.is(JsonType::string)) return Error{fmt::format("{} is not a string", what)};
  const std::string_view text = value.text;
  if (may_have_lost_surrogate(text))
    return Error{fmt::format("{} is not well-formed Unicode", what)};
  // A server may trim it.
  const auto trimmed = token_in(text, what);
  if (!trimmed || *trimmed != text || text.size() > kMaxNameSize || !is_header_value(text)) {
    return Error{
        fmt::format("{} is empty, is longer than {} bytes, or has control characters or "
                    "spaces around it",
                    what, kMaxNameSize)};
  }
  name = text;
  return std::nullopt;
}

// A header of revision 2026-07-28 may be wrapped, as =?base64?...?=.
bool header_says(std::string_view value, std::string_view expected) {
  constexpr std::string_view kStart = "=?base64?";
  value = trim(value);
  if (!value.starts_with(kStart) || !value.substr(kStart.size()).ends_with("?=")) {
    return value == expected;
  }
  Buffer text;
  return !decode_base64(value.substr(kStart.size(), value.size() - kStart.size() - 2), text) &&
         text.view() == expected;
}

Doubt compare_header(const Headers& headers, std::string_view name, const JsonValue* in_body) {
  for (const Header& header : headers) {
    if (header.name != name || (in_body != nullptr && header_says(header.value, in_body->text))) {
      continue;
    }
    return Error{fmt::format("the header {} disagrees with the body", name)};
  }
  return std::nullopt;
}

// A router in front of the server may act on the headers alone.
Doubt compare_headers(const Headers& headers, const JsonValue& message, const McpCall& call) {
  if (auto doubt = compare_header(headers, "mcp-method", message.find("method"))) return doubt;
  const JsonValue& params = message["params"];
  const JsonValue* subject = params.find(call.method == "resources/read" ? "uri" : "name");
  if (subject != nullptr) {
    if (auto doubt = compare_header(headers, "mcp-name", subject)) return doubt;
  }
  const JsonValue* version = params["_meta"].find("io.modelcontextprotocol/protocolVersion");
  return version != nullptr ? compare_header(headers, "mcp-protocol-version", version) : Doubt();
}

Doubt read_message(const Headers& headers, const JsonValue& message, const AskNeeds& needs,
                   Reading& reading) {
  if (!message.is(JsonType::object)) return Error{"a message is not a JSON object"};
  reading.is_json_rpc |= message.find("jsonrpc") != nullptr;
  const JsonValue* method = message.find("method");
  const JsonValue& id = message["id"];
  if (method != nullptr && (id.is(JsonType::string) || id.is(JsonType::number))) {
    reading.ids.emplace_back(id.source);
  }
  if (auto doubt = check_keys(message)) return doubt;
  // Such as the client's answer to an elicitation.
  if (method == nullptr) return compare_header(headers, "mcp-method", nullptr);

  McpCall& call = reading.calls.emplace_back();
  if (auto doubt = read_name(*method, "the method", call.method)) return doubt;
  const JsonValue& params = message["params"];
  if (params.is(JsonType::object)) {
    if (auto doubt = check_keys(params)) return doubt;
  }
  if (call.is_tool_call()) {
    if (auto doubt = read_name(params["name"], "the tool's name", call.tool)) return doubt;
    if (auto doubt = needs ? read_arguments(params, needs(call.tool), call) : Doubt()) return doubt;
  }
  if (!call.is_tool_call() && needs && needs("").shows_all) call.shown = excerpt(params.source);
  return compare_headers(headers, message, call);
}

// An MCP server's host is often its OAuth server too. No reader can find a call in such a form.
bool is_oauth_form(std::string_view body) {
  if (body.find_first_of("{[;") != std::string_view::npos || !is_header_value(body)) return false;
  bool is_oauth = false;
  for (const std::string_view pair : split_at(body, '&')) {
    const std::string key = to_lower(pair.substr(0, pair.find('=')));
    if (key.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") != std::string::npos ||
        key == "method") {
      return false;
    }
    is_oauth |= key == "grant_type" || key == "token" || key == "client_id";
  }
  return is_oauth;
}

// JavaScript writes half a surrogate pair where it cuts a text. The result may point into `mended`.
Result<const JsonValue*> parse_body(std::string_view body, JsonReader& reader,
                                    std::string& mended) {
  auto parsed = reader.parse_copy(body);
  if (parsed) return parsed;
  mended = body;
  if (!replace_lone_surrogates(mended)) return parsed;
  mended.append(JsonReader::kPadding, ' ');
  auto second = reader.parse_padded({mended.data(), body.size()});
  body.copy(mended.data(), body.size());  // so that an id's source is as the client wrote it
  return second;
}

Doubt read_body(const Request& request, JsonReader& reader, const AskNeeds& needs,
                Reading& reading) {
  const std::string_view body = request.body.bytes();
  if (request.body.source() != nullptr || body.size() > kMaxMessageSize) {
    return Error{"the body is larger than the limit of " + format_size(kMaxMessageSize)};
  }
  if (body.empty()) return compare_header(request.headers, "mcp-method", nullptr);
  const bool is_form = !body.starts_with('{') && is_oauth_form(body);
  if (auto doubt = check_encoding(request.headers, is_form)) return doubt;
  if (is_form) return compare_header(request.headers, "mcp-method", nullptr);
  std::string mended;
  const auto parsed = parse_body(body, reader, mended);
  if (!parsed) return Error{"the body is not strict JSON: " + parsed.error().message};
  const JsonValue& root = **parsed;
  reading.is_batch = root.is(JsonType::array);
  if (!reading.is_batch) return read_message(request.headers, root, needs, reading);
  if (root.size > kMaxBatchSize) {
    return Error{fmt::format("the batch has more than the limit of {} messages", kMaxBatchSize)};
  }
  // Each is read, because each call of a refused batch needs its answer.
  Doubt first;
  for (const JsonValue& message : root) {
    Doubt doubt = read_message(request.headers, message, needs, reading);
    if (!first) first = std::move(doubt);
  }
  return first;
}

}  // namespace

Reading read_request(const Request& request, JsonReader& reader, const AskNeeds& needs) {
  Reading reading;
  reading.doubt = read_body(request, reader, needs, reading);
  if (reading.doubt && reading.ids.empty()) skim_ids(request.body.bytes(), reader, reading);
  if (request.body.bytes().size() > kMiB) reader.shrink();
  return reading;
}

}  // namespace exec_server::mcp
