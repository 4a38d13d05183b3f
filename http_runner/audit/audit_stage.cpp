#include "http_runner/audit/audit_stage.h"

#include "http_runner/relay.h"
#include "support/json/writer.h"

namespace exec_server {
namespace {

std::string_view decision_name(Decision decision) {
  if (decision == Decision::allowed) return "allowed";
  return decision == Decision::denied ? "denied" : "would_deny";
}

void write_text_or_null(JsonWriter& json, std::string_view key, std::string_view text) {
  text.empty() ? json.key(key).raw("null") : json.key(key).text(text);
}

// Of W3C's VERSION-TRACE-PARENT-FLAGS. Empty for anything else, which could be a credential.
std::string_view trace_id_of(const Headers& headers) {
  const std::string_view value = header_value(headers, "traceparent");
  const bool is_valid =
      value.size() >= 55 && value[2] == '-' && value[35] == '-' && value[52] == '-';
  const std::string_view id = is_valid ? value.substr(3, 32) : "";
  const bool is_hex = id.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  return is_hex && id.find_first_not_of('0') != std::string_view::npos ? id : "";
}

}  // namespace

class AuditStage::AuditedTransfer final : public Relay {
 public:
  AuditedTransfer(AuditStage& stage, const StageInput& input, Sink& sink)
      : Relay(sink),
        stage_(stage),
        request_(input.request),
        call_(input.call),
        report_(input.report) {
    inner_ = stage.next_.start(input, *this);
    if (number_ == 0) return;
    JsonWriter json = begin_line("start");
    end_line(json);
  }

  ~AuditedTransfer() override {
    contain([this] { record(ErrorKind::cancelled); });
  }

  void cancel(const Failure& reason) override {
    Relay::cancel(reason);
    record(reason.kind);
  }

  void on_head(ResponseHead head) override {
    status_ = static_cast<unsigned>(head.status);
    sink_.on_head(std::move(head));
  }

  void on_data(std::string_view bytes) override {
    response_bytes_ += bytes.size();
    sink_.on_data(bytes);
  }

  void on_end(std::optional<Failure> failure) override {
    record(failure ? std::optional(failure->kind) : std::nullopt);
    sink_.on_end(std::move(failure));
  }

 private:
  void record(std::optional<ErrorKind> error) {
    if (std::exchange(is_recorded_, true)) return;
    JsonWriter json = begin_line("end");
    status_ == 0 ? json.key("status").raw("null") : json.key("status").number(status_);
    json.key("request_bytes")
        .number(report_.sent_bytes)
        .key("response_bytes")
        .number(response_bytes_);
    const auto micro = (Clock::now() - started_) / std::chrono::microseconds(1);
    json.key("duration_ms").raw(fmt::format("{}.{:03}", micro / 1000, micro % 1000));
    if (error && is_usual_end(*error)) error.reset();
    write_text_or_null(json, "error_kind", error ? to_string(*error) : "");
    if (report_.is_mcp_audited) write_text_or_null(json, "mcp_outcome", report_.mcp_outcome);
    end_line(json);
  }

  // Clients leave once they have their reply, and many leave a WebSocket without closing it, which
  // its origin may answer with a reset.
  bool is_usual_end(ErrorKind kind) const {
    if (status_ != 101) return kind == ErrorKind::cancelled && report_.has_mcp_replies;
    const BodySource* source = request_.body.source();
    return kind == ErrorKind::cancelled ||
           (kind == ErrorKind::truncated && source != nullptr && source->has_ended());
  }

  JsonWriter begin_line(std::string_view event) {
    stage_.line_.clear();
    JsonWriter json(stage_.line_);
    json.object().key("time").text(stage_.timestamp());
    if (number_ != 0) json.key("event").text(event).key("hop").number(number_);
    json.key("client").text(call_.client).key("session").text(call_.session);
    json.key("method")
        .text(request_.method)
        .key("url")
        .text(request_.url.origin() + request_.url.path_as_sent());
    if (request_.kind != RequestKind::ordinary)
      json.key(request_.kind == RequestKind::tunnel ? "tunnel" : "upgrade").boolean(true);
    json.key("from_redirect").boolean(request_.is_redirect);
    if (const std::string_view id = trace_id_of(request_.headers); !id.empty())
      json.key("trace_id").text(id);
    write_decision(json);
    return json;
  }

  void end_line(JsonWriter& json) {
    json.end();
    stage_.line_.append('\n');
    stage_.log_.append(stage_.line_.view());
  }

  void write_decision(JsonWriter& json) const {
    write_text_or_null(json, "address", report_.address ? report_.address->to_string() : "");
    json.key("decision").text(decision_name(report_.decision));
    write_text_or_null(json, "rule", report_.rule);
    if (report_.answer) {
      json.key("answer").text(report_.answer->ruling);
      write_text_or_null(json, "answered_by", report_.answer->by);
    }
    if (!report_.git_refs.empty()) {
      json.key("git_refs").array();
      for (const std::string& ref : report_.git_refs) {
        json.text(ref);
      }
      json.end();
    }
    if (report_.is_mcp_audited) {
      write_text_or_null(json, "mcp_method", report_.mcp_method);
      write_text_or_null(json, "mcp_tool", report_.mcp_tool);
    }
    json.key("secrets").array();
    // Secrets are chosen before the address is judged, which may then keep them from going out.
    for (const std::string& name : report_.secrets) {
      if (report_.decision != Decision::denied || report_.was_sent) json.text(name);
    }
    json.end();
  }

  AuditStage& stage_;
  const Request& request_;
  const CallContext& call_;
  const HopReport& report_;
  std::uint64_t number_ = stage_.log_.number_hop();
  TimePoint started_ = Clock::now();
  unsigned status_ = 0;
  std::uint64_t response_bytes_ = 0;
  bool is_recorded_ = false;
};

std::unique_ptr<Transfer> AuditStage::start(const StageInput& input, Sink& sink) {
  return std::make_unique<AuditedTransfer>(*this, input, sink);
}

std::string_view AuditStage::timestamp() {
  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  if (now != timestamp_time_) {
    timestamp_time_ = now;
    timestamp_ = format_timestamp(now);
  }
  return timestamp_;
}

}  // namespace exec_server
