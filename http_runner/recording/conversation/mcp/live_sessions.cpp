#include "http_runner/recording/conversation/mcp/live_sessions.h"

#include "http_runner/recording/conversation/mcp/rpc_messages.h"
#include "http_runner/recording/topics.h"
#include "http_runner/relay.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

void set_session(Headers& headers, const std::string& id) {
  remove_header(headers, kSessionHeader);
  if (!id.empty()) headers.push_back({std::string(kSessionHeader), id});
}

// A step of the handshake, with the URL and the credentials of the request that needs it.
Request handshake_request(const Request& cause, std::string_view body, const std::string& session) {
  Request request = cause;
  std::erase_if(request.headers, [&](const Header& header) {
    return header.name == "accept" || header.name == "last-event-id" ||
           header.name.starts_with("content-") ||
           (header.name.starts_with("mcp-") &&
            (session.empty() || header.name != "mcp-protocol-version"));
  });
  request.headers.push_back({"accept", "application/json, text/event-stream"});
  request.headers.push_back({"content-type", "application/json"});
  set_session(request.headers, session);
  request.method = "POST";
  request.body = body;
  request.kind = RequestKind::ordinary;
  return request;
}

}  // namespace

// One request of a recorded session. Until it has been sent, what it hears is the handshake.
class LiveSessions::Visit final : public Relay {
 public:
  Visit(LiveSessions& stage, const std::string& recorded_id, StandIn& session,
        const StageInput& input, Sink& sink)
      : Relay(sink),
        stage_(stage),
        recorded_id_(recorded_id),
        session_(session),
        input_(input),
        proceed_(stage.loop_, input.call.guarded([this] { proceed(); })) {
    session_.waiting.push_back(this);
    proceed_.schedule();
  }

  ~Visit() override {
    handshake_.reset();
    inner_.reset();
    leave_queue();
  }

  void cancel(const Failure& reason) override {
    Relay::cancel(reason);
    if (handshake_) handshake_->cancel(reason);
    proceed_.cancel();
    leave_queue();
  }

  void on_head(ResponseHead head) override {
    if (!inner_) {
      status_ = head.status;
      if (new_id_.empty()) new_id_ = header_value(head.headers, kSessionHeader);
      return;
    }
    // Servers give either status to a session that they do not know.
    if (head.status == 404 || (head.status == 400 && !session_.handshake)) {
      inner_->cancel({ErrorKind::cancelled, "the session is gone"});
      if (session_.handshake) session_.live_id.reset();
      problem_ = fmt::format("the server does not know it (status {})", head.status);
      return proceed_.schedule();
    }
    if (find_header(head.headers, kSessionHeader) != nullptr)
      set_session(head.headers, recorded_id_);
    sink_.on_head(std::move(head));
  }

  void on_data(std::string_view bytes) override {
    if (inner_) sink_.on_data(bytes);
  }

  void on_end(std::optional<Failure> failure) override {
    if (inner_) return sink_.on_end(std::move(failure));
    if (failure || status_ / 100 != 2) {
      problem_ =
          "a live one could not be opened in its place: " +
          (failure ? failure->message : fmt::format("the server answered with status {}", status_));
    } else if (++steps_done_ == 2) {
      session_.live_id = new_id_;
    }
    proceed_.schedule();
  }

 private:
  void proceed() {
    handshake_.reset();
    if (!problem_.empty()) return refuse();
    if (session_.live_id) {
      request_ = input_.request;
      set_session(request_.headers, *session_.live_id);
      leave_queue();
      return start_inner(stage_.next_, input_.with(request_));
    }
    if (session_.waiting.front() != this) return;
    constexpr std::string_view kInitialized =
        R"({"jsonrpc":"2.0","method":"notifications/initialized"})";
    request_ = handshake_request(input_.request,
                                 steps_done_ == 0 ? *session_.handshake : kInitialized, new_id_);
    handshake_report_ = {};
    handshake_ =
        stage_.next_.start({request_, input_.call, input_.route, handshake_report_}, *this);
  }

  void refuse() {
    const std::string message = fmt::format(
        "no recorded answer for {} {}, and it cannot be fetched: its MCP session is a recorded "
        "one, and {}; "
        "record the whole session again",
        printable(input_.request.method), printable(input_.request.url.origin()), problem_);
    stage_.log_.error_about(kMissTopic, std::string(kMissPrefix) + message);
    leave_queue();
    sink_.on_end(Failure{ErrorKind::replay_miss, message});
  }

  void leave_queue() {
    if (!std::exchange(is_waiting_, false)) return;
    const bool was_first = session_.waiting.front() == this;
    session_.waiting.erase(std::ranges::find(session_.waiting, this));
    if (was_first && !session_.waiting.empty()) session_.waiting.front()->proceed_.schedule();
  }

  LiveSessions& stage_;
  const std::string& recorded_id_;
  StandIn& session_;
  const StageInput input_;
  Request request_;
  bool is_waiting_ = true;
  std::string problem_;

  HopReport handshake_report_;
  std::unique_ptr<Transfer> handshake_;
  int steps_done_ = 0;
  int status_ = 0;
  std::string new_id_;
  Deferred proceed_;
};

void LiveSessions::add_recorded(const std::vector<Answer>& answers) {
  for (const Answer& answer : answers) {
    const std::string& host = answer.entry->request.url.host;
    if (const std::string opened(answer.opened_session()); !opened.empty()) {
      sessions_[{host, opened}] = {.handshake = std::string(answer.entry->request.body.bytes())};
    } else if (const std::string id(answer.session()); !id.empty()) {
      // With no handshake to repeat, all that can be tried is the id itself.
      sessions_.try_emplace({host, id}, StandIn{.live_id = id});
    }
  }
}

std::unique_ptr<Transfer> LiveSessions::start(const StageInput& input, Sink& sink) {
  const std::string id(header_value(input.request.headers, kSessionHeader));
  const auto found = sessions_.find({input.request.url.host, id});
  if (found == sessions_.end()) return next_.start(input, sink);
  return std::make_unique<Visit>(*this, found->first.second, found->second, input, sink);
}

}  // namespace exec_server::recording
