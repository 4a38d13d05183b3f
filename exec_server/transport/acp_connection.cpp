#include "exec_server/transport/acp_connection.h"

#include <fmt/core.h>

namespace exec_server {
namespace {

constexpr std::size_t kMaxNamedLanes = 1000;
constexpr auto kAcpExpiry = std::chrono::seconds(80);

struct OneMessage final : Outlet {
  void write(Buffer written) override { message = std::move(written); }
  std::size_t unsent() const override { return 0; }

  Buffer message;
};

}  // namespace

AcpConnection::AcpConnection(Services& services, Connections& connections, Directory& directory,
                             std::shared_ptr<Account> account)
    : services_(services),
      connections_(connections),
      directory_(directory),
      account_(std::move(account)),
      id_(random_uuid()),
      expiry_(services.loop, [this] { expire_if_unread(); }),
      tidy_up_(services.loop, [this] { tidy_up(); }),
      session_(services, *account_, Session::Mode::standard, [this] { on_lane_sent(); }) {
  session_.set_acp_id(id_);
  directory_.emplace(id_, this);
  expiry_.start(kAcpExpiry);
}

AcpConnection::~AcpConnection() { directory_.erase(id_); }

Buffer AcpConnection::initialize(const Message& message) {
  OneMessage answer;
  Outbox outbox(services_.loop, answer, account_->memory());
  session_.handle(message, outbox);
  return std::move(answer.message);
}

Result<AcpLane*, Rejection> AcpConnection::lane(const std::string& name) {
  const auto is_full = [&] {
    return !name.empty() && !lanes_.contains(name) &&
           lanes_.size() - lanes_.count("") >= kMaxNamedLanes;
  };
  if (is_full()) std::erase_if(lanes_, [](const auto& entry) { return entry.second.is_unused(); });
  if (is_full()) {
    return Rejection{429, fmt::format("a connection has at most {} lanes", kMaxNamedLanes),
                     ErrorKind::overloaded};
  }
  AcpLane::Owner& owner = *this;
  return &lanes_.try_emplace(name, services_.loop, account_->memory(), owner).first->second;
}

std::optional<Rejection> AcpConnection::post(const Message& message, const std::string& lane_name) {
  expiry_.start(kAcpExpiry);
  const bool is_answered = message.type == Message::Type::request;
  const auto found = lane(is_answered ? lane_name : "");
  if (!found) return found.error();
  Outbox& outbox = (*found)->outbox();
  std::optional<Rejection> refusal;
  if (is_answered && outbox.is_overflowing()) {
    refusal = Rejection{429,
                        fmt::format("more than {} of answers are unread on this stream",
                                    format_size(outbox.overflow_cap())),
                        ErrorKind::overloaded};
  } else if (is_answered && !account_->memory().has_room(0)) {
    // Even an error reply would have to be queued, on any of a thousand lanes.
    refusal = Rejection::from(account_->out_of_memory());
  }
  // A cancel takes effect even when it cannot be answered. As a notification, new work does not.
  Message heard = message;
  if (refusal) heard.type = Message::Type::notification;
  session_.handle(heard, outbox);
  return refusal;
}

void AcpConnection::close(const Failure& reason) {
  session_.abort_all(reason);
  directory_.erase(id_);
  is_closed_ = true;
  tidy_up_.schedule();
}

void AcpConnection::on_reader_lost(AcpLane& lane) {
  // What that reader's socket still held is lost, and a stream must not seem whole without it.
  const Failure lost{ErrorKind::truncated, "the event stream that carried this body was lost"};
  lane.fail_queued_terminals(lost);
  session_.abort_streams(lane.outbox(), lost);
  expiry_.start(kAcpExpiry);
}

void AcpConnection::on_lane_sent() {
  if (connections_.is_draining()) tidy_up_.schedule();
}

void AcpConnection::expire_if_unread() {
  const auto has_reader = [](const auto& entry) { return entry.second.has_reader(); };
  if (std::none_of(lanes_.begin(), lanes_.end(), has_reader)) connections_.remove(*this);
}

void AcpConnection::tidy_up() {
  const auto is_empty = [](const auto& entry) { return entry.second.is_empty(); };
  if (is_closed_ || (session_.is_idle() && std::all_of(lanes_.begin(), lanes_.end(), is_empty))) {
    connections_.remove(*this);
  }
}

}  // namespace exec_server
