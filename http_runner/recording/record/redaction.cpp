#include "http_runner/recording/record/redaction.h"

#include "http_runner/recording/match/traits.h"
#include "http_runner/recording/record/escapes.h"
#include "http_runner/recording/record/passages.h"
#include "http_runner/secrets/codings.h"
#include "protocol/base64.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

constexpr std::string_view kSecretLabel = "a secret of the policy";

// `edits` are in order. Returns by how much the body has grown.
std::ptrdiff_t edit_body(Buffer& body, std::vector<Piece>& pieces, const std::vector<Edit>& edits) {
  auto edit = edits.begin();
  std::ptrdiff_t growth = 0;
  std::size_t old_end = 0, new_end = 0;
  for (Piece& piece : pieces) {
    old_end += piece.size;
    for (; edit != edits.end() && edit->span.end <= old_end; ++edit) {
      growth +=
          std::ssize(edit->text) - static_cast<std::ptrdiff_t>(edit->span.end - edit->span.start);
    }
    // A piece may end inside a stand-in that is shorter than the escapes that it replaces.
    const bool is_inside = edit != edits.end() && edit->span.start < old_end;
    const std::size_t end =
        (is_inside ? std::min(old_end, edit->span.start + edit->text.size()) : old_end) +
        static_cast<std::size_t>(growth);
    piece.size = end - std::exchange(new_end, end);
  }
  const std::ptrdiff_t old_size = std::ssize(body.view());
  body = Buffer(apply_edits(body.view(), edits));
  return std::ssize(body.view()) - old_size;
}

void forget_checksums(Headers& headers, std::ptrdiff_t growth) {
  const auto length = parse_unsigned(header_value(headers, "content-length"));
  remove_length_and_digests(headers);
  if (length)
    headers.push_back(
        {"content-length", std::to_string(*length + static_cast<std::uint64_t>(growth))});
}

}  // namespace

Redactor::Redactor(RedactionRules rules, MatchRules match, std::uint64_t salt)
    : variables_(rules.variables),
      finder_(std::move(rules)),
      match_(std::move(match)),
      salt_(salt) {}

void Redactor::note_environment() {
  std::multimap<std::string, std::string> variables(variables_.begin(), variables_.end());
  variables.merge(environment_variables());
  for (const auto& [name, value] : variables) {
    const bool is_named = is_named_credential(name, value);
    const auto found = finder_.find({.text = value, .named = {{name, {0, value.size()}}}}, known_);
    if (is_named && found.kept.empty()) note_value(value, {.label = '$' + name}, Side::request);
    for (const CredentialFinder::Finding& finding : found.credentials) {
      note_value(unescaped(part_of(value, finding.span)), {.label = '$' + name}, Side::request);
    }
    // A webhook's address is its credential.
    const std::string_view last_segment = std::string_view(value).substr(value.rfind('/') + 1);
    if (value.starts_with("http") &&
        (is_named || spell_name(name).find("hook") != std::string::npos) &&
        looks_random(last_segment)) {
      note_value(last_segment, {.label = '$' + name}, Side::request);
    }
  }
}

void Redactor::note_response_headers(const Headers& headers) {
  order_ = 0;
  for (const Header& header : headers) {
    note(header_passage(header, Side::response));
  }
}

