#include "http_runner/policy/policy_stage.h"

#include "http_runner/credentials/evidence.h"
#include "http_runner/policy/case.h"
#include "http_runner/policy/refusals.h"
#include "http_runner/relay.h"
#include "support/log.h"

namespace exec_server {
namespace {

bool needs_query(const SecretUse& use) { return use.secret->is_only_for_queries; }

std::string_view explain(Ruling ruling) {
  if (ruling == Ruling::unwatched) return "Nobody is there to be asked. ";
  if (ruling == Ruling::timeout) return "A person was asked, and did not answer in time. ";
  if (ruling == Ruling::too_many) return "Too many questions are waiting for an answer. ";
  return "A person was asked, and said no. ";
}

}  // namespace

// Carries out the verdicts of a hop's case.
class PolicyStage::Hop final : public Relay, Judge {
 public:
  Hop(PolicyStage& stage, const StageInput& input, Sink& sink)
      : Relay(sink),
        stage_(stage),
        route_{stage.policy_, this, stage.policy_->proxy_for(input.request.url)},
        call_(input.call),
        report_(input.report),
        case_(stage.policy_, subject_of(input)),
        position_(stage.hops_.insert(stage.hops_.end(), this)) {}

  ~Hop() override {
    inner_.reset();
    stage_.hops_.erase(position_);
    contain([this] { abandon(ErrorKind::cancelled); });
  }

  void begin() {
    policy::SecretChoice secrets = route_.policy->choose_secrets(case_.subject());
    if (secrets.refused != nullptr && !request().is_redirect) {
      Failure denial = noted(case_.refuse_secret(*secrets.refused)).denial().value();
      denial.is_invalid_params = true;
      return deny(denial);
    }
    route_.secrets = std::move(secrets.uses);
    resolve(case_.judge_request(), [this](const Verdict& verdict) { obey(verdict); });
  }

  void judge_again() {
    if (has_ended_ || is_cancelled_) return;
    if (is_waiting()) {
      call_.run([this] { reconsider(); });
    } else if (case_.decision() != Decision::denied) {
      if (const auto denial = noted(case_.judge_again(own_policy())).denial()) deny(*denial);
    }
  }

  void cancel(const Failure& reason) override {
    Relay::cancel(reason);
    abandon(reason.kind);
  }

  void on_head(ResponseHead head) override {
    // A denied hop has a head, with status 200, if an inspector refused it. Only we may say so.
    // With another status, the header is that of a bridge which is the origin.
    if (head.status == 200) remove_header(head.headers, kErrorKindHeader);
    const bool is_denied = case_.decision() == Decision::denied;
    if (is_denied) head.headers.push_back({kErrorKindHeader, "denied"});
    show(is_denied ? 0 : head.status, is_denied ? "denied" : "");
    sink_.on_head(std::move(head));
  }

  void on_end(std::optional<Failure> failure) override {
    if (failure && failure->kind == ErrorKind::denied && case_.decision() != Decision::denied) {
      case_.on_denied_below(!route_.secrets.empty());
      noted({});
      if (can_start_again()) return ask_about_address(*failure);
      offer_remedy();
    }
    has_ended_ = true;
    if (failure) show(0, to_string(failure->kind));
    sink_.on_end(std::move(failure));
  }

 private:
  using Proceed = std::function<void(const Verdict&)>;

  // Of a hop that a person has been asked about.
  struct Inquiry {
    Operator::Ticket ticket = 0;  // 0 unless it waits
    Verdict verdict;
    Grant grant;
    Proceed proceed;
    std::vector<Grant> granted;  // to this hop
    Hop* hop = nullptr;
  };

  const Request& request() const { return case_.subject().request; }

  policy::Subject subject_of(const StageInput& input) const {
    policy::Subject subject(input.request, input.call.client);
    if (stage_.shared_.endpoints != nullptr && !input.request.body.is_empty())
      subject.endpoint_of = stage_.shared_.endpoints->find(input.request.url, subject.client);
    return subject;
  }

