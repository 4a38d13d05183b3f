#include "sandbox/network/name_book.h"

#include <gtest/gtest.h>

#include <random>

#include "support/text.h"

namespace exec_server::client {
namespace {

using namespace std::string_literals;

std::string query_for(std::string_view name, char type = 1) {
  std::string query = "id\1\0\0\1\0\0\0\0\0\0"s;
  for (const std::string_view label : split_list(name, '.')) {
    query.append(1, static_cast<char>(label.size())).append(label);
  }
  return query + "\0\0"s + type + "\0\1"s;
}

IpAddress address_for(NameBook& names, std::string_view name) {
  const std::string reply = names.answer(query_for(name)).value_or("none");
  IpAddress address;
  std::copy(reply.end() - 4, reply.end(), address.bytes.begin());
  return address;
}

TEST(NameBook, AnswersWithTheQuestionAsItWasSpelled) {
  NameBook names;
  const std::string with_edns =
      "id\1\x20\0\1\0\0\0\0\0\1\1A\2Bc\0\0\1\0\1\0\0\x29\x10\0\0\0\0\0\0\0"s;
  EXPECT_EQ(
      names.answer(with_edns),
      "id\x81\x80\0\1\0\1\0\0\0\0\1A\2Bc\0\0\1\0\1\xC0\x0C\0\1\0\1\0\0\x0E\x10\0\4\x1C\0\0\1"s);
  EXPECT_EQ(names.host_at({.bytes = {28, 0, 0, 1}}), "a.bc");
}

TEST(NameBook, OtherTypesGetAnEmptySuccess) {
  EXPECT_EQ(NameBook().answer(query_for("a", 28)), "id\x81\x80\0\1\0\0\0\0\0\0\1a\0\0\x1C\0\1"s);
}

TEST(NameBook, AnAddressThatWasNotGivenOutStandsForItself) {
  EXPECT_EQ(NameBook().host_at({.bytes = {28, 0, 0, 1}}), "28.0.0.1");
  EXPECT_EQ(NameBook().host_at(IpAddress{.is_v6 = true}), "[::]");
}

TEST(NameBook, NamesBeyondTheLimitShareAnAddressThatNamesNoHost) {
  NameBook names;
  for (std::size_t number = 1; number <= NameBook::kMaxNames; ++number) {
    ASSERT_EQ(names.host_at(address_for(names, "n" + std::to_string(number))),
              "n" + std::to_string(number));
  }
  EXPECT_EQ(address_for(names, "late"), address_for(names, "later"));
  EXPECT_EQ(names.host_at(address_for(names, "late")), "");
  EXPECT_EQ(names.host_at(address_for(names, "n7")), "n7");
}

TEST(NameBook, ALabelWithADotInItNamesNoHost) {
  NameBook names;
  for (const std::string label : {"a.test", "a.localhost", ".."}) {
    const std::string query = replace_all(query_for(replace_all(label, ".", "_")), "_", ".");
    const std::string reply = names.answer(query).value_or("none");
    IpAddress address;
    std::copy(reply.end() - 4, reply.end(), address.bytes.begin());
    EXPECT_EQ(names.host_at(address), "") << label;
  }
}

TEST(NameBook, MalformedQueriesGetAnErrorAndRepliesGetNothing) {
  NameBook names;
  const std::string query = query_for("a.example");
  const std::string format_error = "id\x81\x81\0\0\0\0\0\0\0\0"s;
  for (std::size_t size = 0; size < query.size(); ++size) {
    EXPECT_EQ(names.answer(query.substr(0, size)).value_or(""), size < 12 ? "" : format_error);
  }
  EXPECT_EQ(names.answer(query_for(std::string(64, 'a'))), format_error);
  EXPECT_EQ(names.answer(query_for(replace_all(std::string(128, 'a'), "a", "a."))), format_error);
  EXPECT_EQ(names.answer(format_error), std::nullopt);
}

TEST(NameBook, NoDamagedQueryGetsAReplyThatUdpCouldNotCarry) {
  NameBook names;
  std::mt19937 random(1);
  for (int round = 0; round < 20'000; ++round) {
    std::string query = query_for("www.a.example") + std::string(random() % 600, '\7');
    query[random() % 31] = static_cast<char>(random());
    ASSERT_LE(names.answer(query).value_or("").size(), 512U);
  }
}

}  // namespace
}  // namespace exec_server::client
