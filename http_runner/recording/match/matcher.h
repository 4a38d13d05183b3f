#pragma once

#include <compare>
#include <string>
#include <vector>

#include "http_runner/recording/format/entry.h"
#include "http_runner/recording/options.h"
#include "support/json/reader.h"

namespace exec_server::recording {

// In the order that keeps similar requests together when their keys are sorted.
enum class Aspect : std::uint8_t { path, method, origin, query, header, form, json, body };

// One thing about a request that must be equal, in canonical form.
struct Trait {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the generated comparison with 0
  auto operator<=>(const Trait&) const = default;

  Aspect aspect = Aspect::path;
  std::string name;  // of a parameter or header; the position of a path segment
  std::string value;
};

// The traits whose values an entry does not know, because they were redacted or never given. A
// request is compared with that entry under its mask. The name of a `json` trait is a pointer.
using Mask = std::vector<Trait>;

// Reduces requests to what the rules compare.
class Matcher {
 public:
  explicit Matcher(MatchRules rules) : rules_(std::move(rules)) {}

  std::vector<Trait> traits(const Request& request, const Mask& mask);

  // The entry's traits under its own mask, which is put in `mask`.
  std::vector<Trait> traits_of_entry(const Entry& entry, Mask& mask);

  // Equal for equal traits only.
  static std::string key(const std::vector<Trait>& traits);

 private:
  void add_url(const Url& url, std::vector<Trait>& traits) const;
  void add_headers(const Request& request, std::vector<Trait>& traits) const;
  void add_body(const Request& request, const Mask& mask, std::vector<Trait>& traits);
  const JsonValue* parse_json(std::string_view body);

  MatchRules rules_;
  JsonReader json_;
};

}  // namespace exec_server::recording
