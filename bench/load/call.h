#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "bench/load/pattern.h"
#include "support/clock.h"

namespace exec_server::bench {

// One kind of request, and the answer that it must get.
struct Workload {
  std::string url;
  std::size_t response_size = 0;
  std::size_t upload_size = 0;  // above zero, the request is a POST
  std::string upload_text;      // or this is POSTed, in place of the pattern
  std::size_t header_count = 0;
  bool is_streamed = false;
  std::size_t in_flight = 0;  // on each connection
};

// A reply or a delta, searched as text: both servers write compact JSON, in which a quoted key
// cannot occur inside a string.
class ServerMessage {
 public:
  explicit ServerMessage(std::string_view text);

  bool is_delta() const { return before_.ends_with("\"delta"); }
  std::string_view base64() const { return base64_; }
  std::uint64_t call_id() const;
  // The text from the end of `key` on; empty if the key is absent.
  std::string_view after(std::string_view key) const;
  std::uint64_t number_after(std::string_view key) const;

  [[noreturn]] void reject(std::string_view problem) const;

 private:
  std::string_view before_;
  std::string_view base64_;
  std::string_view behind_;
};

// A request that is made again and again, under a new id each time.
class Call {
 public:
  // Ids have a fixed width, and the remainder by this is the call's index.
  static constexpr std::uint64_t kIdStep = 100'000;

  Call(const Workload& workload, const Pattern& pattern, std::size_t index);

  // Returns the frame to send.
  std::string& start(TimePoint now);
  // Checks the message, or throws. Returns the number of body bytes in it.
  std::size_t accept(const ServerMessage& message);

  bool is_open() const { return is_open_; }
  bool is_first() const { return starts_ == 1; }
  TimePoint started() const { return started_; }

 private:
  const Workload& workload_;
  const Pattern& pattern_;
  std::uint64_t id_;
  std::string frame_;
  std::size_t id_offset_;
  std::size_t request_id_offset_;
  std::uint64_t starts_ = 0;
  TimePoint started_;
  bool is_open_ = false;
  std::uint64_t messages_ = 0;
  std::size_t received_ = 0;
};

}  // namespace exec_server::bench
