#pragma once

#include <compare>
#include <set>
#include <string>
#include <vector>

#include "http_runner/recording/conversation/conversation.h"
#include "http_runner/recording/options.h"

namespace exec_server::recording {

// In the order that keeps similar requests together when their keys are sorted.
enum class Aspect : std::uint8_t {
  path,
  method,
  origin,
  query,
  header,
  operation,
  form,
  json,
  body,
  range,
  session
};

// One thing about a request that must be equal, in canonical form.
struct Trait {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the generated comparison with 0
  auto operator<=>(const Trait&) const = default;

  Aspect aspect = Aspect::path;
  std::string name;  // of a parameter, a header or a protocol; the position of a path segment
  std::string value;
};

// How a request is compared with one entry.
struct Mask {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the generated comparison with 0
  auto operator<=>(const Mask&) const = default;

  // What the entry does not know, because it was redacted or never given.
  std::set<std::pair<Aspect, std::string>> unknown_values;
  JsonPlaces unknown_strings;
  bool takes_any_body = false;
  bool has_unknown_segments = false;  // so the path is one value
  std::string url_pattern;
  // What counts only for some entries.
  std::set<std::string> operations;  // the names of such headers
  bool compares_range = false;
  bool compares_session = false;
  bool compares_ids = false;
};

struct Fingerprint {
  std::string key() const;  // equal for equal traits only
  // For an entry: what key() leaves out of its frames. Empty if they are no more than kRedacted.
  std::string frames_key() const;

  std::vector<Trait> traits;  // sorted
  // What stands at the masked places. In an entry these are frames: texts that hold kRedacted.
  std::vector<std::string> masked;
  // A hash of what may differ in a match, but makes one equal request a better match than another.
  std::size_t variant = 0;
};

// What a body is read with. Beyond these limits it is compared byte for byte.
constexpr JsonRules kMatchedJson{.max_values = std::size_t{1} << 20U};

// A request, read once and reduced to what the rules compare. It uses `reader` while it lives. A
// body that is still a source equals no other.
class RequestTraits {
 public:
  RequestTraits(const MatchRules& rules, const Request& request, JsonReader& reader);

  // Whether the URL fits the mask's pattern is for the caller to ask.
  Fingerprint under(const Mask& mask) const;
  // `entry` is the one whose request this is.
  Mask mask_of(const Entry& entry) const;
  const std::shared_ptr<Conversation>& conversation() const { return conversation_; }

 private:
  std::string with_masks(std::string_view text) const;
  void add_url();
  void add_headers();
  void add_body(JsonReader& reader);
  std::string canonical_body(const Mask& mask, std::vector<std::string>& masked) const;

  const MatchRules& rules_;
  const Request& request_;
  std::vector<Trait> traits_;  // as the request has them, but for a JSON body
  const JsonValue* json_ = nullptr;
  mutable std::string plain_json_;  // its canonical form under a mask that leaves it alone
  std::shared_ptr<Conversation> conversation_;
};

// Tells requests apart that differ only in a hidden value which may be a mere id. Its 16 bits say
// nothing of use about a long random value. It is never 0.
std::uint64_t hint_of(const Request& request);

}  // namespace exec_server::recording
