#include "http_runner/curl/attempt/response_body.h"

#include <gtest/gtest.h>

namespace exec_server {
namespace {

constexpr bool kHttp2 = true;

ResponseBody body_of(std::string_view method, const ResponseHead& head,
                     std::optional<std::uint64_t> length, bool is_http2) {
  Request request;
  request.method = method;
  return {request, head, length, is_http2};
}

std::string feed(ResponseBody& body, std::string_view input) {
  std::string bytes;
  while (!input.empty())
    bytes += *body.read(input);
  return bytes;
}

TEST(ResponseBody, IsWholeAtItsLength) {
  for (const bool is_http2 : {false, true}) {
    ResponseBody body = body_of("GET", {200}, 4, is_http2);
    EXPECT_EQ(feed(body, "pa"), "pa");
    EXPECT_FALSE(body.is_whole());
    feed(body, "rt");
    EXPECT_TRUE(body.is_whole());
    EXPECT_FALSE(body.must_stop_libcurl());
  }
}

TEST(ResponseBody, WithoutALengthEndsWithAnHttp1Connection) {
  const ResponseBody body = body_of("GET", {200}, std::nullopt, !kHttp2);
  EXPECT_FALSE(body.is_whole());
  EXPECT_TRUE(body.may_end_here());
}

TEST(ResponseBody, WithoutALengthEndsOnlyAtTheMarkOfAnHttp2Stream) {
  ResponseBody body = body_of("GET", {200}, std::nullopt, kHttp2);
  feed(body, "part");
  EXPECT_FALSE(body.may_end_here());
  body.on_end_of_stream();
  EXPECT_TRUE(body.is_whole());
}

TEST(ResponseBody, IsNotMadeWholeByAMarkBeforeItsLength) {
  ResponseBody body = body_of("GET", {200}, 10, kHttp2);
  feed(body, "part");
  body.on_end_of_stream();
  EXPECT_FALSE(body.may_end_here());
}

TEST(ResponseBody, FindsTheEndOfChunksThatLibcurlDoesNotSee) {
  ResponseBody body =
      body_of("GET", {200, {{"transfer-encoding", "gzip, chunked"}}}, std::nullopt, !kHttp2);
  EXPECT_EQ(feed(body, "4\r\npart\r\n"), "part");
  EXPECT_FALSE(body.may_end_here());
  feed(body, "0\r\n\r\n");
  EXPECT_TRUE(body.must_stop_libcurl());
}

TEST(ResponseBody, IsWholeAtOnceWhereThereCanBeNone) {
  EXPECT_TRUE(body_of("HEAD", {200}, 10, kHttp2).is_whole());
  EXPECT_TRUE(body_of("GET", {304}, 10, !kHttp2).is_whole());
  EXPECT_TRUE(body_of("GET", {101}, std::nullopt, !kHttp2).must_stop_libcurl());
  EXPECT_TRUE(body_of("CONNECT", {200}, std::nullopt, !kHttp2).must_stop_libcurl());
}

}  // namespace
}  // namespace exec_server
