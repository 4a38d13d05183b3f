#pragma once

#include "http_runner/decode/decoder.h"
#include "protocol/request.h"

namespace exec_server {

// What undoes the codings of a response, or null. It takes out of `head` what decoding makes false.
// `offered` is the caller's own Accept-Encoding: br and deflate are left to a caller who named
// them.
std::unique_ptr<Decoder> take_codings(ResponseHead& head, bool undoes_content,
                                      const Headers& offered);

}  // namespace exec_server
