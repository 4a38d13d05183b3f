#pragma once

#include <unordered_map>

#include "http_runner/credentials/evidence.h"
#include "http_runner/credentials/known_values.h"
#include "http_runner/credentials/named_values.h"
#include "http_runner/recording/options.h"

namespace exec_server::recording {

enum class Side : std::uint8_t { request, response };

// A text of a request or a response.
struct Passage {
  std::string_view text;
  Side side = Side::request;
  TextKind kind = TextKind::other;
  std::vector<NamedValue>
      named;  // what only its reader can tell: a header's name, a cookie's, a part's
};

// Decides which parts of a text are credentials by their names and shapes.
class CredentialFinder {
 public:
  struct Finding {
    TextSpan span;
    std::string label;
    bool counts_anywhere = false;  // whatever it looks like
    bool is_guess = false;         // its name is vague
  };
  struct Findings {
    std::vector<Finding> credentials;
    std::vector<TextSpan> kept;  // by --keep
  };

  explicit CredentialFinder(RedactionRules rules);

  // A value in `known` counts under any credential's name, however it looks.
  Findings find(const Passage& passage, KnownValues& known);

 private:
  enum class Choice : std::uint8_t { none, redact, keep };
  struct Name {
    NameSays says = NameSays::nothing;
    Choice choice = Choice::none;
  };

  Name read(std::string_view name);
  Name read(const NamedValue& named);
  std::optional<Finding> judge(const NamedValue& named, std::string_view value, Side side,
                               KnownValues& known);

  RedactionRules rules_;
  std::unordered_map<std::string, Name> names_;  // as they have been read
};

}  // namespace exec_server::recording
