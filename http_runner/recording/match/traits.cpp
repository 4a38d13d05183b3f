#include "http_runner/recording/match/traits.h"

#include <fmt/core.h>

#include "http_runner/recording/coding.h"
#include "http_runner/recording/http_text.h"
#include "support/json/canonical.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

// Each says which operation is asked of an endpoint that has many.
constexpr auto kOperationHeaders = std::to_array<std::string_view>({"x-amz-target", "soapaction"});

bool is_left_out(const Trait& trait, const Mask& mask) {
  const Aspect aspect = trait.aspect;
  if (aspect == Aspect::operation) return !mask.operations.contains(trait.name);
  if (aspect == Aspect::range) return !mask.compares_range;
  if (aspect == Aspect::session) return !mask.compares_session;
  if (aspect == Aspect::form || aspect == Aspect::body) return mask.takes_any_body;
  if (aspect == Aspect::path && mask.has_unknown_segments) return true;
  return !mask.url_pattern.empty() && aspect != Aspect::method && aspect != Aspect::header;
}

}  // namespace

std::string Fingerprint::key() const {
  using namespace std::string_view_literals;
  std::string key;
  for (const Trait& trait : traits) {
    key += static_cast<char>('a' + static_cast<int>(trait.aspect));
    for (const std::string* text : {&trait.name, &trait.value}) {
      // A length in front would do as well, but would sort similar values apart.
      if (text->find('\0') == std::string::npos) {
        key += *text;
      } else {
        key += replace_all(*text, "\0"sv, "\0\1"sv);
      }
      key += "\0\0"sv;
    }
  }
  return key;
}

std::string Fingerprint::frames_key() const {
  if (std::ranges::all_of(masked, [](const std::string& frame) { return frame == kRedacted; }))
    return "";
  std::string key;
  for (const std::string& frame : masked) {
    key += fmt::format("z{}:{}", frame.size(), frame);
  }
  return key;
}

RequestTraits::RequestTraits(const MatchRules& rules, const Request& request, JsonReader& reader)
    : rules_(rules), request_(request) {
  traits_.reserve(8);
  if (rules.method) traits_.push_back({Aspect::method, "", to_upper(request.method)});
  if (rules.url) add_url();
  add_body(reader);
  conversation_ = Conversation::of(request, json_);
  add_headers();
  for (Trait& trait : traits_) {
    if (!rules.masks.empty() && trait.aspect >= Aspect::query)
      trait.value = with_masks(trait.value);
  }
}

Fingerprint RequestTraits::under(const Mask& mask) const {
  Fingerprint print;
  print.traits.reserve(traits_.size() + 1);
  std::vector<const Trait*> unknown;
  const auto vary = [&](std::string_view text) {
    print.variant = 31 * print.variant + std::hash<std::string_view>()(text);
  };
  for (const Trait& trait : traits_) {
    if (is_left_out(trait, mask)) continue;
    const bool is_unknown =
        !mask.unknown_values.empty() && mask.unknown_values.contains({trait.aspect, trait.name});
    print.traits.push_back(
        {trait.aspect, trait.name, is_unknown ? std::string(kRedacted) : trait.value});
    if (is_unknown) unknown.push_back(&trait);
    if (trait.aspect != Aspect::query && trait.aspect != Aspect::form) continue;
    vary(trait.name);
    vary(print.traits.back().value);
  }
  std::ranges::stable_sort(unknown, {},
                           [](const Trait* trait) { return std::tie(trait->aspect, trait->name); });
  for (const Trait* trait : unknown) {
    print.masked.push_back(trait->value);
  }
  if (mask.has_unknown_segments) print.masked.push_back(percent_decode(request_.url.path));
  if (rules_.body && mask.takes_any_body) {
    print.traits.push_back({Aspect::body, "any"});
  } else if (rules_.body && json_ != nullptr) {
    print.traits.push_back({Aspect::json, "", canonical_body(mask, print.masked)});
  }
  if (rules_.url && !mask.url_pattern.empty())
    print.traits.push_back({Aspect::path, "*", mask.url_pattern});
  std::sort(print.traits.begin(), print.traits.end());
  vary(header_value(request_.headers, "range"));
  vary(header_value(request_.headers, "last-event-id"));
  vary(is_conditional(request_.headers) ? "conditional" : "");
  return print;
}

Mask RequestTraits::mask_of(const Entry& entry) const {
  const int status = entry.head.status;
  Mask mask{.takes_any_body = entry.has_any_request_body, .url_pattern = entry.url_pattern};
  for (const Trait& trait : traits_) {
    // A whole body is a right answer to any range.
    if (trait.aspect == Aspect::range) mask.compares_range = status == 206 || status == 416;
    if (trait.aspect == Aspect::operation) mask.operations.insert(trait.name);
    if (trait.aspect == Aspect::session) mask.compares_session = true;
    if (trait.value.find(kRedacted) == std::string::npos) continue;
    if (trait.aspect == Aspect::path && trait.value.find(kRedactedSegments) != std::string::npos)
      mask.has_unknown_segments = true;
    mask.unknown_values.emplace(trait.aspect, trait.name);
  }
  if (json_ != nullptr && rules_.body)
    mask.unknown_strings = JsonPlaces::of_strings(*json_, kRedacted);
  mask.compares_ids = conversation_->keeps_ids(entry);
  return mask;
}

