// RFC 6455, after the cases of the Autobahn test suite.

#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

using Frames = std::vector<WebSocketFrame>;

class WebSocketRules : public ::testing::Test {
 protected:
  // The answer to an unknown method repeats the id, so it shows how the message was understood.
  static std::string call_with_id(const std::string& id) {
    return R"({"method":"echo","id":")" + id + R"("})";
  }

  static std::string echoed_id(WebSocket& socket) {
    return Json::parse(socket.receive().value_or("{}")).value("id", "no answer");
  }

  static void expect_pong(WebSocket& socket, const std::string& payload) {
    const WebSocketFrame frame = socket.read_frame();
    EXPECT_EQ(frame.opcode, Opcode::pong);
    EXPECT_EQ(frame.payload, payload);
  }

  CloseFrame close_after(const Frames& frames) {
    WebSocket socket(server.url());
    std::string bytes;
    for (const WebSocketFrame& frame : frames) {
      bytes += frame.encode();
    }
    SCOPED_TRACE(::testing::PrintToString(frames.back().payload));
    socket.stream().write(bytes + WebSocketFrame{Opcode::text, call_with_id("too late")}.encode());
    EXPECT_EQ(socket.receive(), std::nullopt);
    CloseFrame close = socket.wait_for_close();
    EXPECT_TRUE(socket.stream().closes_within());
    return close;
  }

  void expect_failure(const Frames& frames, int code) {
    const CloseFrame close = close_after(frames);
    EXPECT_EQ(close.code, code) << ::testing::PrintToString(frames.back().encode());
    EXPECT_NE(close.reason, "");
  }

  Server server;
};

TEST_F(WebSocketRules, EveryLengthEncodingWorksInTextAndBinary) {
  WebSocket socket(server.url());
  for (const Opcode opcode : {Opcode::text, Opcode::binary}) {
    for (const std::size_t size : {125U, 126U, 127U, 128U, 65535U, 65536U}) {
      std::string text = call_with_id("sized");
      text.resize(size, ' ');
      socket.send({opcode, text});
      EXPECT_EQ(echoed_id(socket), "sized") << size;
    }
  }
  for (std::size_t size = 0; size < 130; ++size) {
    socket.send_text(call_with_id(std::string(size, 'i')));
    EXPECT_EQ(echoed_id(socket).size(), size);
  }
}

TEST_F(WebSocketRules, MessageCanBeSplitAnywhereWithAPingInBetween) {
  WebSocket socket(server.url());
  const std::string text = call_with_id("κόσμε🙂");
  for (std::size_t at = 0; at <= text.size(); ++at) {
    socket.send({Opcode::text, text.substr(0, at), false});
    socket.send({Opcode::ping, "between"});
    expect_pong(socket, "between");
    socket.send({Opcode::continuation, "", false});
    socket.send({Opcode::continuation, text.substr(at)});
    EXPECT_EQ(echoed_id(socket), "κόσμε🙂");
  }
}

TEST_F(WebSocketRules, FramesCanArriveByTheByteOrAllAtOnce) {
  WebSocket socket(server.url());
  const std::string frame = WebSocketFrame{Opcode::text, call_with_id("x")}.encode();
  for (const char byte : frame) {
    EXPECT_FALSE(socket.stream().readable_within(1ms));
    socket.stream().write({&byte, 1});
  }
  EXPECT_EQ(echoed_id(socket), "x");

  std::string burst;
  for (int n = 0; n < 500; ++n) {
    burst += WebSocketFrame{Opcode::text, call_with_id(std::to_string(n))}.encode();
  }
  socket.stream().write(burst);
  for (int n = 0; n < 500; ++n) {
    ASSERT_EQ(echoed_id(socket), std::to_string(n));
  }
}

TEST_F(WebSocketRules, FrameSentWithTheUpgradeRequestIsNotLost) {
  ByteStream stream = dial(server.url());
  stream.write(
      format_head("GET /?query=ignored HTTP/1.1", {{"Host", "localhost"},
                                                   {"connection", "keep-alive, UPGRADE"},
                                                   {"upgrade", "WebSocket"},
                                                   {"Sec-WebSocket-Version", "13"},
                                                   {"Sec-WebSocket-Key", to_base64(noise(16))}}) +
      WebSocketFrame{Opcode::text, call_with_id("early")}.encode());
  EXPECT_EQ(read_response_head(stream).status, 101);
  EXPECT_NO_THROW(stream.read_until(R"("early")"));
}

