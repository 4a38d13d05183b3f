#pragma once

#include "exec_server/session/outbox.h"
#include "protocol/body.h"
#include "protocol/failure.h"
#include "protocol/jsonrpc.h"

namespace exec_server {

struct UploadDelta {
  std::uint64_t seq = 0;
  std::string_view base64;
  bool is_last = false;
};

// A request's body as it comes from the client in deltas. It gives credit for what the chain takes.
class Upload final : public BodySource, Outbox::Source {
 public:
  Upload(Outbox& outbox, Quota& memory, Dialect dialect, std::string request_id,
         std::optional<std::uint64_t> length, std::size_t window);

  // Returns what is wrong with the delta, which then ends the call.
  std::optional<Failure> add(const UploadDelta& delta);
  std::uint64_t received() const { return received_; }

  void set_reader(Reader* reader) override { reader_ = reader; }
  std::string_view available() const override;
  void consume(std::size_t count) override;
  std::uint64_t consumed() const override { return consumed_; }
  bool has_ended() const override { return has_ended_; }

 private:
  void take_turn() override;

  Dialect dialect_;
  std::string request_id_;
  std::optional<std::uint64_t> length_;
  std::size_t window_;
  Reader* reader_ = nullptr;
  Buffer bytes_;  // from `start_` on
  std::size_t start_ = 0;
  Lease memory_;
  std::uint64_t seq_ = 0;
  std::uint64_t received_ = 0;
  std::uint64_t consumed_ = 0;
  std::uint64_t credited_ = 0;  // beyond the first window
  bool has_ended_ = false;
};

}  // namespace exec_server
