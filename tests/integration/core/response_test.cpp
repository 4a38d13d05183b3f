// What origins send, well or badly, and what the client then receives.

#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

// Buffered and streamed calls must tell the same story.
class Response : public ::testing::TestWithParam<bool>, protected Scene {
 protected:
  static bool streamed() { return GetParam(); }

  Params request_for(Handler handler, const std::string& method = "GET") {
    Params params(method, origin.on("/", std::move(handler)));
    return streamed() ? params.stream() : params;
  }

  Fetched answered_by(Handler handler) { return client.fetch(request_for(std::move(handler))); }
  Fetched raw(const std::string& bytes) { return answered_by(send_raw(bytes)); }

  Fetched encoded(const std::string& encoding, const std::string& bytes) {
    return answered_by(respond_with(200, bytes, {{"Content-Encoding", encoding}}));
  }

  // Cuts the connection after each byte in turn. `body` is what the whole would deliver, and
  // the message is complete without its last `optional` bytes.
  void expect_every_cut_to_fail(const std::string& whole, const std::string& body,
                                std::size_t optional = 0) {
    const std::size_t head_size = whole.find("\r\n\r\n") + 4;
    std::size_t delivered = 0;
    for (std::size_t size = 0; size < whole.size() - optional; ++size) {
      SCOPED_TRACE("cut after: " + ::testing::PrintToString(whole.substr(0, size)));
      const Fetched fetched = raw(whole.substr(0, size));
      EXPECT_TRUE(failed_as(fetched, "truncated"));
      EXPECT_EQ(fetched.status, streamed() && size >= head_size ? 200 : 0);
      EXPECT_NE(fetched.sent, false);
      EXPECT_TRUE(body.starts_with(fetched.body));
      EXPECT_GE(fetched.body.size(), delivered);
      delivered = fetched.body.size();
    }
    EXPECT_GE(delivered, streamed() ? body.size() - 1 : 0);
    EXPECT_TRUE(succeeded(raw(whole), body));
  }
};

INSTANTIATE_TEST_SUITE_P(When, Response, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "streamed" : "buffered"; });

TEST_P(Response, AnyStatusIsAResult) {
  for (const int status : {200, 205, 401, 404, 417, 500, 999}) {
    const Fetched fetched = answered_by(respond_with(status, "text"));
    EXPECT_TRUE(succeeded(fetched, "text"));
    EXPECT_EQ(fetched.status, status);
  }
  EXPECT_EQ(origin.requests().size(), 7U);
}

TEST_P(Response, HeadersKeepTheirOrderRepeatsAndText) {
  const Fetched fetched =
      raw("HTTP/1.1 200 OK\r\nSet-Cookie: a=1\r\nX-Empty:\r\nSET-COOKIE:  b=2 \r\nX-Utf8: é漢\r\n"
          "X-Latin1: caf\xe9\r\nX-Json: \"\\\t\"\r\nContent-Length: 0\r\n\r\n");
  EXPECT_EQ(fetched.headers, (Fields{{"set-cookie", "a=1"},
                                     {"x-empty", ""},
                                     {"set-cookie", "b=2"},
                                     {"x-utf8", "é漢"},
                                     {"x-latin1", "café"},
                                     {"x-json", "\"\\\t\""},
                                     {"content-length", "0"}}));
}

TEST_P(Response, BodilessAnswerEndsAtOnceAndKeepsItsLength) {
  for (const auto& [method, status] : {std::pair{"HEAD", 200}, std::pair{"GET", 304}}) {
    const Fetched fetched = client.fetch(request_for(respond_with(status, "12345"), method));
    EXPECT_TRUE(succeeded(fetched, ""));
    EXPECT_EQ(fetched.header("content-length"), "5");
    EXPECT_EQ(fetched.deltas, 0U);
  }
  EXPECT_TRUE(succeeded(answered_by(respond_with(204)), ""));
}

TEST_P(Response, InterimResponsesAndTrailersAreLeftOut) {
  const Fetched fetched = raw(
      "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n"
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\nok\r\n0\r\nX-Late: 1\r\n\r\n");
  EXPECT_TRUE(succeeded(fetched, "ok"));
  EXPECT_EQ(fetched.status, 200);
  EXPECT_EQ(fetched.headers, (Fields{{"transfer-encoding", "chunked"}}));
}

TEST_P(Response, WhatTheReferenceToleratesIsTolerated) {
  for (const char* bytes : {"HTTP/1.0 200 OK\r\n\r\nok", "HTTP/1.1 200 OK\nContent-Length: 2\n\nok",
                            "HTTP/1.1 200\r\nContent-Length: 2\r\n\r\nok",
                            "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 2\r\n\r\nok",
                            "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok and more",
                            ("HTTP/1.1 200 OK\r\nContent-Length: 99\r\nTransfer-Encoding: "
                             "chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n")}) {
    EXPECT_TRUE(succeeded(raw(bytes), "ok")) << bytes;
  }
}

TEST_P(Response, WhatIsNotHttpIsAProtocolFailure) {
  for (const char* bytes :
       {"SSH-2.0-OpenSSH_9.2\r\n", "HTTP/1.1 abc Bad\r\n\r\n",
        "HTTP/1.1 200 OK\r\nno colon\r\n\r\n", "HTTP/1.1 200 OK\r\nContent-Length: junk\r\n\r\nok",
        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nok",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\nok\r\n0\r\n\r\n"}) {
    EXPECT_TRUE(failed_as(raw(bytes), "protocol")) << bytes;
  }
}

TEST_P(Response, CutAtAnyByteOfABodyWithALengthIsAnError) {
  expect_every_cut_to_fail("HTTP/1.1 200 OK\r\nX-A: b\r\nContent-Length: 6\r\n\r\nabcdef",
                           "abcdef");
}

TEST_P(Response, AChunkSizeWithOtherTextInItIsAnError) {
  const auto fetch_with = [&](const std::string& size) {
    return raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + size +
               "\r\nok\r\n0\r\n\r\n");
  };
  for (const char* size : {"0x2", "2g", "0 2", "2.0"}) {
    const Fetched fetched = fetch_with(size);
    EXPECT_EQ(fetched.kind, "protocol") << size << ": " << fetched;
    EXPECT_THAT(fetched.error, ::testing::HasSubstr("a malformed chunked body"));
  }
  for (const char* size : {"02", "2 ", "2\t;a=b c"}) {
    EXPECT_EQ(fetch_with(size).body, "ok") << size;
  }
}