TEST_F(WebSocketRules, PingGetsItsPayloadBackAndAnUnaskedPongIsIgnored) {
  WebSocket socket(server.url());
  for (const std::string& payload : {std::string(), std::string("\xff\xfe"), noise(125)}) {
    socket.send({Opcode::pong, "unasked"});
    socket.send({Opcode::ping, payload});
    expect_pong(socket, payload);
  }
}

TEST_F(WebSocketRules, BrokenFramingClosesWith1002) {
  for (const Frames& frames :
       std::vector<Frames>{{{.payload = "{}", .masked = false}},
                           {{Opcode::ping, std::string(126, 'p')}},
                           {{Opcode::ping, "split", false}},
                           {{Opcode::continuation, "of nothing"}},
                           {{Opcode::text, "{", false}, {Opcode::text, "}"}},
                           {{Opcode::close, "1"}},
                           {CloseFrame{1000, std::string(124, 'r')}.frame()}}) {
    expect_failure(frames, 1002);
  }
  for (std::uint8_t bits = 1; bits < 8; ++bits) {
    expect_failure({{.payload = "{}", .reserved_bits = bits}}, 1002);
  }
  for (const int reserved : {3, 4, 5, 6, 7, 11, 12, 13, 14, 15}) {
    expect_failure({{static_cast<Opcode>(reserved), ""}}, 1002);
  }
}

TEST_F(WebSocketRules, TextThatIsNotUtf8ClosesWith1007) {
  for (const char* bytes : {"\x80", "\xff", "\xc0\xaf", "\xe0\x80\xaf", "\xed\xa0\x80",
                            "\xf4\x90\x80\x80", "\xe2\x82"}) {
    expect_failure({{Opcode::text, call_with_id(bytes)}}, 1007);
    expect_failure({{Opcode::text, "ok", false}, {Opcode::continuation, bytes}}, 1007);
  }
  EXPECT_THAT(close_after({CloseFrame{1000, "\xff"}.frame()}).code, ::testing::AnyOf(1002, 1007));
}

TEST_F(WebSocketRules, BinaryThatIsNotUtf8IsOnlyAMalformedMessage) {
  WebSocket socket(server.url());
  socket.send({Opcode::binary, call_with_id("\xff")});
  EXPECT_TRUE(is_error(Json::parse(socket.receive().value_or("{}")), -32600));
  socket.send_text(call_with_id("next"));
  EXPECT_EQ(echoed_id(socket), "next");
}

TEST_F(WebSocketRules, CloseIsAnsweredAndEndsTheConnection) {
  for (const int code : {1000, 1001, 1002, 1003, 1007, 1008, 1009, 1010, 1011, 3000, 4999}) {
    EXPECT_THAT(close_after({CloseFrame{code, "bye"}.frame()}).code, ::testing::AnyOf(code, 1000));
  }
  EXPECT_THAT(close_after({{Opcode::close, ""}}).code, ::testing::AnyOf(0, 1000));
  EXPECT_EQ(close_after({{Opcode::text, "{", false}, CloseFrame{1000, ""}.frame()}).code, 1000);
}

TEST_F(WebSocketRules, CloseCodeThatMayNotBeSentClosesWith1002) {
  for (const int code : {0, 999, 1004, 1005, 1006, 1015, 1016, 1100, 2000, 2999}) {
    expect_failure({CloseFrame{code, ""}.frame()}, 1002);
  }
}

TEST_F(WebSocketRules, CloseCancelsWorkEvenIfTheClientKeepsItsSocket) {
  Origin origin;
  RpcClient client(server);
  client.start(get(origin.url()));
  Exchange exchange = origin.next();
  client.websocket().send(CloseFrame{1000, ""}.frame());
  EXPECT_TRUE(exchange.closes_within());
}

TEST_F(WebSocketRules, OfferedSubprotocolsAndExtensionsAreNotTakenUp) {
  const WebSocket socket(server.url(),
                         {.headers = {{"Sec-WebSocket-Protocol", "chat"},
                                      {"Sec-WebSocket-Extensions", "permessage-deflate"}}});
  EXPECT_EQ(socket.handshake().status, 101);
  EXPECT_EQ(socket.handshake().header("sec-websocket-protocol"), std::nullopt);
  EXPECT_EQ(socket.handshake().header("sec-websocket-extensions"), std::nullopt);
}

}  // namespace
}  // namespace exec_server::test
