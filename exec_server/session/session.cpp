#include "exec_server/session/session.h"

#include <fmt/core.h>

#include <array>

#include "exec_server/session/buffered_call.h"
#include "exec_server/session/streamed_call.h"
#include "http_runner/recording/cassette/deck.h"
#include "protocol/fields.h"
#include "support/text.h"

namespace exec_server {
namespace {

constexpr std::string_view kCancelStream = "http/request/cancel";
constexpr std::string_view kCancelCall = "$/cancel_request";
constexpr std::string_view kCredit = "http/request/credit";
constexpr std::string_view kUploadDelta = "http/request/uploadDelta";

bool needs_handshake(Session::Mode mode) {
  return mode == Session::Mode::negotiated || mode == Session::Mode::standard;
}

RpcError invalid_params(const Message& message, const Error& error) {
  return {rpc_code::kInvalidParams, fmt::format("{} params: {}", message.method, error.message)};
}

Failure cancelled_by_client() { return {ErrorKind::cancelled, "cancelled by the client"}; }

std::string cancel_result(bool is_cancelled) {
  return fmt::format(R"({{"cancelled":{}}})", is_cancelled);
}

// Only these mean anything as notifications.
bool is_flow_control(const Message& message) {
  return message.method == kCancelStream || message.method == kCancelCall ||
         message.method == kCredit || message.method == kUploadDelta;
}

}  // namespace

bool is_initialize(const Message& message) {
  return message.type == Message::Type::request && message.method == "initialize";
}

Session::Session(Services& services, Account& account, Mode mode, std::function<void()> on_idle)
    : services_(services),
      account_(account),
      mode_(mode),
      dialect_(mode == Mode::negotiated ? Dialect::reference : Dialect::standard),
      state_(needs_handshake(mode) ? State::fresh : State::ready),
      id_(needs_handshake(mode) ? "" : random_uuid()),
      calls_(services.limits.concurrent_requests, std::move(on_idle)) {
  services_.sessions.insert(this);
}

Session::~Session() {
  services_.sessions.erase(this);
  services_.on_activity();
  if (needs_handshake(mode_) && has_started()) services_.registry.detach(id_, Clock::now());
}

void Session::receive(Buffer& text, Outbox& outbox) {
  services_.on_activity();
  const auto value = services_.json.parse(text);
  if (!value) return outbox.send(unparsable_message(dialect_, value.error()));
  receive(**value, outbox);
}

void Session::receive(const JsonValue& value, Outbox& outbox) {
  const bool is_negotiating = mode_ == Mode::negotiated && !has_started();
  if (is_negotiating && asks_for_standard(value)) dialect_ = Dialect::standard;
  const auto message = read_message(value, dialect_);
  if (message && message->type == Message::Type::response && !needs_handshake(mode_)) {
    outbox.send(invalid_message(dialect_, &value, {"`method` is missing"}));
  } else if (message) {
    handle(*message, outbox);
  } else {
    outbox.send(invalid_message(dialect_, &value, message.error()));
  }
  // Only an `initialize` that succeeds decides.
  if (is_negotiating && !has_started()) dialect_ = Dialect::reference;
}

void Session::handle(const Message& message, Outbox& outbox) {
  if (message.type != Message::Type::request) {
    if (message.method == "initialized" && has_started()) state_ = State::ready;
    if (!is_flow_control(message)) return;
    if (const Answer result = answer(message); !result) {
      services_.log.debug("ignored a notification: {}", result.error().message);
    }
  } else if (message.method == "http/request") {
    std::optional<RpcError> error;
    if (const auto exception = contain([&] { error = start_call(message, outbox); })) {
      error = RpcError::from(could_not_go_on(*exception), false);
    }
    if (error) {
      note_refusal(*error);
      outbox.send(error_message(dialect_, message.id, *error));
    }
  } else if (const Answer result = answer(message)) {
    outbox.send(result_message(dialect_, message.id, *result));
  } else {
    outbox.send(error_message(dialect_, message.id, result.error()));
  }
}

Session::Answer Session::answer(const Message& message) {
  if (message.method == kUploadDelta) return add_upload(message);
  if (message.method == kCredit) return add_credit(message);
  if (message.method == kCancelStream) return cancel_stream(message);
  if (message.method == kCancelCall) return cancel_call(message);
  if (message.method == "initialize") return initialize(message);
  if (message.method == "http/route") return describe_route(message);
  if (message.method == "http/ports") {
    if (auto error = require_ready("http")) return std::move(*error);
    return ports_result(services_, account_.identity().name);
  }
  if (message.method == "environment/info") {
    if (auto error = require_ready("environment info")) return std::move(*error);
    return environment_info(services_);
  }
  if (message.method == "environment/status") {
    if (auto error = require_ready("environment status")) return std::move(*error);
    return std::string(R"({"status":"ready"})");
  }
  if (recording::Deck* deck = services_.deck; deck != nullptr && message.params != nullptr) {
    if (message.method == "cassette/insert") return deck->insert(*message.params);
    if (message.method == "cassette/describe") return deck->describe();
    if (message.method == "cassette/eject") return deck->eject((*message.params)["save"].is_true());
  }
  return missing_method(message.method);
}

std::optional<RpcError> Session::require_ready(std::string_view family) const {
  if (state_ == State::ready) return std::nullopt;
  return RpcError{rpc_code::kInvalidRequest,
                  fmt::format("client must {} before using {} methods",
                              has_started() ? "send initialized" : "call initialize", family)};
}

Carrier Session::carrier() const {
  if (mode_ == Mode::negotiated) return Carrier::socket;
  return needs_handshake(mode_) ? Carrier::posts : Carrier::one_post;
}

Session::Answer Session::initialize(const Message& message) {
  constexpr std::array<std::string_view, 2> kOrder = {"clientName", "resumeSessionId"};
  Fields fields(message.params, dialect_, kOrder);
  const std::string_view client_name = fields.required_text("clientName");
  const auto resumed = fields.text("resumeSessionId");
  if (const auto& error = fields.error()) return invalid_params(message, *error);
  if (!needs_handshake(mode_)) return initialize_result(services_, id_, acp_id_, carrier());
  if (has_started()) {
    return RpcError{rpc_code::kInvalidRequest, "initialize may only be sent once per connection"};
  }
  if (resumed) {
    auto error =
        services_.registry.resume(std::string(*resumed), account_.identity(), Clock::now());
    if (error) return std::move(*error);
    id_ = *resumed;
  } else {
    id_ = services_.registry.create(account_.identity());
  }
  state_ = State::initializing;
  services_.log.debug("session {} opened by {} as `{}`", id_, account_.identity().name,
                      printable(client_name));
  return initialize_result(services_, id_, acp_id_, carrier());
}

Session::Answer Session::cancel_stream(const Message& message) {
  Fields fields(message.params, dialect_);
  const std::string_view request_id = fields.required_text("requestId");
  if (const auto& error = fields.error()) return invalid_params(message, *error);
  if (auto error = require_ready("http")) return std::move(*error);
  RpcCall* stream = calls_.find_stream(request_id);
  if (stream != nullptr) stream->abort(cancelled_by_client(), false);
  return cancel_result(stream != nullptr);
}

Session::Answer Session::cancel_call(const Message& message) {
  const JsonValue* id = message.params != nullptr ? message.params->find("requestId") : nullptr;
  if (id == nullptr) return invalid_params(message, {"missing field `requestId`"});
  const std::vector<RpcCall*> calls = calls_.find_unanswered(id_text(*id, dialect_));
  for (RpcCall* call : calls) {
    call->abort(cancelled_by_client(), false);
  }
  return cancel_result(!calls.empty());
}

Session::Answer Session::add_credit(const Message& message) {
  Fields fields(message.params, dialect_);
  const std::string_view request_id = fields.required_text("requestId");
  const auto bytes = fields.number("bytes");
  if (!bytes) fields.fail("missing field `bytes`");
  if (const auto& error = fields.error()) return invalid_params(message, *error);
  // Credit for a stream that has just ended is no mistake.
  if (RpcCall* stream = calls_.find_stream(request_id)) stream->add_credit(bytes.value_or(0));
  return std::string("{}");
}

Session::Answer Session::add_upload(const Message& message) {
  Fields fields(message.params, dialect_);
  RpcCall* call = calls_.find_stream(fields.required_text("requestId"));
  const UploadDelta delta{fields.number("seq").value_or(0), fields.text("deltaBase64").value_or(""),
                          fields.boolean("done", false)};
  const std::optional<Error>& error = fields.error();
  if (call != nullptr) call->add_upload(error ? Result<UploadDelta>(*error) : delta);
  if (error) return invalid_params(message, *error);
  return std::string("{}");
}

Session::Answer Session::describe_route(const Message& message) {
  Fields fields(message.params, dialect_);
  const auto url = read_url(fields.required_text("url"));
  if (!url) fields.fail("`url` must be an http or https URL");
  if (const auto& error = fields.error()) return invalid_params(message, *error);
  if (auto error = require_ready("http")) return std::move(*error);
  return route_result(services_, *url, account_.identity().name);
}

std::optional<RpcError> Session::start_call(const Message& message, Outbox& outbox) {
  const auto invalid = [](std::string text) {
    return RpcError{rpc_code::kInvalidParams, std::move(text)};
  };
  auto params = read_http_params(message.params, dialect_);
  if (!params) return invalid(params.error().message);
  if (auto error = require_ready("http")) return error;
  const bool is_streamed = params->options.is_streamed;
  if (is_streamed && mode_ == Mode::batch) {
    return invalid("http/request streamResponse cannot be used in a batch");
  }
  if (params->options.is_upload && !needs_handshake(mode_)) {
    return invalid("http/request streamRequest needs a session: use WebSocket, stdio or /acp");
  }
  if (params->options.has_request_id() &&
      calls_.find_stream(params->options.request_id) != nullptr) {
    return invalid(fmt::format("http/request streamResponse requestId `{}` is already active",
                               params->options.request_id));
  }
  auto request = make_request(*params);
  if (!request) return invalid(request.error().message);
  if (const auto refusal = admit(*request)) return RpcError::from(*refusal, false);

  const Identity& identity = account_.identity();
  // A lookup can outlive a session that lasts for one call, so those sessions count as one.
  const std::string& asker =
      identity.is_individual || !needs_handshake(mode_) ? identity.name : id_;
  const CallContext call{identity.name, id_, asker, account_.memory(), account_.descriptors()};
  std::unique_ptr<Upload> upload;
  if (const CallOptions& options = params->options; options.is_upload) {
    upload = std::make_unique<Upload>(outbox, account_.memory(), dialect_, options.request_id,
                                      options.content_length, services_.limits.upload_window());
    request->body = Body(*upload, options.content_length);
  }
  RpcCall::Order order{services_,
                       calls_,
                       outbox,
                       dialect_,
                       message.id,
                       std::move(params->body),
                       std::move(upload),
                       std::move(params->options)};
  if (is_streamed) {
    calls_.add(std::make_unique<StreamedCall>(std::move(order), std::move(*request), call));
  } else {
    calls_.add(std::make_unique<BufferedCall>(std::move(order), std::move(*request), call,
                                              mode_ == Mode::batch ? &batch_bytes_ : nullptr));
  }
  return std::nullopt;
}

std::optional<Failure> Session::admit(const Request& request) {
  if (services_.refuses_requests) return shutting_down();
  if (calls_.size() >= services_.limits.max_requests) {
    return Failure{ErrorKind::overloaded,
                   fmt::format("this connection is at --max-requests ({} in flight)",
                               services_.limits.max_requests)};
  }
  if (!account_.memory().has_room(Fetch::memory_needed(request))) return account_.out_of_memory();
  return account_.take_request();
}

void Session::note_refusal(const RpcError& error) {
  const std::string& client = account_.identity().name;
  if (error.cause) {
    services_.log.debug("refused a call of {}: {}", client, error.message);
    return services_.note_outcome(client, Failure{error.cause->kind, error.message});
  }
  // Without the cause, which can quote a part of a malformed URL, and so of a credential.
  services_.log.debug("refused an invalid call of {}", client);
  ++services_.metrics.invalid;
}

void Session::abort_all(const Failure& reason) {
  for (RpcCall* call : calls_.all()) {
    call->abort(reason, true);
  }
}

void Session::end_idle_streams() {
  const TimePoint since = Clock::now() - std::chrono::seconds(2);
  const std::vector<RpcCall*> calls = calls_.all();
  if (std::all_of(calls.begin(), calls.end(),
                  [&](RpcCall* call) { return call->is_idle_since(since); }))
    abort_all(shutting_down());
}

void Session::abort_streams(const Outbox& outbox, const Failure& reason) {
  for (RpcCall* call : calls_.all()) {
    if (&call->outbox() == &outbox && call->has_replied()) call->abort(reason, false);
  }
}

}  // namespace exec_server
