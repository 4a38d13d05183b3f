#include "http_runner/inspect/mcp/mcp_inspector.h"

#include "http_runner/inspect/mcp/list_filter.h"
#include "http_runner/inspect/mcp/reply_watch.h"
#include "http_runner/inspect/mcp/request_reader.h"
#include "support/json/writer.h"

namespace exec_server::mcp {
namespace {

constexpr std::size_t kMaxAuditedNames = 4 * kKiB;

bool claims_json(const Headers& headers) { return media_type(headers).ends_with("json"); }

void add_name(std::string& names, const std::string& name) {
  if (name.empty() || names.size() > kMaxAuditedNames) return;
  names.append(names.empty() ? "" : ",").append(name);
  if (names.size() > kMaxAuditedNames) names.append(",...");
}

class McpInspection final : public Inspection {
 public:
  McpInspection(Reading reading, bool is_judged)
      : reading_(std::move(reading)), is_judged_(is_judged) {}

  Intent intent() const override {
    if (reading_.doubt) return {.doubt = reading_.doubt->message};
    return {.acts = {reading_.calls.begin(), reading_.calls.end()}};
  }

  // Any other status than 200 would make a client start OAuth, a new session or an older transport.
  std::optional<Answer> refuse(const Verdict& verdict, const StageInput& input) const override {
    // With no id to answer, a 200 would pass for success.
    if (reading_.ids.empty()) return std::nullopt;
    Answer answer{"application/json"};
    JsonWriter json(answer.body);
    if (reading_.is_batch) json.array();
    for (const std::string& id : reading_.ids) {
      json.object().key("jsonrpc").text("2.0").key("id").raw(id);
      json.key("error").object().key("code").raw(refusal_code());
      // Advice can be long, and a batch would repeat it.
      json.key("message").text(reading_.is_batch ? verdict.cause : verdict.reason).end().end();
    }
    if (reading_.is_batch) json.end();
    input.report.mcp_outcome = "rpc_error";
    // A client of the old transport ignores the body of its POST.
    if (const Judge::SendEvent send = input.route.judge->stream_for_replies())
      send(std::string("event: message\ndata: ").append(answer.body.view()).append("\n\n"));
    return answer;
  }

  std::unique_ptr<Transfer> start(EventLoop& loop, Stage& next, const StageInput& input,
                                  Sink& sink) const override {
    const bool asks_for_list = std::ranges::any_of(reading_.calls, [](const McpCall& call) {
      return equals_ignoring_case(call.method, "tools/list");
    });
    const bool is_get = is_judged_ && input.request.method == "GET";
    const auto start_below = [&](const StageInput& same, Sink& to) {
      if (!is_judged_ || !input.route.judge->is_enforcing() || !(asks_for_list || is_get))
        return next.start(same, to);
      return start_filtered(loop, next, same, to,
                            asks_for_list ? ListSource::answer : ListSource::stream);
    };
    if (is_get) return watch_for_endpoint(loop, input, sink, start_below);
    if (reading_.ids.empty() || reading_.calls.empty()) return start_below(input, sink);
    return watch_replies(input, sink, reading_.ids.size(), start_below);
  }

 private:
  // JSON-RPC's own, which a server would give for a message, a tool or a method that it lacks.
  std::string_view refusal_code() const {
    if (reading_.doubt || reading_.is_batch) return "-32600";
    return reading_.calls.front().is_tool_call() ? "-32602" : "-32601";
  }

  Reading reading_;
  bool is_judged_;
};

class McpInspector final : public Inspector {
 public:
  explicit McpInspector(bool audits_all) : audits_all_(audits_all) {}

  Topic topic() const override { return Topic::mcp; }
  Appetite appetite(const Request& /*request*/) const override { return {kMaxMessageSize}; }

  bool takes(const Request& request, bool is_judged, HopReport& report) const override {
    report.is_mcp_audited = is_judged || audits_all_;
    return is_judged || (audits_all_ && claims_json(request.headers));
  }

  std::unique_ptr<Inspection> inspect(const StageInput& input, bool is_judged) override {
    Reading reading = read_request(input.request, reader_, [&](std::string_view tool) {
      return is_judged ? input.route.judge->argument_needs(tool) : ArgumentNeeds();
    });
    HopReport& report = input.report;
    report.mcp_method.clear();  // the hop may have started again
    report.mcp_tool.clear();
    if (!is_judged && !reading.is_json_rpc) reading.calls.clear();
    for (const McpCall& call : reading.calls) {
      add_name(report.mcp_method, call.method);
      add_name(report.mcp_tool, call.tool);
    }
    return std::make_unique<McpInspection>(std::move(reading), is_judged);
  }

 private:
  bool audits_all_;
  JsonReader reader_{kRequestRules};
};

}  // namespace

std::unique_ptr<Inspector> make_inspector(bool audits_all) {
  return std::make_unique<McpInspector>(audits_all);
}

}  // namespace exec_server::mcp
