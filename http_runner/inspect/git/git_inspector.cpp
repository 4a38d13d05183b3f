#include "http_runner/inspect/git/git_inspector.h"

#include <fmt/core.h>

#include "http_runner/inspect/git/push_reader.h"
#include "http_runner/policy/git_endpoint.h"

namespace exec_server::git {
namespace {

constexpr std::size_t kMostAuditedRefs = 100;

std::string packet(std::string_view data) { return fmt::format("{:04x}{}", data.size() + 4, data); }

void add_to_band(char band, std::string_view data, Buffer& out) {
  constexpr std::size_t kLargestInAnyBand = 995;
  for (std::size_t at = 0; at < data.size(); at += kLargestInAnyBand) {
    out.append(packet(band + std::string(data.substr(at, kLargestInAnyBand))));
  }
}

class PushInspection final : public Inspection {
 public:
  explicit PushInspection(PushReader reader) : reader_(std::move(reader)) {}

  Intent intent() const override {
    return {Topic::git, {reader_.updates().begin(), reader_.updates().end()}, reader_.doubt()};
  }

  // git shows this as it shows what a hook has rejected.
  std::optional<Answer> refuse(const Verdict& verdict, const StageInput& /*input*/) const override {
    if (!reader_.asks_for("report-status") && !reader_.asks_for("report-status-v2"))
      return std::nullopt;
    std::string report = packet("unpack ok\n");
    for (const RefUpdate& update : reader_.updates()) {
      const bool is_the_cause = reader_.updates().size() == 1 ||
                                verdict.cause.find('`' + update.ref + '`') != std::string::npos;
      report += packet(fmt::format("ng {} {}\n", update.ref,
                                   is_the_cause ? verdict.cause : "the whole push is denied"));
    }
    report += "0000";
    Answer answer{.content_type = "application/x-git-receive-pack-result", .follows_upload = true};
    if (reader_.asks_for("side-band-64k") || reader_.asks_for("side-band")) {
      add_to_band(2, "exec-server: " + verdict.reason + '\n', answer.body);
      add_to_band(1, report, answer.body);
      report = "0000";
    }
    answer.body.append(report);
    return answer;
  }

 private:
  PushReader reader_;
};

class GitInspector final : public Inspector {
 public:
  explicit GitInspector(bool audits_all) : audits_all_(audits_all) {}

  Topic topic() const override { return Topic::git; }

  bool takes(const Request& request, bool is_judged, HopReport& /*report*/) const override {
    if (is_judged) return policy::may_be_push(policy::Subject(request));
    return audits_all_ && request.url.path.ends_with(policy::kPushEndpoint);
  }

  Appetite appetite(const Request& request) const override {
    // A piece may reach well into the pack.
    return {2 * kMaxCommandsSize, [reader = std::make_shared<PushReader>(request.headers)](
                                      std::string_view piece) { return reader->read(piece); }};
  }

  std::unique_ptr<Inspection> inspect(const StageInput& input, bool /*is_judged*/) override {
    const Body& body = input.request.body;
    PushReader reader(input.request.headers);
    reader.read(body.source() != nullptr ? body.source()->available() : body.bytes());
    reader.finish();
    std::vector<std::string>& refs = input.report.git_refs;
    refs.clear();
    for (const RefUpdate& update : reader.updates()) {
      if (refs.size() < kMostAuditedRefs)
        refs.push_back((update.is_delete ? ":" : "") + update.ref);
    }
    if (reader.updates().size() > kMostAuditedRefs) refs.emplace_back("...");
    return std::make_unique<PushInspection>(std::move(reader));
  }

 private:
  bool audits_all_;
};

}  // namespace

std::unique_ptr<Inspector> make_inspector(bool audits_all) {
  return std::make_unique<GitInspector>(audits_all);
}

}  // namespace exec_server::git