  void deny(const Failure& denial) {
    show(0, "denied");
    fail(stage_.loop_, call_, denial);
  }

  void obey(const Verdict& verdict) {
    if (const auto denial = verdict.denial()) return deny(*denial);
    start_inner(stage_.next_, {request(), call_, route_, report_});
  }

  Verdict judge_address(const IpAddress& address, AddressUse use) override {
    return noted(case_.judge_address(address, use));
  }
  bool cares_about(Topic topic) const override {
    return case_.cares_about(topic) ||
           (topic == Topic::graphql && std::ranges::any_of(route_.secrets, needs_query));
  }
  void judge_intent(Intent intent, Proceed on_verdict) override {
    if (intent.topic == Topic::graphql &&
        (intent.doubt || !std::ranges::all_of(intent.acts, is_query)))
      std::erase_if(route_.secrets, needs_query);
    resolve(case_.judge_intent(std::move(intent)), std::move(on_verdict));
  }
  bool is_enforcing() const override { return case_.is_enforcing(); }
  bool lists_tool(std::string_view tool) const override { return case_.lists_tool(tool); }
  ArgumentNeeds argument_needs(std::string_view tool) const override {
    return case_.argument_needs(tool);
  }
  std::shared_ptr<void> cover_endpoint(const Url& url, SendEvent send) override {
    policy::SseEndpoints* endpoints = stage_.shared_.endpoints;
    if (endpoints == nullptr) return nullptr;
    return endpoints->add(request().url, url, call_.client, std::move(send));
  }
  SendEvent stream_for_replies() const override {
    return case_.subject().endpoint_of ? case_.subject().endpoint_of->send : nullptr;
  }

  Verdict noted(Verdict verdict) {
    report_.decision = case_.decision();
    report_.rule = case_.rule();
    if (verdict.decision == Decision::would_deny && stage_.log_ != nullptr)
      stage_.log_->warn("{}", policy::describe_unenforced(verdict.reason));
    return verdict;
  }

  // Calls `proceed` at once, or when a person has answered.
  void resolve(Verdict verdict, Proceed proceed) {
    verdict = noted(std::move(verdict));
    if (verdict.decision != Decision::denied) return proceed(verdict);
    if (!is_question()) {
      offer_remedy();
      return proceed(verdict);
    }
    if (!inquiry_) inquiry_ = std::make_shared<Inquiry>(Inquiry{.hop = this});
    inquiry_->verdict = std::move(verdict);
    inquiry_->grant = case_.remedy()->grant;
    inquiry_->proceed = std::move(proceed);
    const auto tell = [weak = std::weak_ptr(inquiry_), round = inquiry_->granted.size(),
                       grant = inquiry_->grant](Ruling ruling, const std::string& by) {
      const auto inquiry = weak.lock();
      if (!inquiry || inquiry->ticket == 0 || inquiry->granted.size() != round ||
          inquiry->grant != grant)
        return;
      inquiry->hop->call_.run([&] { inquiry->hop->take_ruling(ruling, by); });
    };
    inquiry_->ticket = stage_.shared_.person->ask(
        view(case_.remedy()->acts), inquiry_->grant,
        [post = stage_.loop_.poster(), tell](Ruling ruling, const std::string& by) {
          post([tell, ruling, by] { tell(ruling, by); });
        });
    call_.set_waiting(true);
  }

  bool is_question() const {
    const policy::Remedy* remedy = case_.remedy();
    return stage_.shared_.person != nullptr && remedy != nullptr && remedy->is_question &&
           (!inquiry_ || std::ranges::count(inquiry_->granted, remedy->grant) == 0);
  }
  bool is_waiting() const { return inquiry_ && inquiry_->ticket != 0; }

