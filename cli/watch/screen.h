#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "support/clock.h"
#include "support/json/reader.h"

namespace exec_server {

// What `watch` prints, and what each key means just then. No I/O.
//
// A line of ours begins in the first column. A client's text is only ever ASCII, and stands behind
// the time or behind a bar.
class WatchScreen {
 public:
  using ServerId = std::uint64_t;
  struct Outlets {
    std::function<void(std::string_view text)> print;
    std::function<void(ServerId server, std::uint64_t id, std::string_view answer)> answer;
    std::function<std::size_t()> width;
  };

  // A key that comes sooner after a new question was meant for what was there before.
  static constexpr auto kReadingTime = std::chrono::milliseconds(500);

  WatchScreen(Outlets outlets, bool has_keys) : outlets_(std::move(outlets)), has_keys_(has_keys) {}

  void say(const std::string& line);  // waits until no prompt is shown
  void take_message(ServerId server, const JsonValue& message);
  void forget(ServerId server);
  void take_key(char key);

 private:
  struct Matter {
    ServerId server = 0;
    std::uint64_t id = 0;
    std::string summary;
    std::vector<std::string> details;
    std::vector<std::string> block;
    bool is_question = false;
    std::uint64_t count = 0;
  };
  struct Totals {
    std::uint64_t allowed = 0;
    std::uint64_t denied = 0;
  };

  void show_request(ServerId server, const JsonValue& request);
  void add_matter(ServerId server, const JsonValue& params, bool is_question);
  void close(ServerId server, std::uint64_t id, std::string_view outcome);
  void prompt(const Matter& matter);
  void end_prompt();
  void list_denials();
  void list_totals();
  void print_quoted(const std::string& text) const;

  Outlets outlets_;
  bool has_keys_;
  std::deque<Matter> questions_;
  std::deque<Matter> denials_;
  std::vector<Matter> listed_;  // the denials that the digits stand for
  std::size_t page_ = 0;
  std::optional<Matter> shown_;
  TimePoint shown_at_;
  bool is_answered_ = false;      // and the server has yet to confirm it
  std::deque<std::string> held_;  // lines that wait for the prompt to end
  std::size_t left_out_ = 0;
  std::map<std::string, Totals> totals_;
};

}  // namespace exec_server
