#include "http_runner/inspect/graphql/graphql_inspector.h"

#include <fmt/core.h>

#include "http_runner/inspect/graphql/document.h"
#include "http_runner/inspect/readings.h"
#include "protocol/digest.h"
#include "support/json/reader.h"
#include "support/json/writer.h"
#include "support/units.h"

namespace exec_server::graphql {
namespace {

constexpr std::size_t kMaxGraphqlBody = 16 * kMiB;
constexpr std::size_t kMaxGraphqlBatch = 1000;
constexpr const char* kUnseenQuery =
    "it has no `query`, and the text of a persisted one is not seen";

using Problem = std::optional<Error>;

// Any other could name a stored operation, as `id` and `documentId` do.
Problem check_parameter(std::string_view name) {
  if (is_listed(std::array{"query", "variables", "operationName", "extensions"}, name))
    return std::nullopt;
  return Error{
      fmt::format("`{}` could name a persisted query, whose text is not seen", printable(name))};
}

// A server may run what the hash names, and never look at the text.
Problem check_extensions(const JsonValue& extensions, std::string_view text) {
  if (!extensions.is(JsonType::object) && !extensions.is(JsonType::null))
    return Error{"`extensions` is not an object"};
  for (const JsonValue& member : extensions) {
    if (!holds_any(loose_key(member.key), std::array{"persist", "operation", "document"})) continue;
    const std::string hash = to_hex(sha256(text));
    const std::size_t known = member.find("version") != nullptr ? 2 : 1;
    if (member.key != "persistedQuery" || member.size != known ||
        !member["sha256Hash"].is_text(hash))
      return Error{"it names a persisted query other than its own text"};
  }
  return std::nullopt;
}

Problem add_document(std::string_view text, Intent& intent, std::string_view variables = "") {
  auto document = read_document(text);
  if (!document) return document.error();
  if (document->type != "query") document->shown = excerpt(fmt::format("{} {}", text, variables));
  intent.acts.emplace_back(std::move(*document));
  return std::nullopt;
}

Problem read_operation(const JsonValue& json, Intent& intent) {
  if (!json.is(JsonType::object)) return Error{"an operation is not a JSON object"};
  for (const JsonValue& member : json) {
    if (auto problem = check_parameter(member.key)) return problem;
  }
  const auto text = json["query"].as_text();
  if (!text) return Error{kUnseenQuery};
  if (auto problem = check_extensions(json["extensions"], *text)) return problem;
  return add_document(*text, intent, json["variables"].source);
}

// Some servers look here first, whatever the method.
Problem read_parameters(std::string_view query, Intent& intent) {
  if (query.find(';') != std::string_view::npos) return Error{"the URL's query has a `;`"};
  std::map<std::string, std::string> values;
  for (const std::string_view pair : split_list(query, '&')) {
    const std::size_t end = std::min(pair.find('='), pair.size());
    const std::string name = form_decode(pair.substr(0, end));
    if (auto problem = check_parameter(name)) return problem;
    if (!values.emplace(name, form_decode(pair.substr(std::min(end + 1, pair.size())))).second)
      return Error{fmt::format("the URL has `{}` twice", name)};
  }
  if (values.contains("extensions")) {
    JsonReader reader;
    const auto extensions = reader.parse_copy(values["extensions"]);
    if (!extensions) return Error{"`extensions` is not strict JSON"};
    if (auto problem = check_extensions(**extensions, values["query"])) return problem;
  }
  return values.contains("query") ? add_document(values["query"], intent) : std::nullopt;
}

Problem read_graphql_body(const Request& request, Intent& intent) {
  const std::string_view body = request.body.bytes();
  if (request.body.source() != nullptr || body.size() > kMaxGraphqlBody)
    return Error{"the body is larger than the limit of " + format_size(kMaxGraphqlBody)};
  if (body.empty()) return std::nullopt;
  if (auto problem = check_encoding(request.headers, false)) return problem;
  // A server that takes JSON for a form can find a document inside a string.
  const bool has_one_type = header_items(request.headers, "content-type").size() == 1;
  const std::string type = has_one_type ? media_type(request.headers) : "";
  if (type == "application/graphql") return add_document(body, intent);
  if (type != "application/json") return Error{"its Content-Type is not application/json"};
  JsonReader reader({.allows_huge_numbers = true});
  const auto root = reader.parse_copy(body);
  if (!root) return Error{"the body is not strict JSON: " + root.error().message};
  if (!(*root)->is(JsonType::array)) return read_operation(**root, intent);
  if ((*root)->size > kMaxGraphqlBatch)
    return Error{
        fmt::format("the batch has more than the limit of {} operations", kMaxGraphqlBatch)};
  for (const JsonValue& operation : **root) {
    if (auto problem = read_operation(operation, intent)) return problem;
  }
  return std::nullopt;
}

class GraphqlInspection final : public Inspection {
 public:
  explicit GraphqlInspection(Intent intent) : intent_(std::move(intent)) {}

  Intent intent() const override { return intent_; }

  std::optional<Answer> refuse(const Verdict& verdict, const StageInput& input) const override {
    // What cannot be read may not be GraphQL at all, and a 200 would pass for success.
    if (intent_.doubt) return std::nullopt;
    const bool is_batch = trim(input.request.body.bytes()).starts_with('[');
    Answer answer{"application/json"};
    JsonWriter json(answer.body);
    if (is_batch) json.array();
    for (std::size_t i = 0; i < (is_batch ? intent_.acts.size() : 1); ++i) {
      json.object().key("errors").array().object().key("message");
      json.text(is_batch ? verdict.cause : verdict.reason).end().end().end();
    }
    if (is_batch) json.end();
    return answer;
  }

 private:
  Intent intent_;
};

class GraphqlInspector final : public Inspector {
 public:
  Topic topic() const override { return Topic::graphql; }
  bool takes(const Request& /*request*/, bool is_judged, HopReport& /*report*/) const override {
    return is_judged;
  }
  Appetite appetite(const Request& /*request*/) const override { return {kMaxGraphqlBody}; }
  std::unique_ptr<Inspection> inspect(const StageInput& input, bool /*is_judged*/) override {
    return std::make_unique<GraphqlInspection>(read_request(input.request));
  }
};

}  // namespace

Intent read_request(const Request& request) {
  Intent intent{Topic::graphql};
  Problem problem;
  if (request.method != "GET" && request.method != "POST") problem = {"it is neither GET nor POST"};
  if (!problem) problem = read_parameters(request.url.query.value_or(""), intent);
  if (!problem) problem = read_graphql_body(request, intent);
  if (!problem && intent.acts.empty()) problem = {kUnseenQuery};
  if (problem) intent.doubt = problem->message;
  return intent;
}

std::unique_ptr<Inspector> make_inspector() { return std::make_unique<GraphqlInspector>(); }

}  // namespace exec_server::graphql
