#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "http_runner/recording/conversation/answer.h"
#include "http_runner/recording/match/traits.h"

namespace exec_server::recording {

// The entries of all files, indexed so that finding one costs the same however many there are.
// Any thread may use what is const, each with a reader of its own that has the rules kMatchedJson.
class Catalog {
  struct Group;

 public:
  // The entries that a request equals.
  struct Lookup {
    std::vector<std::pair<Group*, std::size_t>> groups;  // each with the request's variant
    std::shared_ptr<const Conversation> conversation;
    HeaderPrint headers;  // only if there is a choice
    std::uint64_t hint = 0;
  };

  Catalog(std::vector<Archive> archives, MatchRules rules, bool repeats_last);

  Lookup find(const Request& request, JsonReader& reader) const;
  // The next answer, which is now used, or null.
  const Answer* take(const Lookup& lookup);
  // The same for an answer to a question, but only if a call that was replayed has asked it.
  const Answer* take_asked(const Lookup& lookup);
  // Why take() gives nothing: the nearest entry, and what differs.
  std::string explain_miss(const Request& request, JsonReader& reader,
                           const TextSet& secrets = TextSet()) const;

  const std::vector<Answer>& answers() const { return answers_; }
  const MatchRules& rules() const { return rules_; }
  bool repeats_last() const { return repeats_last_; }
  // All that the request equals, used or not.
  static Answers all_of(const Lookup& lookup);
  // Whether any entry could answer a request to this URL.
  bool covers(const Url& url) const;
  // Whether two entries of this file answer the same request.
  bool has_equal_requests(const Archive& archive) const;
  const std::vector<Archive>& archives() const { return archives_; }
  // After this it can find nothing. Its answers still point to the entries, which stay in place.
  std::vector<Archive> release_archives() { return std::move(archives_); }

 private:
  struct Queue {
    Answer* next_unused();
    // Of the next few that are unused, the first whose headers are nearest.
    Answer* nearest_unused(const HeaderPrint& asked);

    std::vector<Answer*> answers;  // those before `next` are used, and in no order
    std::size_t next = 0;
    Answer* last = nullptr;
  };
  // The answers to equal requests, in order.
  struct Group {
    Queue all;
    // For two answers or more: by Fingerprint::variant, and by that with the headers.
    std::map<std::size_t, Queue> variants;
    std::map<std::uint64_t, Queue> by_hint;  // those that have one are only here and in `all`
    std::size_t first_variant = 0;
    bool is_for_a_range = false;
    bool is_stub = false;             // it takes any body, or has a pattern for a URL
    std::vector<std::string> frames;  // if any has text around its kRedacted
    // Less for a group that fewer requests fit: how many values are masked, less the text around
    // them.
    std::pair<std::size_t, std::ptrdiff_t> looseness;
  };
  using Index = std::unordered_map<std::string, Group>;

  const Mask& add(Answer& answer, const Entry& entry, JsonReader& reader);
  static void add_variant(Group& group, Answer& answer, std::size_t variant);
  Queue& queue_for(Group& group, std::size_t variant, const Lookup& lookup) const;
  void index_masks(const std::vector<const Mask*>& mask_of_answer, JsonReader& reader);
  bool admits(const Mask& mask, const Url& url) const;
  std::vector<const Mask*> masks_for(const Request& request, const RequestTraits& traits) const;
  std::string describe_nearest(const Request& request, const RequestTraits& traits,
                               const TextSet& secrets) const;

  std::vector<Archive> archives_;
  const MatchRules rules_;
  bool repeats_last_;
  std::vector<Answer> answers_;
  std::set<std::string> hosts_;
  std::set<Mask> masks_;
  mutable Index index_;  // find() hands out its groups for take()
  std::unordered_map<std::string, std::vector<Group*>> framed_;  // by their key without the frames
  // By key, to find the neighbours of a miss. The first miss pays for it.
  mutable std::vector<const Index::value_type*> sorted_;
  mutable std::once_flag is_sorted_;

  // A chat that was redacted has a mask for each turn, and a request cannot be tried under them
  // all. So it is first reduced under their union, which leads to the few that can fit.
  std::vector<const Mask*> always_tried_;
  std::vector<Mask> unions_;  // one that takes any body and one that does not, if there are such
  std::unordered_map<std::size_t, std::set<const Mask*>> masks_by_outline_;
};

}  // namespace exec_server::recording
