#pragma once

#include "http_runner/recording/entry.h"

namespace exec_server::recording {

enum class Need : std::uint8_t {
  none,
  likely,  // the stream stood still, and went on with something new once the request had come
  sure,    // the request names what the stream had told it, or the piece repeats a part of it
};

// What shows that the piece or end of `stream` at `moment` came because of the request of `other`.
Need judge_need(const Entry& stream, const Moment& moment, const Entry& other);

}  // namespace exec_server::recording
