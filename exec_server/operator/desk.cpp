#include "exec_server/operator/desk.h"

#include <fmt/core.h>

#include "support/json/writer.h"

namespace exec_server {
namespace {

void write_acts(JsonWriter& json, const std::vector<Act>& acts) {
  if (acts.empty()) return;
  if (const auto* call = std::get_if<McpCall>(&acts.front())) {
    json.key("mcpMethod").text(call->method);
    if (!call->tool.empty()) json.key("tool").text(call->tool);
    if (!call->shown.empty()) json.key("arguments").text(call->shown);
  } else if (const auto* document = std::get_if<GraphqlDocument>(&acts.front())) {
    json.key("graphql").text(document->shown.empty() ? document->type : document->shown);
  } else {
    json.key("refs").array();
    for (const Act& act : acts) {
      if (const auto* update = std::get_if<RefUpdate>(&act))
        json.text((update->is_delete ? ":" : "") + update->ref);
    }
    json.end();
  }
}

// Without the braces, so that more can join them.
std::string members_of(const HopView& hop, const Grant* grant = nullptr) {
  Buffer out;
  JsonWriter json(out);
  json.object().key("client").text(hop.client).key("method").text(hop.method);
  json.key("url").text(hop.url).key("host").text(hop.host);
  if (hop.kind != RequestKind::ordinary)
    json.key(hop.kind == RequestKind::tunnel ? "tunnel" : "upgrade").boolean(true);
  write_acts(json, hop.acts);
  if (hop.has_unseen_body && hop.acts.empty()) json.key("hasBody").boolean(true);
  if (grant != nullptr) json.key("block").text(grant->block);
  if (grant != nullptr && !grant->asked_by.empty()) json.key("rule").text(grant->asked_by.front());
  return std::string(out.view().substr(1));
}

std::string with_id(std::uint64_t id, std::string_view members, std::string_view more = "") {
  return fmt::format(R"({{"id":{},{}{}}})", id, members, more);
}

std::string count_member(std::uint64_t count) { return fmt::format(R"(,"count":{})", count); }

}  // namespace

void Desk::join(Watcher& watcher) {
  watchers_.push_back(&watcher);
  is_watched_ = true;
  for (const Denial& denial : denials_) {
    watcher.notify("operator/denial",
                   with_id(denial.id, denial.members, count_member(denial.count)));
  }
  for (const auto& [id, question] : questions_) {
    watcher.notify("operator/question", with_id(id, question.members));
  }
}

void Desk::leave(Watcher& watcher) {
  watchers_.remove(&watcher);
  is_watched_ = !watchers_.empty();
  while (!questions_.empty() && std::ranges::none_of(watchers_, &Watcher::can_answer)) {
    close(questions_.begin()->first, Ruling::unwatched);
  }
}

Operator::Ticket Desk::ask(HopView hop, Grant grant, OnRuling on_ruling) {
  const Ticket ticket = ++last_ticket_;
  post_([this, matter = Matter{0, members_of(hop, &grant), grant, hop.has_unseen_body}, ticket,
         on_ruling = std::move(on_ruling)] { add_question(matter, ticket, on_ruling); });
  return ticket;
}

void Desk::add_question(Matter matter, Ticket ticket, OnRuling on_ruling) {
  for (auto& [id, question] : questions_) {
    if (matter.is_unique || question.members != matter.members || question.grant != matter.grant)
      continue;
    question.askers.emplace(ticket, std::move(on_ruling));
    return;
  }
  const std::size_t hash = std::hash<std::string>()(matter.members);
  for (const auto& [refused, by] : refused_) {
    if (refused == hash) return on_ruling(Ruling::no, by);
  }
  if (std::ranges::none_of(watchers_, &Watcher::can_answer))
    return on_ruling(Ruling::unwatched, "");
  if (questions_.size() == kMaxQuestions) return on_ruling(Ruling::too_many, "");
  const std::uint64_t id = matter.id = ++last_id_;
  Question& question = questions_.emplace(id, Question{std::move(matter)}).first->second;
  question.askers.emplace(ticket, std::move(on_ruling));
  question.expiry = std::make_unique<Timer>(loop_, [this, id] { close(id, Ruling::timeout); });
  question.expiry->start(kPatience);
  tell_all("operator/question", with_id(id, question.members));
}

void Desk::withdraw(Ticket ticket) {
  post_([this, ticket] {
    for (auto& [id, question] : questions_) {
      if (question.askers.erase(ticket) > 0 && question.askers.empty()) return close(id, {});
    }
  });
}

void Desk::close(std::uint64_t id, std::optional<Ruling> ruling, const std::string& by) {
  const auto node = questions_.extract(id);
  for (const auto& [ticket, on_ruling] : node.mapped().askers) {
    on_ruling(ruling.value_or(Ruling::no), by);
  }
  tell_all("operator/closed", with_id(id, fmt::format(R"("answer":"{}","by":{})",
                                                      ruling ? to_string(*ruling) : "withdrawn",
                                                      by.empty() ? "null" : json_string(by))));
}

std::optional<Error> Desk::answer(std::uint64_t id, Ruling ruling, const std::string& by) {
  if (ruling == Ruling::run && grants_.size() == kMaxGrants)
    return Error{fmt::format("there are {} grants already; put them in the policy", kMaxGrants)};
  if (const auto denial = std::ranges::find(denials_, id, &Denial::id); denial != denials_.end()) {
    if (ruling != Ruling::run) return Error{"a denial takes only the answer `run`"};
    add_grant(Grant(denial->grant), by);
    return std::nullopt;
  }
  const auto found = questions_.find(id);
  if (found == questions_.end()) return Error{"that question is no longer open"};
  const Matter matter = found->second;
  close(id, ruling, by);
  if (ruling == Ruling::run) add_grant(matter.grant, by);
  if (ruling == Ruling::no && !matter.is_unique)
    refused_.emplace_back(std::hash<std::string>()(matter.members), by);
  if (refused_.size() > kMaxGrants) refused_.pop_front();
  return std::nullopt;
}

void Desk::add_grant(const Grant& grant, const std::string& by) {
  if (const auto denial = std::ranges::find(denials_, grant, &Denial::grant);
      denial != denials_.end()) {
    tell_all("operator/closed", with_id(denial->id, R"("answer":"run","by":)", json_string(by)));
    denials_.erase(denial);
  }
  if (std::ranges::count(grants_, grant) > 0) return;
  grants_.push_back(grant);
  on_grant_();
}

void Desk::note_outcome(HopView hop, int status, std::string_view error) {
  // Arguments are for questions alone.
  for (Act& act : hop.acts) {
    if (auto* call = std::get_if<McpCall>(&act)) call->shown.clear();
    if (auto* document = std::get_if<GraphqlDocument>(&act)) document->shown.clear();
  }
  post_unless_busy(
      [this, params = fmt::format("{{{},{}}}", members_of(hop),
                                  status != 0 ? fmt::format(R"("status":{})", status)
                                              : fmt::format(R"("error":"{}")", error))] {
        tell_all("operator/request", params);
      });
}

void Desk::note_denial(HopView hop, Grant grant) {
  post_unless_busy(
      [this, matter = Matter{0, members_of(hop, &grant), grant}] { add_denial(matter); });
}

void Desk::add_denial(Matter matter) {
  auto denial = std::ranges::find(denials_, matter.grant, &Denial::grant);
  if (denial == denials_.end()) {
    if (denials_.size() == kMaxDenials) {
      tell_all("operator/closed",
               with_id(denials_.front().id, R"("answer":"withdrawn","by":null)"));
      denials_.pop_front();
    }
    matter.id = ++last_id_;
    denial = denials_.insert(denials_.end(), Denial{std::move(matter)});
  }
  tell_all("operator/denial", with_id(denial->id, denial->members, count_member(++denial->count)));
}

void Desk::tell_all(std::string_view method, const std::string& params) {
  for (Watcher* watcher : watchers_) {
    watcher->notify(method, params);
  }
}

// Other loops can make these faster than this one takes them.
void Desk::post_unless_busy(std::function<void()> task) {
  constexpr std::size_t kMaxBacklog = 10'000;
  if (backlog_ >= kMaxBacklog) return;
  ++backlog_;
  post_([this, task = std::move(task)] {
    --backlog_;
    task();
  });
}

}  // namespace exec_server
