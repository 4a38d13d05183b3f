#include "cli/watch/screen.h"

#include <fmt/chrono.h>

#include "support/text.h"

namespace exec_server {
namespace {

std::tm local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  ::localtime_r(&now, &parts);
  return parts;
}

constexpr std::size_t kMostHeldLines = 1000;
constexpr std::size_t kMostHosts = 10'000;
constexpr std::size_t kDenialsOnAPage = 9;

// Other characters can turn the text around, hide, or look like ours. A run of spaces could push
// what matters off the screen.
std::string as_ascii(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == ' ' && result.ends_with("    ")) continue;
    byte >= ' ' && byte < 0x7F ? result += c : result += fmt::format("\\x{:02x}", byte);
  }
  return result;
}

std::string cut_to(std::string text, std::size_t size) {
  if (text.size() > size) text.replace(size - 3, text.npos, "...");
  return text;
}

std::string refs_of(const JsonValue& hop) {
  std::string refs;
  for (const JsonValue& ref : hop["refs"]) {
    const bool is_delete = ref.text.starts_with(':');
    refs += fmt::format("{}{}{}", refs.empty() ? "" : ", ", is_delete ? "delete " : "",
                        ref.text.substr(is_delete ? 1 : 0));
  }
  return refs;
}

std::string request_line(const JsonValue& hop) {
  if (hop["tunnel"].is_true()) return fmt::format("a tunnel to {}", hop["host"].text);
  return fmt::format("{} {}", hop["upgrade"].is_true() ? "a WebSocket to" : hop["method"].text,
                     hop["url"].text);
}

std::string summary_of(const JsonValue& hop) {
  const std::string_view call = hop[hop.find("tool") != nullptr ? "tool" : "mcpMethod"].text;
  return as_ascii(trim(fmt::format("{}{} {}", call, refs_of(hop), request_line(hop))));
}

}  // namespace

void WatchScreen::say(const std::string& line) {
  if (!shown_) return outlets_.print(line + '\n');
  held_.size() < kMostHeldLines ? held_.push_back(line) : static_cast<void>(++left_out_);
}

void WatchScreen::take_message(ServerId server, const JsonValue& message) {
  const std::string_view method = message["method"].text;
  const JsonValue& params = message["params"];
  if (const JsonValue* error = message.find("error")) {
    say(fmt::format("Server {} says: {}", server, as_ascii((*error)["message"].text)));
    if (shown_ && shown_->server == server && is_answered_) end_prompt();
  } else if (const JsonValue* folder = message["result"].find("folder")) {
    say(cut_to(fmt::format("Server {} is {}, in {}", server,
                           message["result"]["label"].text.empty()
                               ? fmt::format("process {}", message["result"]["pid"].text)
                               : as_ascii(message["result"]["label"].text),
                           as_ascii(folder->text)),
               outlets_.width()));
  } else if (method == "operator/request") {
    show_request(server, params);
  } else if (method == "operator/question" || method == "operator/denial") {
    add_matter(server, params, method == "operator/question");
  } else if (method == "operator/closed") {
    close(server, params["id"].as_unsigned().value_or(0), params["answer"].text);
  }
}

void WatchScreen::show_request(ServerId server, const JsonValue& request) {
  const std::string host = as_ascii(request["host"].text);
  Totals& totals = totals_[totals_.size() < kMostHosts || totals_.contains(host) ? host : "others"];
  ++(request["error"].is_text("denied") ? totals.denied : totals.allowed);
  const std::string start =
      fmt::format("{:%T} [{}] {:<6} ", local_time(), server,
                  request.find("status") == nullptr ? as_ascii(request["error"].text)
                  : request["tunnel"].is_true()     ? "open"
                                                    : as_ascii(request["status"].text));
  const std::string end = fmt::format("  +{} -{}", totals.allowed, totals.denied);
  const std::size_t room = std::max(outlets_.width(), start.size() + end.size() + 20);
  say(start + cut_to(summary_of(request), room - start.size() - end.size()) + end);
}

void WatchScreen::add_matter(ServerId server, const JsonValue& params, bool is_question) {
  Matter matter{.server = server,
                .id = params["id"].as_unsigned().value_or(0),
                .summary = summary_of(params),
                .is_question = is_question,
                .count = params["count"].as_unsigned().value_or(1)};
  const std::string refs = refs_of(params);
  const std::string_view client = params["client"].text;
  for (const auto& [name, text] : {std::pair("GraphQL", params["graphql"].text),
                                   {"arguments", params["arguments"].text},
                                   {"refs", refs},
                                   {"tool", params["tool"].text},
                                   {"call", params["mcpMethod"].text},
                                   {"body", params["hasBody"].is_true() ? "not shown" : ""},
                                   {"asked by rule", params["rule"].text},
                                   {"client", client == "anonymous" ? "" : client}}) {
    if (!text.empty()) matter.details.push_back(as_ascii(fmt::format("{}: {}", name, text)));
  }
  // What decides comes last, where no long text can push it away.
  matter.details.push_back(as_ascii(request_line(params)));
  std::ranges::transform(split_at(params["block"].text, '\n'), std::back_inserter(matter.block),
                         as_ascii);
  if (is_question) {
    questions_.push_back(std::move(matter));
    if (!shown_) end_prompt();
    return;
  }
  const auto known = std::ranges::find_if(denials_, [&](const Matter& other) {
    return other.server == server && other.id == matter.id;
  });
  if (known != denials_.end()) denials_.erase(known);
  if (denials_.empty() && matter.count == 1 && has_keys_)
    say("Press d to see what was denied, and to grant it.");
  denials_.push_front(std::move(matter));
}

