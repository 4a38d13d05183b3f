#include "protocol/event_stream.h"

#include <gtest/gtest.h>

namespace exec_server {
namespace {

TEST(EventStream, EndsAnEventAtABlankLineOfAnyKind) {
  for (const std::string event : {"data: 1\n\n", "id: 1\r\ndata: 1\r\n\r\n", "data: 1\r\r", "\n"}) {
    EXPECT_EQ(find_event_end(event + "data: 2\n\n"), event.size());
  }
  for (const char* unfinished : {"", "data: 1", "data: 1\r\n", "data: 1\nid: 2\n"}) {
    EXPECT_EQ(find_event_end(unfinished), 0);
  }
}

// Where the parts end, if the stream arrives in pieces of `step` bytes.
std::vector<std::size_t> ends_of_parts(std::string_view stream, std::size_t step) {
  EventCutter cutter;
  std::vector<std::size_t> ends;
  for (std::size_t start = 0; start < stream.size(); start += step) {
    std::size_t at = start;
    std::string_view piece = stream.substr(start, step);
    while (const std::size_t size = cutter.read_to_end_of_part(piece)) {
      piece.remove_prefix(size);
      ends.push_back(at += size);
    }
  }
  return ends;
}

TEST(EventCutter, FindsTheSamePartsHoweverTheBytesArrive) {
  const std::vector<std::string> parts = {
      ": alive\n",           ":\r",   "data: 1\ndata: 2\n\n",      "\n",
      "id: 1\r: inside\r\r", ":\r\n", "data: 1\r\ndata::\r\n\r\n", "data: 1\r\n\n"};
  std::string stream;
  std::vector<std::size_t> expected;
  expected.reserve(parts.size());
  for (const std::string& part : parts) {
    expected.push_back((stream += part).size());
  }
  stream += "data: unfinished\r\n: inside\n";
  for (std::size_t step = 1; step <= stream.size(); ++step) {
    std::vector<std::size_t> ends = ends_of_parts(stream, step);
    // A part cannot wait for an LF that may never come, so one that comes late is a part too.
    std::erase_if(ends, [&](std::size_t end) {
      return end % step == 0 && stream.substr(end - 1, 2) == "\r\n";
    });
    EXPECT_EQ(ends, expected) << step;
  }
}

TEST(EventStream, KeepsDataWhereItStands) {
  EXPECT_EQ(event_data_in_place("id: 7\ndata: [1,\n: note\ndata:2]\n\n"),
            "            [1,             2]  ");
}

}  // namespace
}  // namespace exec_server
