#include "http_runner/audit/audit_stage.h"

#include "http_runner/relay.h"
#include "support/json/writer.h"

namespace exec_server {
namespace {

std::string_view decision_name(Decision decision) {
  if (decision == Decision::allowed) return "allowed";
  return decision == Decision::denied ? "denied" : "would_deny";
}

// `key` comes with its punctuation. Empty text is written as null.
void append_text_field(Buffer& line, std::string_view key, std::string_view text) {
  line.append(key);
  if (text.empty()) return line.append("null");
  append_json_string(line, text);
}

void append_milliseconds(Buffer& line, Duration duration) {
  const auto microseconds = static_cast<std::uint64_t>(
      std::chrono::duration_cast<std::chrono::microseconds>(duration).count());
  append_json_number(line, microseconds / 1000);
  line.append('.');
  for (const unsigned place : {100U, 10U, 1U}) {
    line.append(static_cast<char>('0' + microseconds / place % 10));
  }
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
  }

  ~AuditedTransfer() override { record(to_string(ErrorKind::cancelled)); }

  void cancel(const Failure& reason) override {
    Relay::cancel(reason);
    record(to_string(reason.kind));
  }

  void on_head(ResponseHead head) override {
    status_ = head.status;
    sink_.on_head(std::move(head));
  }

  void on_data(std::string_view bytes) override {
    response_bytes_ += bytes.size();
    sink_.on_data(bytes);
  }

  void on_end(std::optional<Failure> failure) override {
    record(failure ? to_string(failure->kind) : "");
    sink_.on_end(std::move(failure));
  }

 private:
  void record(std::string_view error_kind) {
    if (std::exchange(is_recorded_, true)) return;
    Buffer& line = stage_.line_;
    line.clear();
    append_text_field(line, R"({"time":)", stage_.timestamp());
    append_request(line);
    append_decision(line);
    append_outcome(line);
    append_text_field(line, R"(,"error_kind":)", error_kind);
    line.append("}\n");
    stage_.log_.append(line.view());
  }

  void append_request(Buffer& line) const {
    append_text_field(line, R"(,"client":)", call_.client);
    append_text_field(line, R"(,"session":)", call_.session);
    append_text_field(line, R"(,"method":)", request_.method);
    append_text_field(line, R"(,"url":)", request_.url.without_query());
    line.append(request_.is_redirect ? R"(,"from_redirect":true)" : R"(,"from_redirect":false)");
  }

  void append_decision(Buffer& line) const {
    append_text_field(line, R"(,"address":)", report_.address ? report_.address->to_string() : "");
    append_text_field(line, R"(,"decision":)", decision_name(report_.decision));
    append_text_field(line, R"(,"rule":)", report_.rule);
    line.append(R"(,"secrets":[)");
    // Secrets are chosen before the address is judged, but a denied hop never sent them.
    for (std::size_t i = 0; i < report_.secrets.size() && report_.decision != Decision::denied;
         ++i) {
      append_text_field(line, i == 0 ? "" : ",", report_.secrets[i]);
    }
    line.append(']');
  }

  void append_outcome(Buffer& line) const {
    line.append(R"(,"status":)");
    if (status_ == 0) {
      line.append("null");
    } else {
      append_json_number(line, static_cast<std::uint64_t>(status_));
    }

    line.append(R"(,"request_bytes":)");
    append_json_number(line, report_.sent_bytes);
    line.append(R"(,"response_bytes":)");
    append_json_number(line, response_bytes_);
    line.append(R"(,"duration_ms":)");
    append_milliseconds(line, Clock::now() - started_);
  }

  AuditStage& stage_;
  const Request& request_;
  const CallContext& call_;
  const HopReport& report_;
  TimePoint started_ = Clock::now();
  int status_ = 0;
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
