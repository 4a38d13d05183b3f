#include "http_runner/mcp/mcp_stage.h"

#include "http_runner/gather.h"
#include "http_runner/mcp/list_filter.h"
#include "http_runner/mcp/request_reader.h"
#include "support/json/writer.h"

namespace exec_server {
namespace {

constexpr std::size_t kMaxAuditedNames = 4 * kKiB;

// JSON-RPC's own codes, which a server would give for a message, a tool or a method that it lacks.
std::string_view refusal_code(const mcp::Reading& reading) {
  if (reading.doubt || reading.is_batch) return "-32600";
  return reading.calls.front().is_tool_call() ? "-32602" : "-32601";
}

Buffer refusal_body(const mcp::Reading& reading, std::string_view reason) {
  Buffer body;
  JsonWriter json(body);
  if (reading.is_batch) {
    json.array();
    reason = reason.substr(0, reason.find(". "));  // without the advice, which can be long
  }
  for (const std::string& id : reading.ids) {
    json.object().key("jsonrpc").text("2.0").key("id").raw(id);
    json.key("error").object().key("code").raw(refusal_code(reading));
    json.key("message").text(reason).end().end();
  }
  if (reading.is_batch) json.end();
  return body;
}

// Any other status would make a client start OAuth, a new session or an older transport.
class RefusalAnswer final : public Transfer {
 public:
  RefusalAnswer(EventLoop& loop, const CallContext& call, Sink& sink, Buffer body)
      : sink_(sink),
        body_(std::move(body)),
        memory_(call.memory, body_.size()),
        send_(loop, call.guarded([this] { send(); })) {
    send_.schedule();
  }

  void pause() override {}
  void resume() override {}
  void cancel(const Failure& /*reason*/) override {
    is_cancelled_ = true;
    send_.cancel();
  }

 private:
  void send() {
    sink_.on_head(
        {200,
         {{"content-type", "application/json"}, {"content-length", std::to_string(body_.size())}},
         "OK"});
    if (!is_cancelled_) sink_.on_data(body_.view());
    if (!is_cancelled_) sink_.on_end(std::nullopt);
  }

  Sink& sink_;
  Buffer body_;
  Lease memory_;
  bool is_cancelled_ = false;
  Deferred send_;
};

bool claims_json(const Headers& headers) {
  const std::string* type = find_header(headers, "content-type");
  return type != nullptr && to_lower(without_parameters(*type)).ends_with("json");
}

void add_name(std::string& names, const std::string& name) {
  if (name.empty() || names.size() > kMaxAuditedNames) return;
  names.append(names.empty() ? "" : ",").append(name);
  if (names.size() > kMaxAuditedNames) names.append(",...");
}

}  // namespace

std::unique_ptr<Transfer> McpStage::start(const StageInput& input, Sink& sink) {
  const bool is_guarded = input.route.mcp_guard != nullptr;
  input.report.is_mcp_audited = is_guarded || audits_all_;
  if (!is_guarded && !(audits_all_ && claims_json(input.request.headers))) {
    return next_.start(input, sink);
  }
  return gather_body(
      loop_, input, sink, mcp::kMaxMessageSize,
      [this](const StageInput& gathered, Sink& to) { return start_with_body(gathered, to); });
}

std::unique_ptr<Transfer> McpStage::start_with_body(const StageInput& input, Sink& sink) {
  const mcp::Reading reading = mcp::read_request(input.request, reader_);
  McpGuard* guard = input.route.mcp_guard;
  if (guard == nullptr && !reading.is_json_rpc) return next_.start(input, sink);
  bool asks_for_list = false;
  for (const McpCall& call : reading.calls) {
    add_name(input.report.mcp_method, call.method);
    add_name(input.report.mcp_tool, call.tool);
    asks_for_list |= equals_ignoring_case(call.method, "tools/list");
  }
  if (guard == nullptr) return next_.start(input, sink);

  const std::optional<std::string> reason = reading.doubt
                                                ? guard->refuse_unreadable(reading.doubt->message)
                                                : guard->refuse_calls(reading.calls);
  // With no id to answer, a 200 would pass for success.
  if (reason && reading.ids.empty())
    return fail_soon(loop_, input.call, sink, {ErrorKind::denied, *reason});
  if (reason) {
    return std::make_unique<RefusalAnswer>(loop_, input.call, sink, refusal_body(reading, *reason));
  }
  if (!guard->filters_tools() || !(asks_for_list || input.request.method == "GET")) {
    return next_.start(input, sink);
  }
  return mcp::start_filtered(loop_, next_, input, sink,
                             asks_for_list ? mcp::ListSource::answer : mcp::ListSource::stream);
}

}  // namespace exec_server
