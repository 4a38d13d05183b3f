#include "protocol/websocket_frames.h"

#include <gmock/gmock.h>

namespace exec_server {
namespace {

using namespace std::string_literals;

// Each message as "OPCODE CODE DATA", and then the error if there is one.
std::vector<std::string> read_frames(std::string_view bytes, std::size_t step) {
  MessageReader reader(100'000);
  std::vector<std::string> found;
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    for (std::string_view piece = bytes.substr(at, step); !piece.empty();) {
      const auto read = reader.read(piece);
      if (!read) return {read.error().message};
      if (const std::optional<WebSocketMessage>& message = *read) {
        found.push_back(std::to_string(static_cast<int>(message->opcode)) + " " +
                        std::to_string(message->close_code) + " " + message->data);
      }
    }
  }
  return found;
}

TEST(WebSocketFrames, JoinsFragmentsAroundAPingHoweverTheBytesCome) {
  const std::string masked_hello = "\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58";  // RFC 6455, 5.7
  const std::string bytes = "\x01\x02z\xc3\x89\x01p\x80\x01\xa9"s + masked_hello + "\x88\x00"s;
  for (std::size_t step = 1; step <= bytes.size(); ++step) {
    EXPECT_THAT(read_frames(bytes, step),
                testing::ElementsAre("9 0 p", "1 0 zé", "1 0 Hello", "8 0 "));
  }
}

TEST(WebSocketFrames, ReadsWhatItWritesAtEachWidthOfLength) {
  for (const std::size_t size : {0U, 125U, 126U, 65'535U, 65'536U}) {
    const WebSocketMessage message{Opcode::binary, std::string(size, '\xff')};
    EXPECT_THAT(read_frames(frame_start(message) + message.data, 1000),
                testing::ElementsAre("2 0 " + message.data));
  }
  EXPECT_THAT(read_frames(frame_start({Opcode::close, "why", 4001}) + "why", 1),
              testing::ElementsAre("8 4001 why"));
}

TEST(WebSocketFrames, NamesWhatIsWrong) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"\xc1\x01z", "compressed"},
      {"\x80\x01z", "not WebSocket frames"},
      {"\x01\x01z\x81\x01z", "not WebSocket frames"},
      {"\x09\x01z", "not WebSocket frames"},
      {"\x81\x01\xff", "not UTF-8"},
      {"\x82\x7f" + std::string(8, '\xff'), "larger than the limit"}};
  for (const auto& [bytes, cause] : cases) {
    EXPECT_THAT(read_frames(bytes, 1), testing::ElementsAre(testing::HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace exec_server
