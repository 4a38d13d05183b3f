#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "http_runner/recording/format/archive.h"
#include "http_runner/recording/match/matcher.h"

namespace exec_server::recording {

// An entry and its state in this run.
struct Answer {
  // Such as "entry 3 of api.har (GET https://example.com/a)".
  std::string describe() const;

  const Archive* archive = nullptr;
  const Entry* entry = nullptr;
  const Answer* next_of_origin = nullptr;  // the next in its file to begin, to the same origin
  bool is_used = false;
};

// The entries of all files, indexed so that finding one costs the same however many there are.
class Catalog {
 public:
  Catalog(std::vector<Archive> archives, const MatchRules& rules, bool repeats_last);

  // The next answer to this request, which is now used, or null.
  const Answer* take(const Request& request);

  // Why take() gives nothing: the nearest entry, and what differs.
  std::string explain_miss(const Request& request);

  const std::vector<Answer>& answers() const { return answers_; }

 private:
  // The answers to equal requests, in order.
  struct Queue {
    std::vector<Answer*> answers;
    std::size_t next = 0;
  };
  using Index = std::unordered_map<std::string, Queue>;

  void add(const Archive& archive);
  std::vector<Queue*> find_queues(const Request& request);
  std::string describe_nearest(const Request& request);

  std::vector<Archive> archives_;
  Matcher matcher_;
  bool repeats_last_;
  std::vector<Answer> answers_;
  std::set<Mask> masks_;  // few: one for each way in which entries were redacted
  Index index_;
  std::vector<const Index::value_type*> sorted_;  // by key, to find the neighbours of a miss
};

}  // namespace exec_server::recording