std::string RequestTraits::with_masks(std::string_view text) const {
  std::string result(text);
  for (const Pattern& mask : rules_.masks) {
    std::vector<TextSpan> spans;
    mask.find_all(result, spans);
    std::string masked;
    std::size_t done = 0;
    for (const TextSpan span : spans) {
      masked.append(part_of(result, {std::exchange(done, span.end), span.start}))
          .append("(masked)");
    }
    result = masked.append(result, done);
  }
  return result;
}

void RequestTraits::add_url() {
  const Url& url = request_.url;
  traits_.push_back({Aspect::origin, "",
                     rules_.port ? url.origin() : std::string(url.scheme()) + "://" + url.host});
  std::size_t position = 0;
  // As a whole, since a mask may reach over a slash. One that was escaped still separates nothing.
  const std::string path =
      rules_.masks.empty() ? url.path
                           : with_masks(percent_decode(replace_all(
                                 replace_all(replace_all(url.path, "%25", "%2525"), "%2F", "%252F"),
                                 "%2f", "%252F")));
  for (const std::string_view segment : split_at(std::string_view(path).substr(1), '/')) {
    traits_.push_back({Aspect::path, std::to_string(position++), percent_decode(segment)});
  }
  for (Parameter& parameter : parse_parameters(url.query.value_or(""))) {
    if (is_listed(rules_.ignored_query, parameter.name)) continue;
    traits_.push_back({Aspect::query, std::move(parameter.name), std::move(parameter.value)});
  }
}

void RequestTraits::add_headers() {
  for (const Header& header : request_.headers) {
    const std::string_view value = trim(header.value);
    if (!header.name.empty() && header.name == conversation_->session_header())
      traits_.push_back({Aspect::session, std::string(conversation_->name()), std::string(value)});
    if (is_listed(kOperationHeaders, header.name))
      traits_.push_back({Aspect::operation, header.name, replace_all(value, "\"", "")});
    if (header.name == "range")
      traits_.push_back(
          {Aspect::range, "",
           replace_all(value == kRedacted ? std::string(value) : to_lower(value), " ", "")});
    if (!is_listed(rules_.headers, header.name)) continue;
    // In a file that does not mark bytes, Latin-1 has become UTF-8.
    const std::string text = replace_all(value, multipart_boundary(value), "");
    traits_.push_back(
        {Aspect::header, header.name, is_utf8(text) ? to_latin1(text).value_or(text) : text});
  }
  for (const SecretHeader& header : request_.secret_headers) {
    if (is_listed(rules_.headers, header.name))
      traits_.push_back({Aspect::header, header.name, std::string(kRedacted)});
  }
  if (request_.kind == RequestKind::upgrade)
    traits_.push_back({Aspect::header, "upgrade", "websocket"});
}

void RequestTraits::add_body(JsonReader& reader) {
  const Headers& headers = request_.headers;
  const std::optional<Buffer> decoded = decode_whole(headers, request_.body.bytes());
  const std::string_view body = decoded ? decoded->view() : request_.body.bytes();
  // The content type is not asked, because clients often send none or a wrong one.
  if (starts_like_json(body)) {
    if (const auto root = reader.parse_copy(body)) {
      json_ = *root;
      return;
    }
  }
  if (!rules_.body) return;
  if (request_.body.source() != nullptr) return traits_.push_back({Aspect::body, "unread"});
  if (body.empty()) return;

  const auto add_field = [&](std::string_view name, std::string_view suffix,
                             std::string_view value) {
    if (is_listed(rules_.ignored_fields, name)) return;
    traits_.push_back({Aspect::form, std::string(name).append(suffix), std::string(value)});
  };
  const std::vector<FormPart> parts = parse_multipart(headers, body);
  for (const FormPart& part : parts) {
    add_field(part.name, "", part.content);
    if (part.file_name) add_field(part.name, " (its file name)", *part.file_name);
  }
  if (!parts.empty()) return;
  if (is_form(headers, body) && std::ranges::count(body, '&') < 100'000) {
    for (const Parameter& field : parse_parameters(body)) {
      add_field(field.name, "", field.value);
    }
  } else if (const auto boundary = multipart_boundary(content_type(headers)); !boundary.empty()) {
    traits_.push_back(
        {Aspect::body, "", replace_all(body, "--" + std::string(boundary), "--boundary")});
  } else {
    traits_.push_back({Aspect::body, "", std::string(body)});
  }
}

std::string RequestTraits::canonical_body(const Mask& mask,
                                          std::vector<std::string>& masked) const {
  const bool is_plain = mask.unknown_strings.empty() && !mask.compares_ids;
  if (is_plain && !plain_json_.empty()) return plain_json_;
  JsonValues ignored;
  JsonValues unknown;
  JsonPlaces places;
  for (const std::string& pointer : rules_.ignored_pointers) {
    places.add_pointer(pointer);
  }
  places.find(*json_, ignored);
  conversation_->find_noise(*json_, mask.compares_ids, ignored);
  mask.unknown_strings.find(*json_, unknown);
  std::string text = canonical_json(
      *json_, std::move(ignored), std::move(unknown), kRedacted, &masked,
      rules_.masks.empty() ? RewriteString()
                           : [this](std::string_view part) { return with_masks(part); });
  if (is_plain) plain_json_ = text;
  return text;
}

std::uint64_t hint_of(const Request& request) {
  return 1 + mix_seed(mix_seed(0, request.url.target()), request.body.bytes()) % 0xFFFF;
}

}  // namespace exec_server::recording
