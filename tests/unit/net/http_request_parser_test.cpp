#include "net/http_request_parser.h"

#include <gtest/gtest.h>

namespace exec_server {
namespace {

// The body, once all of `text` has arrived in pieces of `step` bytes.
std::string body_when_cut(std::string_view text, std::size_t step) {
  HttpRequestParser parser;
  std::size_t used = 0;
  for (std::size_t arrived = 0; !parser.is_done();) {
    arrived = std::min(text.size(), arrived + step);
    const auto count = parser.feed(text.substr(used, arrived - used));
    if (!count) return count.error().message;
    if (*count == 0 && arrived == text.size()) return "it waits for more";
    used += *count;
  }
  return used == text.size() ? std::string(parser.request().body.view()) : "it ended early";
}

TEST(HttpRequestParser, ReadsChunksWhereverTheyAreCut) {
  const std::string head = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n";
  const std::vector<std::pair<std::string, std::string>> table = {
      {"0\r\n\r\n", ""},
      {"00\r\n\r\n", ""},
      {"0\r\nTrailer: x\r\n\r\n", ""},
      {"01\r\n0\r\n2;a=b\r\n00\r\n0;c\r\n\r\n", "000"}};
  for (const auto& [chunks, body] : table) {
    for (std::size_t step = 1; step <= head.size() + chunks.size(); ++step) {
      EXPECT_EQ(body_when_cut(head + chunks, step), body) << chunks << " in pieces of " << step;
    }
  }
}

}  // namespace
}  // namespace exec_server
