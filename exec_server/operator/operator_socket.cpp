#include "exec_server/operator/operator_socket.h"

#include <fmt/core.h>

#include <filesystem>

#include "exec_server/operator/address.h"
#include "net/line_connection.h"
#include "protocol/jsonrpc.h"
#include "support/json/writer.h"

namespace exec_server {

class OperatorSocket::Connection final : Desk::Watcher {
 public:
  Connection(OperatorSocket& owner, UniqueFd socket, Result<std::string> user)
      : owner_(owner),
        line_(
            owner.loop_, std::move(socket), 64 * kKiB,
            [this](std::string_view line) { take(line); },
            [this] { owner_.connections_.remove_if([this](auto& one) { return &one == this; }); }) {
    if (user) {
      user_ = *user;
    } else {
      line_.send(error_message(kDialect, "null", {rpc_code::kInvalidRequest, user.error().message})
                     .view());
      line_.finish();
    }
  }
  ~Connection() {
    if (is_watching_) owner_.desk_.leave(*this);
  }

 private:
  static constexpr Dialect kDialect = Dialect::standard;

  void notify(std::string_view method, std::string_view params) override {
    // One who is slow to read misses some traffic, but never a question.
    if (line_.unsent() > kMiB && method == "operator/request") return;
    if (line_.unsent() > 32 * kMiB) return line_.abort();
    line_.send(fmt::format(R"({{"jsonrpc":"2.0","method":"{}","params":{}}})", method, params));
  }
  bool can_answer() const override { return can_answer_; }

  void take(std::string_view line) {
    const auto json = owner_.reader_.parse_copy(line);
    if (!json) return line_.send(unparsable_message(kDialect, json.error()).view());
    const auto message =
        read_message(**json, (*json)->find("jsonrpc") ? kDialect : Dialect::reference);
    if (!message) return line_.send(invalid_message(kDialect, *json, message.error()).view());
    const JsonValue& params = message->params != nullptr ? *message->params : kAbsentJson;
    const bool is_watch = message->method == "operator/watch";
    std::optional<RpcError> error;
    if (message->method == "operator/answer") {
      error = answer(params);
    } else if (!is_watch) {
      error = {rpc_code::kMethodNotFound,
               "the methods here are operator/watch and operator/answer"};
    }
    if (message->type == Message::Type::request) {
      line_.send((error
                      ? error_message(kDialect, message->id, *error)
                      : result_message(kDialect, message->id, is_watch ? describe_server() : "{}"))
                     .view());
    }
    if (is_watch) watch(params);
  }

  std::string describe_server() const {
    std::error_code ignored;
    return fmt::format(R"({{"pid":{},"label":{},"folder":{}}})", ::getpid(),
                       json_string(owner_.label_),
                       json_string(std::filesystem::current_path(ignored).native()));
  }

  void watch(const JsonValue& params) {
    if (std::exchange(is_watching_, true)) return;
    can_answer_ = params["answers"].source != "false";
    owner_.desk_.join(*this);
  }

  std::optional<RpcError> answer(const JsonValue& params) {
    const auto id = params["id"].as_unsigned();
    const auto name = params["by"].as_text();
    const std::string by = name ? fmt::format("{} ({})", printable(*name), user_) : user_;
    for (const Ruling ruling : {Ruling::once, Ruling::run, Ruling::no}) {
      if (!id || !params["answer"].is_text(to_string(ruling))) continue;
      const auto problem = owner_.desk_.answer(*id, ruling, by);
      if (!problem) return std::nullopt;
      return RpcError{rpc_code::kNotFound, problem->message};
    }
    return RpcError{rpc_code::kInvalidParams,
                    "it takes an `id`, and an `answer` of once, run or no"};
  }

  OperatorSocket& owner_;
  std::string user_;
  bool is_watching_ = false;
  bool can_answer_ = false;
  LineConnection line_;
};

OperatorSocket::OperatorSocket(EventLoop& loop, Desk& desk, const std::string& path,
                               std::string label)
    : loop_(loop), desk_(desk), label_(std::move(label)) {
  const auto accept = [this](bool is_file) {
    return [this, is_file](UniqueFd socket, bool is_last_resort) {
      constexpr std::size_t kMaxOperators = 64;
      auto user = admit_operator(socket.get(), is_file);
      // Those who are turned away cannot take the places of the rest.
      if (!is_last_resort && connections_.size() < (user ? 2 : 1) * kMaxOperators)
        connections_.emplace_back(*this, std::move(socket), std::move(user));
    };
  };
  if (!path.empty()) {
    listeners_.emplace_back(loop, path, 0600, accept(true));
    marker_ = mark_operator_file(path);
  } else if (UniqueFd named = listen_for_operator()) {
    listeners_.emplace_back(loop, std::move(named), accept(false));
  }
}

OperatorSocket::~OperatorSocket() = default;

}  // namespace exec_server