  Proceed stop_waiting() {
    stage_.shared_.person->withdraw(std::exchange(inquiry_->ticket, 0));
    call_.set_waiting(false);
    return std::exchange(inquiry_->proceed, nullptr);
  }

  void take_ruling(Ruling ruling, const std::string& by) {
    report_.answer = HopReport::Answer{to_string(ruling), by};
    const Proceed proceed = stop_waiting();
    if (ruling == Ruling::once || ruling == Ruling::run) {
      inquiry_->granted.push_back(inquiry_->grant);
      return resolve(case_.reopen(own_policy()), proceed);
    }
    Verdict verdict = std::move(inquiry_->verdict);
    verdict.reason.insert(std::min(verdict.cause.size() + 2, verdict.reason.size()),
                          explain(ruling));
    offer_remedy();
    proceed(verdict);
  }

  // The policy has changed, as by the answer to another question.
  void reconsider() {
    const Verdict verdict = case_.reopen(own_policy());
    if (is_question() && case_.remedy()->grant == inquiry_->grant) return;
    resolve(verdict, stop_waiting());
  }

  // An address comes to light where nothing can wait, so the hop starts again after the answer.
  bool can_start_again() const {
    return is_question() && stage_.shared_.can_restart && !report_.was_sent &&
           request().body.can_be_read_again();
  }
  void ask_about_address(const Failure& denial) {
    const Verdict verdict{Decision::denied, denial.message,
                          denial.message.substr(0, denial.message.find(". ")), denial.allow_flag};
    inner_.reset();
    report_.secrets.clear();
    resolve(verdict, [this](const Verdict& last) { obey(last); });
  }

  std::shared_ptr<const policy::Policy> own_policy() const {
    return inquiry_ && !inquiry_->granted.empty() ? stage_.policy_->with(inquiry_->granted)
                                                  : stage_.policy_;
  }

  void abandon(ErrorKind kind) {
    if (is_waiting()) stage_.shared_.person->withdraw(std::exchange(inquiry_->ticket, 0));
    if (!has_ended_) show(0, case_.decision() == Decision::denied ? "denied" : to_string(kind));
  }

  HopView view(const std::vector<Act>& acts) const {
    const Url& url = request().url;
    constexpr std::size_t kLongestUrl = 4096;
    return {std::string(call_.client),
            request().method.substr(0, 40),
            without_credentials(printable(url.origin() + url.target(), kLongestUrl), "[hidden]"),
            printable(url.authority(), 300),
            request().kind,
            acts,
            request().kind == RequestKind::ordinary && !request().body.is_empty() &&
                (acts.empty() || topic_of(acts.front()) == Topic::git)};
  }

  void offer_remedy() const {
    const policy::Remedy* remedy = case_.remedy();
    if (stage_.shared_.person != nullptr && remedy != nullptr)
      stage_.shared_.person->note_denial(view(remedy->acts), remedy->grant);
  }

  void show(int status, std::string_view error) {
    Operator* person = stage_.shared_.person;
    if (!std::exchange(is_shown_, true) && person != nullptr && person->is_watching())
      person->note_outcome(view(case_.acts()), status, error);
  }

  PolicyStage& stage_;
  Route route_;  // it keeps the policy that the hop began under
  const CallContext& call_;
  HopReport& report_;
  policy::Case case_;
  std::shared_ptr<Inquiry> inquiry_;
  bool has_ended_ = false;
  bool is_shown_ = false;
  std::list<Hop*>::iterator position_;
};

void PolicyStage::set_policy(std::shared_ptr<const policy::Policy> policy) {
  policy_ = std::move(policy);
  for (Hop* hop : hops_) {
    hop->judge_again();
  }
}

std::unique_ptr<Transfer> PolicyStage::start(const StageInput& input, Sink& sink) {
  auto hop = std::make_unique<Hop>(*this, input, sink);
  hop->begin();
  return hop;
}

}  // namespace exec_server
