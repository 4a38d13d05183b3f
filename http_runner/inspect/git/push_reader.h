#pragma once

#include "http_runner/decode/decoder.h"
#include "http_runner/intent.h"
#include "support/units.h"

namespace exec_server::git {

constexpr std::size_t kMaxCommandsSize = 16 * kMiB;

// Reads the commands at the start of a push, and leaves the pack behind them alone. No I/O.
class PushReader {
 public:
  explicit PushReader(const Headers& headers);

  // Returns true once it needs no more, because the commands have ended or it has a doubt.
  bool read(std::string_view bytes);
  void finish();  // there is no more

  const std::vector<RefUpdate>& updates() const { return updates_; }
  const std::optional<std::string>& doubt() const { return doubt_; }
  bool asks_for(std::string_view capability) const;

 private:
  void read_plain(std::string_view bytes);
  void read_command(std::string_view line);
  bool is_done() const { return doubt_ || (has_flush_ && !updates_.empty()); }

  std::unique_ptr<Decoder> decoder_;
  std::string line_;  // with its length in front
  std::size_t size_ = 0;
  bool has_flush_ = false;
  std::string capabilities_;
  std::vector<RefUpdate> updates_;
  std::optional<std::string> doubt_;
};

}  // namespace exec_server::git
