#include <fcntl.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "tests/common/harness.h"

namespace exec_server::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kCutResponse = "HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\nhalf";

class FetchCommand : public testing::Test {
 protected:
  Arguments command(Arguments arguments) const {
    arguments.insert(arguments.begin(), {server_binary(), "fetch"});
    return arguments;
  }
  ProcessOptions options() const { return {.environment = {{"EXEC_SERVER_URL", server.url()}}}; }
  Finished fetch(const Arguments& arguments, std::string_view input = {}) const {
    return run_program(command(arguments), options(), input);
  }
  std::ptrdiff_t count_files() const {
    return std::distance(std::filesystem::directory_iterator(files.path()), {});
  }

  Origin origin;
  Server server{{"--max-message-size", "1MiB"}};
  TempDir files;
};

TEST_F(FetchCommand, WritesTheBodyAsItIsUnlessToldToDecode) {
  const std::string body = noise(5 * MiB);
  const auto result = fetch({origin.on("/", respond_with(404, body))});
  EXPECT_EQ(result.status, 0);
  EXPECT_TRUE(result.output == body);
  EXPECT_EQ(result.errors, "");
  EXPECT_EQ(origin.last_request().header("accept-encoding"), std::nullopt);

  const auto url =
      origin.on("/z", respond_with(200, gzipped("text"), {{"content-encoding", "gzip"}}));
  EXPECT_EQ(fetch({url}).output, gzipped("text"));
  EXPECT_EQ(fetch({"--compressed", origin.authority() + "/z"}).output, "text");
}

TEST_F(FetchCommand, PrintsHeadsAndFollowsOnlyWhenAsked) {
  const auto url = origin.on("/a", redirect_to(origin.on("/b", respond_with(200, "B"))));
  EXPECT_THAT(fetch({"-i", url}).output, StartsWith("HTTP/1.1 302 Status\r\n"));
  EXPECT_EQ(fetch({"-fsSLi", url}).output, "HTTP/1.1 200 Status\r\ncontent-length: 1\r\n\r\nB");
  EXPECT_EQ(fetch({"-IL", url}).output, "HTTP/1.1 200 Status\r\ncontent-length: 1\r\n\r\n");
  EXPECT_EQ(origin.last_request().method, "HEAD");
}

TEST_F(FetchCommand, RefusesBadInputBeforeSendingAnything) {
  const auto url = origin.url();
  EXPECT_EQ(fetch({}).status, 2);
  EXPECT_EQ(fetch({url, url}).status, 2);
  EXPECT_EQ(fetch({"-H", "no colon", url}).status, 2);
  EXPECT_EQ(fetch({"-H", "a: b\r\nc: d", url}).status, 2);
  EXPECT_EQ(fetch({"-I", "-d", "x", url}).status, 2);
  EXPECT_EQ(fetch({"ftp://" + origin.authority()}).status, 1);
  EXPECT_EQ(fetch({"http://a b/"}).status, 3);
  EXPECT_EQ(fetch({"-d", "@" + files.path("missing"), url}).status, 26);
  EXPECT_EQ(fetch({"-G", "--data-binary", "@/dev/zero", url}).status, 63);
  EXPECT_EQ(fetch({"-o", files.path("no/folder"), url}).status, 23);
  const auto unnamed = run_exec_server({"fetch", "-s", url});
  EXPECT_EQ(unnamed.status, 2);
  EXPECT_THAT(unnamed.errors, HasSubstr("--server URL or set EXEC_SERVER_URL"));
  EXPECT_EQ(origin.connections(), 0);
}

TEST_F(FetchCommand, ExitsWithCurlsCodes) {
  const Port closed;
  Authority authority;
  const Origin untrusted({.tls = authority.issue()});
  EXPECT_EQ(fetch({"http://unmapped.test/"}).status, 6);
  EXPECT_EQ(fetch({closed.url()}).status, 7);
  // The limit also holds for reaching the server, which must not be what runs out.
  EXPECT_EQ(fetch({"-m", "1.5", origin.url("/hung")}).status, 28);
  EXPECT_EQ(fetch({untrusted.url()}).status, 60);
  EXPECT_EQ(fetch({"-L", origin.on("/loop", redirect_to("/loop"))}).status, 47);
  EXPECT_EQ(fetch({"--server", "ws://" + closed.authority(), origin.url()}).status, 121);
  const Server strict({"--allow", closed.authority()});
  EXPECT_EQ(fetch({"--server", strict.url(), origin.url()}).status, 120);

  const auto cut = fetch({"-s", origin.on("/cut", send_raw(kCutResponse))});
  EXPECT_EQ(std::tie(cut.status, cut.output, cut.errors), std::tuple(18, "half", ""));
  const auto failed = fetch({"-fsS", origin.on("/500", respond_with(500, "oops"))});
  EXPECT_EQ(std::tie(failed.status, failed.output), std::tuple(22, ""));
  EXPECT_THAT(failed.errors, HasSubstr("status 500"));
}

