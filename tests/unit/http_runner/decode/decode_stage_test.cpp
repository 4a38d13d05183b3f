#include "http_runner/decode/decode_stage.h"

#include <gtest/gtest.h>

#include <random>

#include "support/units.h"
#include "tests/common/bytes.h"
#include "tests/unit/http_runner/stage_input.h"

namespace exec_server {
namespace {

std::string compress_as(std::string_view coding, std::string_view plain) {
  return coding == "zstd" ? test::zstd_compressed(plain) : test::gzipped(plain);
}

// The stage between an origin that the test plays and a caller that keeps what it is given.
struct DecodeScene final : Stage, Sink {
  struct OriginTransfer final : Transfer {
    explicit OriginTransfer(DecodeScene& owner) : scene(owner) {}
    void pause() override { scene.is_origin_paused = true; }
    void resume() override { scene.is_origin_paused = false; }
    void cancel(const Failure& /*reason*/) override { scene.is_origin_cancelled = true; }
    DecodeScene& scene;
  };

  explicit DecodeScene(const std::string& coding, bool decompress = true) {
    request.decompress = decompress;
    transfer = stage.start(call.input(request), *this);
    origin->on_head({200, {{"content-encoding", coding}, {"content-length", "1"}, {"etag", "x"}}});
  }

  void send(std::string_view bytes, std::size_t piece = std::string::npos) {
    for (; !bytes.empty() && !is_origin_cancelled; bytes.remove_prefix(piece)) {
      piece = std::min(piece, bytes.size());
      origin->on_data(bytes.substr(0, piece));
    }
  }

  // Returns "whole", or the kind of the failure.
  std::string finish(std::optional<Failure> failure = std::nullopt) {
    if (!is_origin_cancelled) origin->on_end(std::move(failure));
    if (transfer) loop.run();
    return outcome;
  }

  void run_one_turn() {
    Deferred stop(loop, [this] { loop.stop(); });
    stop.schedule();
    loop.run();
  }

  std::unique_ptr<Transfer> start(const StageInput& /*input*/, Sink& sink) override {
    origin = &sink;
    return std::make_unique<OriginTransfer>(*this);
  }
  void on_head(ResponseHead head) override { headers = std::move(head.headers); }
  void on_data(std::string_view bytes) override {
    body += bytes;
    after_data();
  }
  void on_end(std::optional<Failure> failure) override {
    outcome = failure ? to_string(failure->kind) : "whole";
    transfer.reset();
    loop.stop();
  }

  EventLoop loop;
  DecodeStage stage{loop, *this};
  Request request;
  TestCall call;
  Sink* origin = nullptr;
  bool is_origin_paused = false;
  bool is_origin_cancelled = false;
  std::unique_ptr<Transfer> transfer;
  std::function<void()> after_data = [] {};
  Headers headers;
  std::string body;
  std::string outcome;
};

class Decoding : public testing::TestWithParam<std::string> {
 protected:
  static std::string compressed(std::string_view plain) { return compress_as(GetParam(), plain); }
  static std::string letters(std::size_t size) {
    std::mt19937 random(1952);
    std::string text(size, '\0');
    for (char& c : text) {
      c = static_cast<char>('a' + random() % 4);
    }
    return text;
  }

  DecodeScene scene_{GetParam()};
  const std::string bomb_ = std::string(4 * kMiB, 'z');
};

TEST_P(Decoding, EveryMemberArrivesHoweverTheBodyIsSplit) {
  // The first member ends exactly where a piece of output does.
  const std::string plain = letters(64 * kKiB);
  const std::string wire = compressed(plain) + compressed("") + compressed("last");
  for (const std::size_t piece : {1U, 7U, 4096U, 1'000'000U}) {
    DecodeScene scene(GetParam());
    scene.send(wire, piece);
    EXPECT_EQ(scene.finish(), "whole");
    EXPECT_TRUE(scene.body == plain + "last") << piece;
    EXPECT_EQ(scene.headers, (Headers{{"etag", "x"}}));
  }
}

TEST_P(Decoding, ABodyCutAtAnyByteIsAnError) {
  const std::string plain = letters(200);
  const std::string wire = compressed(plain);
  for (std::size_t size = 1; size < wire.size(); ++size) {
    DecodeScene scene(GetParam());
    scene.send(wire.substr(0, size));
    EXPECT_EQ(scene.finish(), "decode") << size;
    EXPECT_TRUE(plain.starts_with(scene.body));
  }
}

TEST_P(Decoding, NoBodyAtAllIsWhole) { EXPECT_EQ(scene_.finish(), "whole"); }

TEST_P(Decoding, DamageComesAfterTheGoodBytesAndStopsTheOrigin) {
  scene_.send(compressed("good") + "this is not a member");
  EXPECT_TRUE(scene_.is_origin_cancelled);
  EXPECT_EQ(scene_.finish(), "decode");
  EXPECT_EQ(scene_.body, "good");
}

TEST_P(Decoding, TheOriginsFailureComesAfterTheBacklog) {
  scene_.send(compressed(bomb_));
  EXPECT_LT(scene_.body.size(), kMiB);
  EXPECT_EQ(scene_.finish(Failure{ErrorKind::truncated}), "truncated");
  EXPECT_TRUE(scene_.body == bomb_);
}

TEST_P(Decoding, APauseHoldsBackTheDecoderAndTheOrigin) {
  scene_.after_data = [this] { scene_.transfer->pause(); };
  scene_.send(compressed(bomb_));
  scene_.run_one_turn();
  EXPECT_LE(scene_.body.size(), 32 * kKiB);

  scene_.after_data = [] {};
  scene_.transfer->resume();
  for (int turn = 0; turn < 1000 && scene_.is_origin_paused; ++turn) {
    scene_.run_one_turn();
  }
  EXPECT_FALSE(scene_.is_origin_paused);
  EXPECT_TRUE(scene_.body == bomb_);
}

TEST_P(Decoding, NothingFollowsACancelFromInsideTheSink) {
  int pieces = 0;
  scene_.after_data = [&] {
    ++pieces;
    scene_.transfer->cancel({ErrorKind::cancelled});
  };
  scene_.send(compressed(bomb_));
  scene_.run_one_turn();
  EXPECT_EQ(pieces, 1);
  EXPECT_TRUE(scene_.is_origin_cancelled);
  EXPECT_EQ(scene_.outcome, "");
}

TEST_P(Decoding, OtherCodingsAndRawRequestsPassUntouched) {
  for (const auto& [coding, decompress] : std::vector<std::pair<std::string, bool>>{
           {GetParam(), false}, {"compress", true}, {GetParam() + ", " + GetParam(), true}}) {
    DecodeScene scene(coding, decompress);
    scene.send(compressed("text"));
    EXPECT_EQ(scene.finish(), "whole");
    EXPECT_EQ(scene.body, compressed("text"));
    EXPECT_EQ(scene.headers.size(), 3U);
  }
}

INSTANTIATE_TEST_SUITE_P(Codings, Decoding, testing::Values("gzip", "zstd"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace exec_server
