#pragma once

#include <set>

#include "http_runner/recording/coding.h"
#include "http_runner/recording/record/finder.h"
#include "http_runner/recording/record/spelt_text.h"

namespace exec_server::recording {

// Takes credentials out of the entries of one run. It finds a credential by its name or its shape,
// and from then on also by its value.
class Redactor {
 public:
  using Labels = std::set<std::string>;

  // `salt` keeps stand-ins apart from those of earlier runs in the same file.
  explicit Redactor(RedactionRules rules, MatchRules match = {}, std::uint64_t salt = 0);

  // Each credential in our own environment is one in the recording too.
  void note_environment();
  // For the head of a response that is still under way.
  void note_response_headers(const Headers& headers);

  // Returns what it has hidden. `secrets` are texts that may stand nowhere. A body that cannot be
  // searched for what its request carried becomes `not_recorded`.
  Labels redact(Entry& entry, std::span<const std::string> secrets);

  // Whether a value has turned out to be a credential after an entry was done.
  bool has_late_news() const { return news_after_first_ && *news_after_first_ != known_.news(); }

 private:
  void note(const Passage& passage);
  void note_value(std::string_view value, const CredentialFinder::Finding& finding, Side side);
  void note_login(const Header& header);
  std::vector<TextSpan> find(const Passage& passage, TextSpan spared = {});
  KnownValues::Value& value_at(std::string_view written, std::string& text);
  std::vector<Edit> edits_for(const Passage& passage, TextSpan spared = {});
  std::string hide(const Passage& passage, TextSpan spared = {});
  void hide_in_request(Entry& entry, std::string_view body);
  std::vector<std::vector<Edit>> edits_for_sources(const std::vector<SpeltText>& texts,
                                                   std::size_t count);
  void hide_in_response(Entry& entry, DecodedBody* decoded, bool has_sent_credential,
                        std::vector<Edit> spelt_edits);
  void hide_in_messages(std::vector<RecordedMessage>& messages,
                        std::span<std::vector<Edit>> spelt_edits);
  void take_place(Entry& entry, std::uint64_t hint);

  std::map<std::string, std::string> variables_;
  CredentialFinder finder_;
  MatchRules match_;
  std::uint64_t salt_;
  KnownValues known_;
  Sightings sightings_;
  struct Equals {
    std::uint64_t count = 0;
    std::uint64_t first_hint = 0;
  };
  std::unordered_map<std::uint64_t, Equals> equal_requests_;
  std::optional<std::size_t> news_after_first_;

  // Of the entry at hand.
  TextSet secrets_;
  std::uint64_t order_ = 0;
  std::uint64_t place_ = 0;  // it changes with each stand-in that is made from it
  Labels hidden_;
  bool has_hidden_a_guess_ = false;
};

}  // namespace exec_server::recording