Redactor::Labels Redactor::redact(Entry& entry, std::span<const std::string> secrets) {
  secrets_ = TextSet(secrets);
  order_ = entry.order;
  known_.make_room();
  const Request& request = entry.request;
  const std::optional<Buffer> decoded_request = decode_whole(request.headers, request.body.bytes());
  const std::string_view request_body =
      decoded_request ? decoded_request->view() : request.body.bytes();
  std::optional<DecodedBody> decoded;
  if (!entry.body.empty() && is_still_encoded(entry.head.headers)) decoded.emplace(entry);

  // All is noted before anything is hidden, because a value may be named only where it comes last.
  const std::string address = request.url.host + request.url.target();
  std::vector<Passage> passages{{address, Side::request, TextKind::url},
                                request_body_passage(request, request_body)};
  for (const Header& header : request.headers) {
    passages.push_back(header_passage(header, Side::request));
    note_login(header);
  }
  for (const Passage& passage : passages) {
    note(passage);
    sightings_.add(passage.text, {.order = order_});
  }
  for (const Header& header : entry.head.headers) {
    note(header_passage(header, Side::response));
  }
  std::vector<std::string_view> received{(decoded ? decoded->bytes : entry.body).view()};
  note(body_passage(entry.head.headers, received.front(), Side::response));
  for (const RecordedMessage& message : entry.messages) {
    note(message_passage(message));
    if (message.is_sent) sightings_.add(message.data, {.order = order_});
    received.push_back(message.is_sent ? std::string_view() : message.data);
  }
  const std::vector<SpeltText> spelt = SpeltText::all_in(received);
  for (const SpeltText& one : spelt) {
    note({one.text(), Side::response});
  }

  const std::uint64_t hint = hint_of(request);
  hide_in_request(entry, request_body);
  take_place(entry, hint);
  const bool has_sent_credential = !hidden_.empty();
  std::vector<std::vector<Edit>> spelt_edits = edits_for_sources(spelt, received.size());
  hide_in_response(entry, decoded ? &*decoded : nullptr, has_sent_credential,
                   std::move(spelt_edits.front()));
  hide_in_messages(entry.messages, std::span(spelt_edits).subspan(1));
  if (!news_after_first_) news_after_first_ = known_.news();
  return std::exchange(hidden_, {});
}

void Redactor::note(const Passage& passage) {
  for (const CredentialFinder::Finding& finding : finder_.find(passage, known_).credentials) {
    const std::string_view written = part_of(passage.text, finding.span);
    note_value(unescaped(written), finding, passage.side);
    const bool may_have_spaces = passage.kind == TextKind::form || passage.kind == TextKind::url;
    if (may_have_spaces && written.find('+') != std::string_view::npos) {
      note_value(unescaped(replace_all(written, "+", " ")), finding, passage.side);
    }
  }
}

void Redactor::note_value(std::string_view value, const CredentialFinder::Finding& finding,
                          Side side) {
  const std::string_view secret = part_of(value, secret_part(value));
  const Sighting first = sightings_.of(secret).value_or(
      Sighting{.order = order_, .is_from_origin = side == Side::response});
  // The origin then only repeats an id that the client chose.
  if (finding.is_guess && side == Side::response && !first.is_from_origin) return;
  known_.add(secret, finding.label, first).is_guess &= finding.is_guess;
  // The names in a document say which of its parts are credentials.
  if (finding.counts_anywhere || (may_be_random(secret) && !is_document(secret)))
    known_.count_anywhere(secret);
}

void Redactor::note_login(const Header& header) {
  Buffer pair;
  if (!header.name.ends_with("authorization") || !to_lower(header.value).starts_with("basic ") ||
      decode_base64(trim(header.value.substr(6)), pair) ||
      finder_.find(header_passage(header, Side::request), known_).credentials.empty()) {
    return;
  }
  const std::string_view text = pair.view(), user = text.substr(0, text.find(':')),
                         password = text.substr(text.find(':') + 1);
  note_value(header.value, {.label = header.name, .counts_anywhere = true}, Side::request);
  // Some services take a key as the user, with any password or none.
  if (password.size() <= 1 || looks_random(user))
    note_value(user, {.label = header.name}, Side::request);
  if (password.size() > 1) note_value(password, {.label = header.name}, Side::request);
}

