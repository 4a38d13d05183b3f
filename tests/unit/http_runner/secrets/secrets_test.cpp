#include <random>

#include "http_runner/secrets/frame_scrubber.h"
#include "tests/unit/http_runner/policy/policies.h"

namespace exec_server::policy {
namespace {

// The names of the secrets that the request gets, after "refused" if it named one in vain.
std::string chosen(const Policy& policy, const ClientRequest& request) {
  const SecretChoice choice = policy.choose_secrets(Subject(request, request.client));
  std::string names = choice.refused != nullptr ? "refused" : "";
  for (const SecretUse& use : choice.uses) {
    names += (names.empty() ? "" : " ") + use.secret->name;
  }
  return names;
}

TEST(SecretChoice, PlainHttpNeedsLoopbackOrAPatternThatSaysSo) {
  const std::string text =
      "secret = {env = 'T', hosts = ['a.test', 'http://b.test', '10.0.0.1', 'localhost', '::1']}";
  const Policy policy = policy_of(text);
  for (const char* url : {"https://a.test", "http://b.test", "http://localhost", "http://[::1]"}) {
    EXPECT_EQ(chosen(policy, request_to(url)), "T") << url;
  }
  for (const char* url : {"http://a.test", "http://10.0.0.1", "https://a.test:8443", "https://c"}) {
    EXPECT_EQ(chosen(policy, request_to(url)), "") << url;
  }
  EXPECT_EQ(chosen(policy_of("proxy = 'p:1'\n" + text), request_to("http://localhost")), "");
}

TEST(SecretChoice, AHeaderCarriesTheNamedSecretOrElseTheFirst) {
  const Policy policy = policy_of(R"(secret = [
    {env = "NAMED", hosts = "h", on_request = true},
    {env = "ADMIN", hosts = "h", paths = "/admin", methods = "GET", clients = "ci"},
    {env = "USUAL", hosts = "h"},
    {env = "KEY", hosts = "h", header = "X-Key"}])");
  ClientRequest request = request_to("https://h/admin");
  EXPECT_EQ(chosen(policy, request), "USUAL KEY");
  request.client = "ci";
  EXPECT_EQ(chosen(policy, request), "ADMIN KEY");
  request.secret_headers = {{"authorization", "", "NAMED"}};
  EXPECT_EQ(chosen(policy, request), "NAMED KEY");
  request.secret_headers = {{"x-key", "", "NAMED"}};
  EXPECT_EQ(chosen(policy, request), "refused ADMIN KEY");
}

TEST(SecretForms, CoverBasicUrlAndJsonEncodings) {
  const Secret secret{.basic_user = "git"};
  ASSERT_FALSE(secret.take(std::string("a/b+")));
  EXPECT_EQ(secret.state->value()->sent, "Z2l0OmEvYis=");
  EXPECT_THAT(secret.state->value()->echoes.at(0),
              testing::UnorderedElementsAre("a/b+", "a%2Fb%2B", "a\\/b+", "Z2l0OmEvYis",
                                            "Z2l0OmEvYis=", "Z2l0OmEvYis%3D"));
}

TEST(SecretForms, IncludeALimitedNumberOfEarlierValues) {
  const Secret secret;
  for (int i = 0; i < 40; ++i) {
    ASSERT_FALSE(secret.take("value-" + std::to_string(i / 2)));
  }
  std::vector<std::string> texts;
  secret.state->value()->list_echoes(texts);
  ASSERT_EQ(texts.size(), 1 + SecretValue::kMaxEarlierValues);
  EXPECT_EQ(texts.front(), "value-19");
  EXPECT_EQ(texts.back(), "value-3");
}

TEST(SecretState, HasOneRefreshForAllThatWait) {
  const Secret secret{.source = {.refresh = std::chrono::hours(1)}};
  int woken = 0;
  const auto wake = [&] { ++woken; };
  EXPECT_TRUE(secret.state->await_refresh(wake));
  EXPECT_FALSE(secret.state->await_refresh(wake));
  ASSERT_FALSE(secret.take(std::string("value")));
  EXPECT_EQ(woken, 0);
  secret.state->end_refresh();
  EXPECT_EQ(woken, 2);
  EXPECT_FALSE(secret.state->await_refresh(wake));
  EXPECT_EQ(woken, 3);
}

TEST(Scrubber, TreatsARightGuessAsItDoesAWrongOne) {
  for (const std::string secret : {"held-back", "held back"}) {
    for (const std::string guess : {"held-b", "held b", "held-x", "wrong!"}) {
      const auto seen = [&](const std::string& text) {
        Scrubber scrubber({text});
        const std::string passed(scrubber.feed("line\nyou said " + guess));
        return std::pair(passed, std::string(scrubber.finish(true)));
      };
      EXPECT_EQ(seen(secret), seen(replace_all(secret, "held", "kept"))) << guess;
    }
    EXPECT_EQ(Scrubber({secret}).feed("data: held\n"), "data: held\n");
  }
}

TEST(FrameScrubber, MasksAMessageHoweverItIsCutAndDelaysNoEnd) {
  const std::string frames =
      "\x81\x09the token"
      "\x01\x04"
      "a to\x89\x05token" +
      std::string("\x00\x01k", 3) +
      "\x80\x06"
      "en tok";
  for (std::size_t step = 1; step <= frames.size(); ++step) {
    FrameScrubber scrubber(Scrubber({"token"}));
    MessageReader reader(100);
    std::string seen;
    for (std::size_t at = 0; at < frames.size(); at += step) {
      const std::string clean = *scrubber.feed(frames.substr(at, step));
      for (std::string_view rest = clean; !rest.empty();) {
        if (const auto message = *reader.read(rest)) seen.append(message->data).append("|");
      }
    }
    EXPECT_EQ(seen, "the *****|*****|a ***** tok|") << step;
  }
  EXPECT_FALSE(FrameScrubber(Scrubber({"token"})).feed("\xc1\x01z"));
}

TEST(Scrubber, LeapsOverNoneOfManyLongTexts) {
  std::mt19937 random(5);
  const auto bytes = [&](std::size_t size) {
    std::string text(size, ' ');
    std::generate(text.begin(), text.end(), [&] { return static_cast<char>(random() % 200 + 50); });
    return text;
  };
  for (std::size_t shortest = 4; shortest < 40; ++shortest) {
    std::vector<std::string> texts;
    std::string body;
    std::string expected;
    for (int i = 0; i < 100; ++i) {
      const std::string gap = bytes(random() % 100);
      texts.push_back(bytes(shortest + random() % 20));
      body += gap + texts.back();
      expected += gap + std::string(texts.back().size(), '*');
    }
    Scrubber scrubber(texts);
    std::string streamed;
    for (std::size_t at = 0, size = 0; at < body.size(); at += size) {
      size = 1 + random() % 300;
      streamed += scrubber.feed(std::string_view(body).substr(at, size));
    }
    ASSERT_TRUE(streamed.append(scrubber.finish()) == expected) << shortest;
  }
}

TEST(Scrubber, HoldsBackOnlyTheLastWord) {
  const std::vector<std::string> texts = {"token"};
  Scrubber scrubber(texts);
  EXPECT_EQ(scrubber.feed("data: 1\n\n"), "data: 1\n\n");
  EXPECT_EQ(scrubber.feed("a tok"), "a ");
  EXPECT_EQ(scrubber.feed("e"), "");
  EXPECT_EQ(scrubber.feed("n to"), "***** ");
  EXPECT_EQ(scrubber.feed("p to"), "top ");
  EXPECT_EQ(scrubber.finish(), "to");
  EXPECT_EQ(scrubber.feed("toke"), "");
  EXPECT_EQ(scrubber.finish(true), "****");
}

TEST(Scrubber, MasksHeaderValuesAndLowerCasedNames) {
  const std::vector<std::string> texts = {"ToKen"};
  Headers headers = {{"x-token", "a ToKen, a token"}};
  Scrubber(texts).scrub(headers);
  EXPECT_EQ(headers, (Headers{{"x-*****", "a *****, a token"}}));
}

TEST(Scrubber, MasksEveryOccurrenceHoweverTheStreamIsCut) {
  std::mt19937 random(4);
  const auto letters = [&](std::size_t size) {
    std::string text;
    while (text.size() < size) {
      text += "aab"[random() % 3];
    }
    return text;
  };
  for (int round = 0; round < 2000; ++round) {
    const std::vector<std::string> texts = {letters(1 + random() % 6), letters(3 + random() % 6)};
    const std::string body = letters(random() % 40);
    std::string expected = body;
    for (std::size_t at = 0; at < body.size(); ++at) {
      for (const std::string& text : texts) {
        if (body.substr(at).starts_with(text)) expected.replace(at, text.size(), text.size(), '*');
      }
    }
    Scrubber scrubber(texts);
    std::string streamed;
    for (std::size_t at = 0, size = 0; at < body.size(); at += size) {
      size = 1 + random() % 7;
      streamed += scrubber.feed(std::string_view(body).substr(at, size));
    }
    streamed += scrubber.finish();
    ASSERT_EQ(streamed, expected) << body << ' ' << texts[0] << ' ' << texts[1];
  }
}

}  // namespace
}  // namespace exec_server::policy