// The last chunk completes a body (RFC 9112, section 8), and libcurl does without the final LF.
TEST_P(Response, CutAtAnyByteOfAChunkedBodyIsAnError) {
  expect_every_cut_to_fail(
      "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n3\r\ndef\r\n0\r\n\r\n",
      "abcdef", 1);
}

TEST_P(Response, CutAtAnyByteOfACompressedBodyIsAnError) {
  const std::string packed = gzipped("abcdef");
  expect_every_cut_to_fail(
      format_head("HTTP/1.1 200 OK", {{"Content-Encoding", "gzip"},
                                      {"Content-Length", std::to_string(packed.size())}}) +
          packed,
      "abcdef");
}

TEST_P(Response, ResetDoesNotPassForTheEndOfABodyWithoutALength) {
  const Fetched fetched = answered_by([](Exchange& exchange) {
    exchange.write("HTTP/1.1 200 OK\r\n\r\npart");
    exchange.reset();
  });
  EXPECT_TRUE(failed_as(fetched, "truncated"));
}

TEST_P(Response, GzipAndZstdAreDecodedAndTheirHeadersRemoved) {
  const std::string body = noise(100 * KiB) + std::string(3 * MiB, 'x');
  for (const auto& [encoding, packed] : Fields{{"gzip", gzipped(body)},
                                               {"GZIP", gzipped(body)},
                                               {"x-gzip", gzipped(body)},
                                               {"zstd", zstd_compressed(body)}}) {
    const Fetched fetched = encoded(encoding, packed);
    EXPECT_TRUE(succeeded(fetched, body)) << encoding;
    EXPECT_EQ(fetched.headers, Fields()) << encoding;
  }
}

TEST_P(Response, EveryMemberAndFrameIsDecoded) {
  EXPECT_TRUE(succeeded(encoded("gzip", gzipped("a") + gzipped("") + gzipped("b")), "ab"));
  EXPECT_TRUE(succeeded(encoded("zstd", zstd_compressed("a") + zstd_compressed("b")), "ab"));
  EXPECT_TRUE(succeeded(encoded("gzip", ""), ""));
}

TEST_P(Response, BrokenEncodingIsAnError) {
  std::string bad_checksum = gzipped("text");
  bad_checksum[bad_checksum.size() - 5] ^= 1;
  for (const auto& [encoding, bytes] : Fields{{"gzip", "not gzip at all"},
                                              {"gzip", bad_checksum},
                                              {"gzip", gzipped("text") + "trailing junk"},
                                              {"zstd", "not zstd at all"}}) {
    EXPECT_TRUE(failed_as(encoded(encoding, bytes), "decode")) << ::testing::PrintToString(bytes);
  }
  for (const auto& [encoding, whole] :
       Fields{{"gzip", gzipped("text")}, {"zstd", zstd_compressed("text")}}) {
    for (std::size_t size = 1; size < whole.size(); ++size) {
      EXPECT_FALSE(encoded(encoding, whole.substr(0, size)).ok()) << encoding << " " << size;
    }
  }
}

TEST_P(Response, OtherEncodingsPassWithTheirHeaders) {
  for (const char* encoding : {"compress", "gzip, br"}) {
    const Fetched fetched = encoded(encoding, "opaque");
    EXPECT_TRUE(succeeded(fetched, "opaque"));
    EXPECT_EQ(fetched.headers, (Fields{{"content-encoding", encoding}, {"content-length", "6"}}));
  }
}

TEST_P(Response, RawBytesCanBeHad) {
  const std::string packed = gzipped("text");
  Params params = request_for(respond_with(200, packed, {{"Content-Encoding", "gzip"}}));
  const Fetched fetched = client.fetch(params.with("decompress", false));
  EXPECT_TRUE(succeeded(fetched, packed));
  EXPECT_EQ(fetched.header("content-encoding"), "gzip");
  EXPECT_EQ(fetched.header("content-length"), std::to_string(packed.size()));
  EXPECT_EQ(origin.last_request().header("accept-encoding"), std::nullopt);
}

// A range of an encoded resource could not be decoded.
TEST_P(Response, RangeRequestOffersNoEncoding) {
  EXPECT_TRUE(succeeded(
      client.fetch(request_for(respond_with(206, "ex")).header("Range", "bytes=1-2")), "ex"));
  EXPECT_EQ(origin.last_request().header("accept-encoding"), std::nullopt);
}

}  // namespace
}  // namespace exec_server::test