std::vector<TextSpan> Redactor::find(const Passage& passage, TextSpan spared) {
  CredentialFinder::Findings found = finder_.find(passage, known_);
  std::vector<TextSpan> spans = find_under_escapes(
      passage.text,
      [&](std::string_view text, std::vector<TextSpan>& known) { known_.find(text, known); });
  for (const CredentialFinder::Finding& finding : found.credentials) {
    const std::string value = unescaped(part_of(passage.text, finding.span));
    if (!finding.is_guess || known_.lookup(part_of(value, secret_part(value))) != nullptr)
      spans.push_back(finding.span);
  }
  if (spared.end > spared.start) found.kept.push_back(spared);
  std::erase_if(spans, [kept = joined(std::move(found.kept))](TextSpan span) {
    return overlaps(kept, span);
  });
  std::ranges::move(find_under_escapes(passage.text,
                                       [&](std::string_view text, std::vector<TextSpan>& secret) {
                                         secrets_.find_all(text, secret);
                                       }),
                    std::back_inserter(spans));
  return fit_to_json(passage.text, joined(std::move(spans)));
}

// `text` gets what `written` stands for.
KnownValues::Value& Redactor::value_at(std::string_view written, std::string& text) {
  for (const std::string& reading :
       {unescaped(written), std::string(written), unescaped(replace_all(written, "+", " "))}) {
    text = reading;
    if (KnownValues::Value* value = known_.lookup(text)) return *value;
  }
  text = unescaped(written);
  KnownValues::Value& value = known_.add(
      text, secrets_.find_next(text, 0) ? kSecretLabel : "a known value", {.order = order_});
  value.is_guess = false;
  return value;
}

std::vector<Edit> Redactor::edits_for(const Passage& passage, TextSpan spared) {
  std::vector<Edit> edits;
  for (const TextSpan span : find(passage, spared)) {
    const TextSpan part = secret_part(part_of(passage.text, span));
    const TextSpan secret{span.start + part.start, span.start + part.end};
    std::string text;
    KnownValues::Value& value = value_at(part_of(passage.text, secret), text);
    hidden_.insert(value.label);
    // In replay, a client has the stand-in only for what an earlier response gave it.
    const Sighting& first = value.first;
    if (passage.side == Side::request &&
        (!first.is_from_origin || first.order >= order_ || text.size() < kShortestMarkedStandIn)) {
      has_hidden_a_guess_ |= value.is_guess && looks_random(text);
      edits.push_back({span, std::string(kRedacted)});
      continue;
    }
    if (value.first.seed == 0) value.first.seed = place_ = mix_seed(place_, 1);
    edits.push_back(
        {secret, escaped_like(known_.stand_in_for(text, value), part_of(passage.text, secret))});
  }
  return edits;
}

std::string Redactor::hide(const Passage& passage, TextSpan spared) {
  return apply_edits(passage.text, edits_for(passage, spared));
}

// `body` is the entry's, but decoded. It takes that one's place only if it holds a credential.
void Redactor::hide_in_request(Entry& entry, std::string_view body) {
  Request& request = entry.request;
  has_hidden_a_guess_ = false;
  if (const std::vector<Edit> edits = edits_for(request_body_passage(request, body));
      !edits.empty()) {
    entry.set_request_body(apply_edits(body, edits));
    // They would let a short password be guessed.
    remove_length_and_digests(request.headers);
  }
  const bool body_has_a_guess = has_hidden_a_guess_;
  for (Header& header : request.headers) {
    if (const Passage passage = header_passage(header, Side::request); !passage.text.empty())
      header.value = hide(passage, host_in(header));
  }
  has_hidden_a_guess_ = body_has_a_guess;  // a hint covers no header
  for (const SecretHeader& secret : std::exchange(request.secret_headers, {})) {
    request.headers.push_back({secret.name, std::string(kRedacted)});
  }

  // With its host, by which a webhook is known.
  Url& url = request.url;
  const std::string address = url.host + url.path;
  std::vector<Edit> edits =
      edits_for({address, Side::request, TextKind::url}, {0, url.host.size()});
  std::erase_if(edits, [&](const Edit& edit) { return edit.span.end <= url.host.size() + 1; });
  for (Edit& edit : edits) {
    edit.span.start = std::max(edit.span.start, url.host.size() + 1);
    const bool has_slash = part_of(address, edit.span).find('/') != std::string_view::npos;
    if (has_slash && edit.text == kRedacted) edit.text = kRedactedSegments;
  }
  url.path = apply_edits(address, edits).substr(url.host.size());
  if (url.query) url.query = hide({*url.query, Side::request, TextKind::url});
}

