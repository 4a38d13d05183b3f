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

TEST(EventStream, KeepsDataWhereItStands) {
  EXPECT_EQ(event_data_in_place("id: 7\ndata: [1,\n: note\ndata:2]\n\n"),
            "            [1,             2]  ");
}

}  // namespace
}  // namespace exec_server