void WatchScreen::close(ServerId server, std::uint64_t id, std::string_view outcome) {
  const auto is_it = [&](const Matter& matter) {
    return matter.server == server && matter.id == id;
  };
  std::erase_if(questions_, is_it);
  std::erase_if(denials_, is_it);
  if (!shown_ || !is_it(*shown_)) return;
  static const std::map<std::string_view, std::string_view> texts = {
      {"once", "Allowed once."},
      {"run", "Granted for this run."},
      {"no", "Denied."},
      {"timeout", "Denied, for want of an answer."}};
  outlets_.print(
      fmt::format("{}\n\n", texts.contains(outcome) ? texts.at(outcome) : "No longer asked."));
  end_prompt();
}

void WatchScreen::forget(ServerId server) {
  const auto is_its = [&](const Matter& matter) { return matter.server == server; };
  std::erase_if(questions_, is_its);
  std::erase_if(denials_, is_its);
  if (shown_ && is_its(*shown_)) close(server, shown_->id, "");
  say(fmt::format("Server {} has ended.", server));
}

void WatchScreen::print_quoted(const std::string& text) const {
  const std::size_t room = outlets_.width() - 4;
  for (std::size_t at = 0; at < text.size(); at += room) {
    outlets_.print(fmt::format("  | {}\n", text.substr(at, room)));
  }
}

void WatchScreen::prompt(const Matter& matter) {
  outlets_.print(fmt::format("\nServer {} {}:\n", matter.server,
                             matter.is_question ? "asks about" : "has denied"));
  for (const std::string& line : matter.details) {
    print_quoted(line);
  }
  outlets_.print("With r, this joins the policy until that server ends:\n");
  for (const std::string& line : matter.block) {
    print_quoted(line);
  }
  if (!has_keys_) return;
  outlets_.print(matter.is_question
                     ? "Press o for once, r for this run, or n for no, within two minutes.\n"
                     : "Press r to grant it for this run, or n to leave it.\n");
  listed_.clear();
  shown_ = matter;
  is_answered_ = false;
  shown_at_ = Clock::now();
}

void WatchScreen::end_prompt() {
  shown_.reset();
  for (const std::string& line : std::exchange(held_, {})) {
    say(line);
  }
  if (left_out_ > 0) say(fmt::format("{} more lines were left out.", std::exchange(left_out_, 0)));
  if (!questions_.empty()) prompt(questions_.front());
  if (!has_keys_) questions_.clear();
}

void WatchScreen::take_key(char key) {
  if (!shown_) {
    if (key == 'd') return list_denials();
    if (key == 't') return list_totals();
    const auto number = static_cast<std::size_t>(key - '1');
    if (key >= '1' && number < listed_.size()) prompt(Matter(listed_[number]));
    return;
  }
  const Matter matter = *shown_;
  if (is_answered_) return;
  if (matter.is_question && Clock::now() < shown_at_ + kReadingTime) return;
  if (key == 'r' || (matter.is_question && (key == 'o' || key == 'n'))) {
    const std::string_view answer = key == 'r' ? "run" : key == 'o' ? "once" : "no";
    outlets_.answer(matter.server, matter.id, answer);
    is_answered_ = true;
  } else if (key == 'n') {
    end_prompt();
  }
}

void WatchScreen::list_denials() {
  const bool has_next_page = !listed_.empty() && (page_ + 1) * kDenialsOnAPage < denials_.size();
  page_ = has_next_page ? page_ + 1 : 0;
  listed_.clear();
  if (denials_.empty()) return say("Nothing that could be granted has been denied.");
  say("Press a number to grant one of these, or d for more:");
  for (std::size_t i = page_ * kDenialsOnAPage;
       i < denials_.size() && listed_.size() < kDenialsOnAPage; ++i) {
    const Matter& denial = listed_.emplace_back(denials_[i]);
    say(cut_to(fmt::format("{} | [{}] {}x {}", listed_.size(), denial.server, denial.count,
                           denial.summary),
               outlets_.width()));
  }
}

void WatchScreen::list_totals() {
  say("Allowed  Denied | Host");
  for (const auto& [host, totals] : totals_) {
    say(cut_to(fmt::format("{:>7} {:>7} | {}", totals.allowed, totals.denied, host),
               outlets_.width()));
  }
}

}  // namespace exec_server
