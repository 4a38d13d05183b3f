#include <fmt/core.h>
#include <gmock/gmock.h>
#include <zlib.h>

#include "http_runner/inspect/git/push_reader.h"

namespace exec_server::git {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

const std::string kOld(40, 'a'), kNone(40, '0');

std::string line(const std::string& text) { return fmt::format("{:04x}{}", text.size() + 4, text); }
std::string command(const std::string& rest) { return line(kOld + " " + kOld + " " + rest); }

// The refs, or else the doubt.
std::string read_push(std::string_view body, std::size_t step = SIZE_MAX,
                      const Headers& headers = {}) {
  PushReader reader(headers);
  for (; !body.empty() && !reader.read(body.substr(0, step));
       body.remove_prefix(std::min(step, body.size()))) {
  }
  reader.finish();
  std::string refs;
  for (const RefUpdate& update : reader.updates()) {
    refs += fmt::format("{}{} ", update.is_delete ? ":" : "", update.ref);
  }
  return reader.doubt().value_or(refs);
}

TEST(PushReader, ReadsTheCommandsHoweverTheyComeAndNotThePack) {
  const std::string body =
      line("shallow " + kOld + "\n") + command("refs/heads/a\0 report-status"s) +
      line(kOld + " " + kNone + " refs/tags/é\n") + "0000PACK" + command("refs/heads/b");
  for (std::size_t step = 1; step <= body.size(); ++step) {
    EXPECT_EQ(read_push(body, step), "refs/heads/a :refs/tags/é ");
  }
  EXPECT_EQ(read_push("0000"), "");
}

TEST(PushReader, ReadsThroughGzip) {
  std::string plain = command("refs/heads/a") + "0000" + std::string(100'000, 'p'),
              packed(1000, '\0');
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(plain.data()),
                  .avail_in = static_cast<uInt>(plain.size()),
                  .next_out = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_out = 1000};
  deflateInit2(&stream, 6, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY);
  ASSERT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  deflateEnd(&stream);
  EXPECT_EQ(read_push(packed, 3, {{"content-encoding", "gzip"}}), "refs/heads/a ");
  EXPECT_THAT(read_push(packed, 3, {{"content-encoding", "br"}}), HasSubstr("Content-Encoding"));
}

TEST(PushReader, DoubtsWhatAServerCouldReadOtherwise) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {command("refs/heads/a/../main") + "0000", "not a command"},
      {command("refs/heads/a refs/heads/main") + "0000", "not a command"},
      {command("refs/heads/a\n" + kOld) + "0000", "not a command"},
      {command("HEAD") + "0000", "not a command"},
      {command("refs/heads/a") + command("refs/heads/b\0 push-options"s) + "0000", "not a command"},
      {command("refs/heads/a\0 push-options"s) + "0000", "push options"},
      {line("push-cert\0 report-status"s), "signed"},
      {"0000" + command("refs/heads/main") + "0000", "does not begin"},
      {command("refs/heads/a") + "0001", "does not begin"},
      {command("refs/heads/a"), "ends among"}};
  for (const auto& [body, doubt] : cases) {
    EXPECT_THAT(read_push(body), HasSubstr(doubt)) << body;
  }
}

}  // namespace
}  // namespace exec_server::git
