#include "door/cassette_control.h"

#include <openssl/crypto.h>

#include "net/http_connection.h"
#include "support/json/writer.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

constexpr std::size_t kMaxCallers = 1000;
constexpr std::size_t kMaxOrderSize = 1 * kMiB;

}  // namespace

class CassetteControl::Caller final : HttpConnection::Handler {
 public:
  Caller(CassetteControl& control, UniqueFd socket)
      : control_(control),
        http_(control.loop_, std::make_unique<Wire>(control.loop_, std::move(socket)), *this),
        eject_(control.loop_, [this] { eject_when_settled(); }) {}
  ~Caller() { control_.session_.cancel(call_); }

 private:
  void on_head(const IncomingRequest& /*request*/) override {}
  void on_body(std::size_t size_so_far) override {
    if (size_so_far > kMaxOrderSize)
      refuse(413, "the body is larger than " + format_size(kMaxOrderSize));
  }
  void on_malformed(const MalformedRequest& refusal) override {
    refuse(refusal.status, refusal.message);
  }
  void on_sent() override {}
  void on_closed() override {
    control_.callers_.remove_if([this](const Caller& caller) { return &caller == this; });
  }

  void on_request(IncomingRequest& request) override {
    const std::string& password = control_.password_;
    const std::string_view path = request.path();
    const bool is_admitted = path.size() > password.size() &&
                             CRYPTO_memcmp(path.data() + 1, password.data(), password.size()) == 0;
    const std::string route = is_admitted ? fmt::format("{} {}", request.method,
                                                        request.target.substr(1 + password.size()))
                                          : "";
    if (route == "PUT /cassette") return insert(request.body);
    if (route == "GET /cassette") return ask("cassette/describe", "{}");
    if (route == "GET /cassette/requests") return respond(200, control_.door_.requests().to_json());
    saves_ = route != "DELETE /cassette?save=false";
    if (saves_ && route != "DELETE /cassette" && route != "DELETE /cassette?save=true") {
      return refuse(404,
                    "$EXEC_SERVER_CONTROL has PUT /cassette, GET /cassette, GET /cassette/requests "
                    "and DELETE /cassette, which takes ?save=false");
    }
    asked_to_eject_ = Clock::now();
    eject_when_settled();
  }

  void insert(Buffer& body) {
    const auto order = control_.reader_.parse(body);
    if (!order || !(*order)->is(JsonType::object)) {
      return refuse(400, fmt::format(R"(the body must be JSON such as {{"name": "login"}}{})",
                                     order ? "" : ": " + order.error().message));
    }
    ask("cassette/insert", body.view(), [&door = control_.door_](const JsonValue& cassette) {
      const JsonValue& mode = cassette["mode"];
      door.lingering().set_recording(mode.is_text("record") || mode.is_text("extend"));
      door.requests().clear();
    });
  }

  void eject_when_settled() {
    LingeringCalls& lingering = control_.door_.lingering();
    if (saves_ && lingering.is_worth_waiting(asked_to_eject_))
      return eject_.start(std::chrono::milliseconds(1));
    lingering.set_recording(false);
    ask("cassette/eject", fmt::format(R"({{"save":{}}})", saves_));
  }

  void ask(std::string_view method, std::string_view params,
           std::function<void(const JsonValue&)> on_success = nullptr) {
    call_ = control_.session_.ask(
        method, params, [this, on_success = std::move(on_success)](const JsonValue* result) {
          if (result == nullptr) return refuse(502, "the server did not answer");
          const auto status = static_cast<int>((*result)["status"].as_unsigned().value_or(200));
          if (status == 200 && on_success) on_success(*result);
          respond(status, Buffer(result->source));
        });
  }

  void refuse(int status, std::string_view message) {
    respond(status,
            Buffer(fmt::format(R"({{"status":{},"error":{}}})", status, json_string(message))));
  }

  void respond(int status, Buffer json) {
    json.append('\n');
    http_.respond(status, {{"content-type", "application/json"}}, std::move(json));
  }

  CassetteControl& control_;
  HttpConnection http_;
  CallId call_ = 0;
  bool saves_ = true;
  TimePoint asked_to_eject_;
  Timer eject_;
};

CassetteControl::CassetteControl(EventLoop& loop, ClientSession& session, Door& door,
                                 UniqueFd listening, std::string password)
    : loop_(loop),
      session_(session),
      door_(door),
      password_(std::move(password)),
      url_(fmt::format("http://{}/{}", local_endpoint(listening.get()).to_string(), password_)),
      listener_(loop, std::move(listening), [this](UniqueFd socket, bool is_last_resort) {
        if (!is_last_resort && callers_.size() < kMaxCallers)
          callers_.emplace_back(*this, std::move(socket));
      }) {}

CassetteControl::~CassetteControl() = default;

}  // namespace exec_server::client
