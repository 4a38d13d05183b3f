#include "http_runner/curl/head_parser.h"

#include <gtest/gtest.h>

#include "support/text.h"

namespace exec_server {
namespace {

// `head` has `|` between its lines. Returns the kind of the first failure.
std::optional<ErrorKind> parse_head(HeadParser& parser, std::string_view head) {
  for (const std::string_view line : split_at(head, '|')) {
    if (const auto failure = parser.add_line(std::string(line) + "\r\n")) return failure->kind;
  }
  return std::nullopt;
}

TEST(HeadParser, SkipsInterimResponsesAndJoinsFoldedLines) {
  HeadParser parser;
  ASSERT_FALSE(
      parse_head(parser, "HTTP/1.1 103 Hints|Link: x||HTTP/2 200 Fine|A:  b |\tc||Late: 1"));
  const ResponseHead head = parser.take();
  EXPECT_EQ(head.status, 200);
  EXPECT_EQ(head.status_text, "Fine");
  EXPECT_EQ(head.headers, (Headers{{"a", "b c"}}));
}

TEST(HeadParser, KnowsALengthOnlyIfItFramesTheBody) {
  for (const auto& [lines, length] :
       std::vector<std::pair<std::string, std::optional<std::uint64_t>>>{
           {"Content-Length: 2, 2|content-length: 2|", 2},
           {"Content-Length: 2|Transfer-Encoding: chunked|", std::nullopt}}) {
    HeadParser parser;
    ASSERT_FALSE(parse_head(parser, "HTTP/1.1 200 OK|" + lines));
    EXPECT_TRUE(parser.is_complete());
    EXPECT_EQ(parser.content_length(), length);
  }
}

TEST(HeadParser, RefusesWhatCouldBeMisread) {
  for (const char* head :
       {"SSH-2.0 200", "HTTP/1.1 20 OK", "HTTP/1.1 099 OK", "HTTP/1.1 200|a b: c",
        "HTTP/1.1 200|a: b\rc", "HTTP/1.1 200|Content-Length: 1, 2|",
        "HTTP/1.1 200|Content-Length: 2x|", "HTTP/1.1 200|Content-Length: 9223372036854775808|"}) {
    HeadParser parser;
    EXPECT_EQ(parse_head(parser, head), ErrorKind::protocol) << head;
  }
}

TEST(HeadParser, EndlessInterimResponsesReachTheLimit) {
  HeadParser parser;
  std::optional<ErrorKind> failure;
  while (!failure)
    failure = parse_head(parser, "HTTP/1.1 100 Continue|");
  EXPECT_EQ(failure, ErrorKind::too_large);
}

}  // namespace
}  // namespace exec_server