TEST_F(FetchCommand, AFileIsReplacedOnlyByAWholeDownload) {
  const std::string path = files.write("out", "old");
  ::chmod(path.c_str(), 0640);
  std::filesystem::create_symlink(path, files.path("link"));
  EXPECT_EQ(fetch({"-o", path, origin.on("/cut", send_raw(kCutResponse))}).status, 18);
  EXPECT_EQ(fetch({"-fo", files.path("new"), origin.on("/404", respond_with(404))}).status, 22);
  EXPECT_EQ(files.read("out"), "old");

  const auto url = origin.on("/", respond_with(200, "new"));
  EXPECT_EQ(fetch({"-o", files.path("link"), url}).status, 0);
  EXPECT_EQ(files.read("out"), "new");
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms{0640});
  EXPECT_EQ(count_files(), 2);
  EXPECT_EQ(fetch({"-o", "/dev/full", url}).status, 23);
}

TEST_F(FetchCommand, CtrlCCancelsAndLeavesNoFile) {
  Process process(command({"-o", files.path("out"), origin.url()}), options());
  Exchange exchange = origin.next();
  exchange.begin();
  exchange.chunk("some");
  process.signal(SIGINT);
  EXPECT_EQ(process.wait(), 128 + SIGINT);
  EXPECT_TRUE(exchange.closes_within());
  EXPECT_EQ(count_files(), 0);
}

TEST_F(FetchCommand, StreamsAtOnceAndAClosedPipeCancelsEvenASilentOrigin) {
  Process process(command({origin.url()}), options());
  Exchange exchange = origin.next();
  exchange.begin();
  exchange.chunk("no line end");
  EXPECT_EQ(process.output().read_some(), "no line end");
  process.output().close();
  EXPECT_EQ(process.wait(), 23);
  EXPECT_TRUE(exchange.closes_within());
}

TEST_F(FetchCommand, ShowsProgressOnATerminal) {
  UniqueFd terminal(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  ASSERT_TRUE(terminal && ::unlockpt(terminal.get()) == 0);
  Arguments words{"sh", "-c", R"(exec "$@" 2>"$0")", ::ptsname(terminal.get())};
  for (auto& word : command({"-o", files.path("out"), origin.url()})) {
    words.push_back(std::move(word));
  }
  Process process(words, options());
  Exchange exchange = origin.next();
  exchange.write(kCutResponse);
  ByteStream screen(std::move(terminal));
  EXPECT_THAT(screen.read_until("]  40%"), HasSubstr("[#"));
  exchange.write("second");
  screen.read_until("#] 100%");
  EXPECT_EQ(process.wait(), 0);
  EXPECT_EQ(files.read("out"), "halfsecond");
}

TEST_F(FetchCommand, TakesCurlsOtherEverydayFlags) {
  const auto url = origin.on("/", respond_with(200, "body"));
  EXPECT_EQ(fetch({"-N", "--no-progress-meter", "-A", "tool/1", "-u", "a:b:c", "-X", "PUT", "-X",
                   "DELETE", "-m", "1ms", "-m", "60", url})
                .output,
            "body");
  EXPECT_EQ(origin.last_request().method, "DELETE");
  EXPECT_EQ(origin.last_request().header("user-agent"), "tool/1");
  EXPECT_EQ(origin.last_request().header("authorization"), "Basic YTpiOmM=");
  EXPECT_EQ(fetch({"-u", "nobody", url}).status, 2);
}

TEST_F(FetchCommand, TellsAnEmptyReplyAndATimeoutInCurlsTerms) {
  EXPECT_EQ(fetch({origin.on("/empty", send_raw(""))}).status, 52);
  EXPECT_THAT(fetch({"-m", "1", origin.url("/hung")}).errors,
              HasSubstr("; --max-time sets that limit"));
}

}  // namespace
}  // namespace exec_server::test
