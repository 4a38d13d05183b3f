#include "http_runner/recording/record/finder.h"

#include "http_runner/recording/record/escapes.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

using Place = NamedValue::Place;

bool is_hidden_already(std::string_view value) {
  return value.find(kRedacted) != std::string_view::npos || holds_stand_in(value);
}

// Where a vague name is likelier to mean something else: a signature under a document, the key of
// an object in a listing, a variable of a program.
bool can_name_credential(NameSays says, Place place) {
  if (says == NameSays::only_in_url) return place == Place::parameter;
  if (says == NameSays::perhaps) return place == Place::parameter || place == Place::member;
  return says == NameSays::surely;
}

// Under these a request also has a currency's symbol, or a cookie that it asks to be set.
bool is_vague_here(const NamedValue& named, std::string_view value) {
  constexpr std::size_t kLongestSymbol = 5;
  const std::string name = spell_name(named.name);
  if (name == "cookie") return named.place != Place::member;
  return name.ends_with("token") &&
         (is_public_address(value) ||
          (value.size() <= kLongestSymbol && std::ranges::all_of(value, is_capital)));
}

// A call, a member, or a name with a digit in it, as in token = this.v2.get().
bool is_code(std::string_view value) {
  return value.find_first_of("([{`") != std::string_view::npos ||
         (!looks_random(value) && value.find_first_of("._-$") != std::string_view::npos);
}

// For a value under any name in a document that is a secret as a whole, as a vault returns one.
bool is_stored_secret(std::string_view value) {
  return looks_random(value) && !looks_like_id(value) && !is_hidden_already(value);
}

}  // namespace

CredentialFinder::CredentialFinder(RedactionRules rules) : rules_(std::move(rules)) {}

CredentialFinder::Findings CredentialFinder::find(const Passage& passage, KnownValues& known) {
  Findings found;
  const auto add = [&](const std::optional<TextSpan>& span, Finding finding) {
    if (!span) return;
    finding.span = *span;
    found.credentials.push_back(std::move(finding));
  };
  std::vector<TextSpan> found_documents;  // in strings that have a secret's name
  for_each_reading(passage.text, [&](std::string_view text, int depth, const ToSource& to_source) {
    const std::vector<TextSpan> documents = joined(found_documents);
    const auto take = [&](const NamedValue& named) {
      if (read(named).choice == Choice::keep) {
        if (const auto span = to_source(named.span)) found.kept.push_back(*span);
      } else if (auto finding =
                     judge(named, unescaped(part_of(text, named.span)), passage.side, known)) {
        add(to_source(named.span), std::move(*finding));
      } else if (const auto span = to_source(named.span)) {
        const std::string_view value = part_of(text, named.span);
        if (read(named).says == NameSays::surely && is_document(unescaped(value))) {
          found_documents.push_back(*span);
        } else if (overlaps(documents, *span) && is_stored_secret(unescaped(value))) {
          add(span, {.label = std::string(named.name)});
        }
      }
    };
    if (depth == 0) std::ranges::for_each(passage.named, take);
    const auto is_wanted = [&](std::string_view name) {
      const Name meaning = read(name);
      return !documents.empty() || meaning.says >= NameSays::only_in_url ||
             meaning.choice != Choice::none;
    };
    if (!is_binary(text)) {
      find_named_values(
          text, depth == 0 || passage.kind == TextKind::program ? passage.kind : TextKind::other,
          is_wanted, take);
    }

    std::vector<Shape> shapes;
    find_shapes(text, shapes);
    for (const auto& [span, what] : shapes) {
      if (!is_hidden_already(part_of(text, span)))
        add(to_source(span), {.label = std::string(what)});
    }
    std::vector<TextSpan> matches;
    for (const Pattern& pattern : rules_.patterns) {
      pattern.find_all(text, matches);
    }
    for (const TextSpan span : matches) {
      if (!is_hidden_already(part_of(text, span)) && !is_placeholder(part_of(text, span))) {
        add(to_source(span), {.label = "--redact-pattern", .counts_anywhere = true});
      }
    }
  });
  std::erase_if(found.credentials, [&, kept = joined(found.kept)](const Finding& one) {
    return overlaps(kept, one.span);
  });
  return found;
}

CredentialFinder::Name CredentialFinder::read(std::string_view name) {
  constexpr std::size_t kMostRemembered = 10'000;
  if (names_.size() > kMostRemembered) names_.clear();
  const auto [place, is_new] = names_.try_emplace(std::string(name));
  if (!is_new) return place->second;
  // As in user[password].
  const std::string_view inner =
      name.ends_with(']') ? name.substr(0, name.size() - 1).substr(name.rfind('[') + 1) : name;
  const auto is_it = [&](const std::string& own) {
    const bool has_same_words = own.find_first_of("0123456789") == std::string::npos &&
                                name.find_first_of("0123456789") == std::string_view::npos &&
                                !spell_name(own).empty() && spell_name(own) == spell_name(inner);
    return equals_ignoring_case(own, name) || equals_ignoring_case(own, inner) || has_same_words;
  };
  const Choice choice = std::ranges::any_of(rules_.names, is_it)        ? Choice::redact
                        : std::ranges::any_of(rules_.kept_names, is_it) ? Choice::keep
                                                                        : Choice::none;
  return place->second = {read_name(name), choice};
}

CredentialFinder::Name CredentialFinder::read(const NamedValue& named) {
  Name name = read(named.name);
  if (name.choice == Choice::none && !named.header.empty()) name.choice = read(named.header).choice;
  return name;
}

std::optional<CredentialFinder::Finding> CredentialFinder::judge(const NamedValue& named,
                                                                 std::string_view value, Side side,
                                                                 KnownValues& known) {
  const Name name = read(named);
  if (is_hidden_already(value) || value.find_first_not_of("*7") == std::string_view::npos)
    return std::nullopt;
  Finding finding{.label = std::string(named.name)};
  if (name.choice == Choice::redact) {
    finding.counts_anywhere = true;
    return finding;
  }
  // A cookie that looks random is a session's, whatever it is called.
  const bool is_cookie = named.place == Place::cookie;
  const NameSays says = is_vague_here(named, value) ? NameSays::perhaps
                        : is_cookie                 ? std::max(name.says, NameSays::perhaps)
                                                    : name.says;
  if (is_placeholder(value) || (side == Side::response && is_document(value)) ||
      !can_name_credential(says, is_cookie ? Place::parameter : named.place))
    return std::nullopt;
  // Stores and listings have keys too.
  if (says == NameSays::perhaps && named.place == Place::member &&
      spell_name(named.name).ends_with("key") && looks_like_id(value))
    return std::nullopt;
  const std::string_view secret = part_of(value, secret_part(value));
  if (says != NameSays::surely) {
    finding.is_guess = !is_cookie;
    return looks_random(secret) ? std::optional(finding) : std::nullopt;
  }
  // An origin also sends labels and errors under such names, and a program has variables.
  const bool is_sure = side == Side::request && named.place != Place::assignment;
  const bool is_label = spell_name(named.name).ends_with(to_lower(value));
  const bool is_evident =
      (may_be_random(secret) && !(named.place == Place::assignment && is_code(secret))) ||
      (!is_label && known.lookup(secret) != nullptr);
  return is_sure || is_evident ? std::optional(finding) : std::nullopt;
}

}  // namespace exec_server::recording