// Stand-ins follow from what was asked, which no other entry changes and no sorting.
void Redactor::take_place(Entry& entry, std::uint64_t hint) {
  JsonReader reader(kMatchedJson);
  const RequestTraits traits(match_, entry.request, reader);
  Mask mask = traits.mask_of(entry);
  mask.compares_session = false;
  Fingerprint print = traits.under(mask);
  // The port of a test's server is new in every run.
  std::erase_if(print.traits, [](const Trait& trait) { return trait.aspect == Aspect::origin; });
  const std::uint64_t request = mix_seed(mix_seed(salt_, entry.request.url.host), print.key());
  Equals& equals = equal_requests_.try_emplace(request, Equals{0, hint}).first->second;
  place_ = mix_seed(request, ++equals.count);
  // One value alone needs none, so a key that changes between runs leaves the file as it is.
  if (has_hidden_a_guess_ && hint != equals.first_hint) entry.hint = hint;
}

// For each of the `count` sources that spell `texts`.
std::vector<std::vector<Edit>> Redactor::edits_for_sources(const std::vector<SpeltText>& texts,
                                                           std::size_t count) {
  std::vector<std::vector<Edit>> edits(count);
  std::uint64_t seed = mix_seed(place_, "spelt");
  for (const SpeltText& spelt : texts) {
    sightings_.add(spelt.text(), {seed = mix_seed(seed, 1), order_, true});
    for (const Edit& edit : edits_for({spelt.text(), Side::response})) {
      spelt.spread(edit, edits);
    }
  }
  return edits;
}

void Redactor::hide_in_response(Entry& entry, DecodedBody* decoded, bool has_sent_credential,
                                std::vector<Edit> spelt_edits) {
  Headers& headers = entry.head.headers;
  const Passage body = body_passage(
      headers, (decoded != nullptr ? decoded->bytes : entry.body).view(), Side::response);
  sightings_.add(body.text, {mix_seed(place_, "body"), order_, true});
  std::vector<Edit> edits = merged(std::move(spelt_edits), edits_for(body));
  for (Header& header : headers) {
    const Passage passage = header_passage(header, Side::response);
    sightings_.add(passage.text, {mix_seed(place_, header.name), order_, true});
    if (!passage.text.empty()) header.value = hide(passage, host_in(header));
  }
  entry.head.status_text = hide({entry.head.status_text, Side::response});
  if (entry.failure) entry.failure->message = hide({entry.failure->message, Side::response});

  if (decoded != nullptr && !decoded->is_all && has_sent_credential) {
    entry.not_recorded = "it cannot be decoded, so it may hide a credential of the request";
    entry.body = Buffer();
    entry.pieces.clear();
    return;
  }
  // A body that hides a credential under its coding is kept decoded.
  if (decoded != nullptr && !edits.empty()) {
    decoded->move_to(entry);
  } else if (decoded != nullptr && !decoded->is_all) {
    edits = edits_for(body_passage(headers, entry.body.view(), Side::response));
  }
  if (!edits.empty()) forget_checksums(headers, edit_body(entry.body, entry.pieces, edits));
}

void Redactor::hide_in_messages(std::vector<RecordedMessage>& messages,
                                std::span<std::vector<Edit>> spelt_edits) {
  auto spelt = spelt_edits.begin();
  for (RecordedMessage& message : messages) {
    if (!message.is_sent)
      sightings_.add(message.data, {place_ = mix_seed(place_, 1), order_, true});
    message.data =
        apply_edits(message.data, merged(std::move(*spelt++), edits_for(message_passage(message))));
  }
}

}  // namespace exec_server::recording
