#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "support/clock.h"
#include "support/result.h"
#include "support/text.h"

namespace exec_server {

// A command's flags, on CLI11. This keeps that slow header in one file, and gives every command
// the same units and the same wording. `names` is as in CLI11: "-o,--output", or a bare word for
// a positional argument.
class Flags {
 public:
  using Problem = std::optional<Error>;  // what is wrong with a value, if anything
  using Handler = std::function<Problem(const std::string& value)>;
  enum class Repeat { no, yes };

  // With this and "manual", "bash", "zsh" or "fish" as its arguments, parse() prints the command's
  // part of the manual page or of that shell's completion script. A third argument is another
  // command's name to print it under.
  static constexpr const char* kDescribe = "--describe-for";

  Flags(const std::string& command, const std::string& description, const std::string& footer = "");
  ~Flags();

  // The heading in --help for the flags added from here on. Those under kUnlisted show nowhere.
  static constexpr const char* kUnlisted = "";
  void section(const std::string& title);

  // What the usage line shows behind the flags, for words that the command reads itself.
  void trailing_words(const std::string& words);

  void toggle(const std::string& names, bool& target, const std::string& help);
  void text(const std::string& names, const std::string& placeholder, std::string& target,
            const std::string& help);
  void list(const std::string& names, const std::string& placeholder,
            std::vector<std::string>& target, const std::string& help);
  // These show the target's present value as the default. Counts and sizes must be positive.
  void count(const std::string& names, std::size_t& target, const std::string& help);
  void size(const std::string& names, std::size_t& target, const std::string& help);
  void duration(const std::string& names, Duration& target, const std::string& help);
  // Handlers run in the order of the command line.
  void custom(const std::string& names, const std::string& placeholder, Handler handler,
              const std::string& help, Repeat repeat = Repeat::no);

  // A flag that has no effect but that its last name is added to `given`, once. It takes a value
  // if it has a placeholder.
  void ignored(const std::string& names, const std::string& placeholder,
               std::vector<std::string>& given, const std::string& help);

  // One of a few words, each standing for a value.
  template <typename T>
  void choice(const std::string& names, std::vector<std::pair<std::string, T>> choices, T& target,
              const std::string& help) {
    std::string words;
    for (const auto& entry : choices) {
      words += (words.empty() ? "" : "|") + entry.first;
    }
    custom(
        names, words,
        [choices, words, &target](const std::string& value) -> Problem {
          for (const auto& entry : choices) {
            if (entry.first != value) continue;
            target = entry.second;
            return std::nullopt;
          }
          return Error{"`" + printable(value) + "` is not one of " + words};
        },
        help);
  }

  // Words that no flag takes go to `target`, in order, instead of being an error.
  void pass_on_rest(std::vector<std::string>& target);

  // Returns the exit status if the command must not run: 0 after --help or --version, and 2
  // after a usage error, which has been printed.
  std::optional<int> parse(std::vector<std::string> arguments);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace exec_server
