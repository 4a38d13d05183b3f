// Each line of the input is a message to one session. A made-up origin answers every request.

#include <cstdlib>
#include <map>

#include "exec_server/session/session.h"
#include "http_runner/redirect/redirect_stage.h"
#include "support/text.h"

namespace exec_server {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

// Echoes the request's headers and body, with a status that the path's length chooses.
class EchoStage final : public Stage {
 public:
  explicit EchoStage(EventLoop& loop) : loop_(loop) {}

  std::unique_ptr<Transfer> start(const StageInput& input, Sink& sink) override {
    const Request& request = input.request;
    require(is_http_token(request.method) && request.url.username.empty());
    for (const Header& header : request.headers) {
      require(is_http_token(header.name) && is_header_value(header.value));
    }
    if (request.body.source() != nullptr) return std::make_unique<Duplex>(loop_, request, sink);
    return std::make_unique<Echo>(loop_, request, sink);
  }

 private:
  struct Echo final : Transfer {
    Echo(EventLoop& loop, const Request& request, Sink& sink)
        : answer(loop, [this, &request, &sink] {
            const std::size_t choice = request.url.path.size() % 4;
            sink.on_head({choice == 2 ? 307 : 200, request.headers});
            if (!is_cancelled && !request.body.is_empty()) sink.on_data(request.body.bytes());
            if (is_cancelled || choice == 3) return;  // stays open
            sink.on_end(choice == 0 ? std::optional(Failure{ErrorKind::truncated, "cut"})
                                    : std::nullopt);
          }) {
      answer.schedule();
    }
    void pause() override {}
    void resume() override {}
    void cancel(const Failure& /*reason*/) override {
      is_cancelled = true;
      answer.cancel();
    }

    bool is_cancelled = false;
    Deferred answer;
  };

  // Sends an upload, or the raw bytes of an upgrade or a tunnel, back a few at a time.
  struct Duplex final : Transfer, BodySource::Reader {
    Duplex(EventLoop& loop, const Request& sent, Sink& receiver)
        : request(sent),
          source(*sent.body.source()),
          sink(receiver),
          step(loop, [this] { echo(); }) {
      source.set_reader(this);
      step.schedule();
    }
    ~Duplex() override { source.set_reader(nullptr); }

    void on_body_ready() override { step.schedule(); }
    void pause() override { is_paused = true; }
    void resume() override {
      is_paused = false;
      step.schedule();
    }
    void cancel(const Failure& /*reason*/) override { is_over = true; }

    void echo() {
      if (!is_over && !std::exchange(has_answered, true))
        sink.on_head({request.kind == RequestKind::upgrade ? 101 : 200, {}});
      while (!is_over && !is_paused && !source.available().empty()) {
        const std::string piece(source.available().substr(0, 3));
        source.consume(piece.size());
        // An origin takes a body for whole as soon as it has the stated length.
        const auto length = request.body.length();
        require(!length || source.consumed() < *length + (source.has_ended() ? 1 : 0));
        sink.on_data(piece);
      }
      if (is_over || !source.has_ended() || !source.available().empty()) return;
      require(request.body.length().value_or(source.consumed()) == source.consumed());
      if (request.kind != RequestKind::ordinary) sink.on_eof();
      if (!std::exchange(is_over, true)) sink.on_end(std::nullopt);
    }

    const Request& request;
    BodySource& source;
    Sink& sink;
    Deferred step;
    bool has_answered = false;
    bool is_paused = false;
    bool is_over = false;
  };

  EventLoop& loop_;
};

// Every message is one line of JSON, and each stream's deltas count up to one terminal frame.
struct CheckingOutlet final : Outlet {
  void write(Buffer message) override {
    require(message.view().find('\n') == std::string_view::npos);
    const auto parsed = reader.parse(message);
    require(static_cast<bool>(parsed));
    const JsonValue* params = (*parsed)->find("params");
    if (params == nullptr) return require((*parsed)->find("id") != nullptr);
    if (const JsonValue* credit = params->find("bytes")) return require(credit->as_unsigned() > 0U);
    const std::string stream(params->find("requestId")->text);
    require(params->find("seq")->as_unsigned() == ++last_seq[stream]);
    if (params->find("done")->is_true()) last_seq.erase(stream);
  }
  std::size_t unsent() const override { return 0; }

  JsonReader reader;
  std::map<std::string, std::uint64_t> last_seq;
};

void converse(std::string_view input) {
  static Log log(LogLevel::off);
  static EventLoop loop;
  EchoStage origin(loop);
  RedirectStage redirects(loop, log, origin);
  const Limits limits{.max_response_size = 256,
                      .max_memory = 64 * kKiB,
                      .max_requests = 8,
                      .concurrent_requests = input.size() % 3};
  Accounts accounts(limits, 100);
  SessionRegistry registry(true);
  Metrics metrics;
  Services services{.loop = loop,
                    .log = log,
                    .limits = limits,
                    .runner = redirects,
                    .accounts = accounts,
                    .registry = registry,
                    .metrics = metrics,
                    .on_activity = [] {}};
  const auto account = *services.accounts.open({});
  CheckingOutlet outlet;
  Outbox outbox(loop, outlet, account->memory());
  Session session(services, *account,
                  input.starts_with(' ') ? Session::Mode::one_shot : Session::Mode::negotiated,
                  [] {});
  Deferred stop(loop, [] { loop.stop(); });
  for (const std::string_view line : split_list(input, '\n')) {
    Buffer message(line);
    session.receive(message, outbox);
    if (line.size() % 2 == 0) continue;  // so that some messages share a turn
    stop.schedule();
    loop.run();
  }
  session.abort_all(shutting_down());
  require(session.is_idle() && outlet.last_seq.empty() && account->memory().used() == 0 &&
          account->descriptors().used() == 0 && services.metrics.paused_transfers == 0);
}

}  // namespace
}  // namespace exec_server

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  exec_server::converse({reinterpret_cast<const char*>(data), size});
  return 0;
}
