#include "http_runner/recording/match/matcher.h"

#include "http_runner/recording/format/http_text.h"
#include "support/json/canonical.h"
#include "support/json/writer.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::recording {
namespace {

std::string_view multipart_boundary(std::string_view type) {
  return to_lower(type).starts_with("multipart/") ? type_parameter(type, "boundary") : "";
}

bool is_masked(const Mask& mask, Aspect aspect, std::string_view name) {
  return std::any_of(mask.begin(), mask.end(), [&](const Trait& masked) {
    return masked.aspect == aspect && masked.name == name;
  });
}

// MCP clients put ids there that are new in every run.
void ignore_rpc_metadata(const JsonValue& message, JsonValues& ignored) {
  if (message.is(JsonType::array)) {
    for (const JsonValue& item : message) {
      if (item.is(JsonType::object)) ignore_rpc_metadata(item, ignored);
    }
  }
  const JsonValue* params = message.find("params");
  if (message.find("jsonrpc") == nullptr || params == nullptr) return;
  const JsonValue* meta = params->find("_meta");
  if (meta != nullptr) ignored.push_back(meta);
  if (params->is(JsonType::object) && params->size == (meta != nullptr ? 1 : 0)) {
    ignored.push_back(params);
  }
}

}  // namespace

std::vector<Trait> Matcher::traits(const Request& request, const Mask& mask) {
  std::vector<Trait> traits;
  traits.reserve(12);
  if (rules_.method) traits.push_back({Aspect::method, "", to_upper(request.method)});
  if (rules_.url) add_url(request.url, traits);
  add_headers(request, traits);
  if (rules_.body) add_body(request, mask, traits);
  for (Trait& trait : traits) {
    if (is_masked(mask, trait.aspect, trait.name)) trait.value = kRedacted;
  }
  std::sort(traits.begin(), traits.end());
  return traits;
}

std::vector<Trait> Matcher::traits_of_entry(const Entry& entry, Mask& mask) {
  mask.clear();
  std::vector<Trait> plain = traits(entry.request, mask);
  if (entry.has_any_request_body && rules_.body) mask.push_back({Aspect::body});
  for (const Trait& trait : plain) {
    if (trait.value.find(kRedacted) == std::string::npos) continue;
    if (trait.aspect != Aspect::json) {
      mask.push_back({trait.aspect, trait.name});
    } else if (const JsonValue* root = parse_json(entry.request.body.bytes())) {
      for (std::string& pointer : find_strings(*root, kRedacted)) {
        mask.push_back({Aspect::json, std::move(pointer)});
      }
    }
  }
  return mask.empty() ? std::move(plain) : traits(entry.request, mask);
}

std::string Matcher::key(const std::vector<Trait>& traits) {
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

void Matcher::add_url(const Url& url, std::vector<Trait>& traits) const {
  traits.push_back({Aspect::origin, "",
                    rules_.port ? url.origin() : std::string(url.scheme()) + "://" + url.host});
  std::size_t position = 0;
  for (const std::string_view segment : split_at(std::string_view(url.path).substr(1), '/')) {
    traits.push_back({Aspect::path, std::to_string(position++), percent_decode(segment)});
  }
  if (!url.query) return;
  const std::vector<std::string>& ignored = rules_.ignored_query;
  for (Parameter& parameter : parse_parameters(*url.query)) {
    if (std::find(ignored.begin(), ignored.end(), parameter.name) != ignored.end()) continue;
    traits.push_back({Aspect::query, std::move(parameter.name), std::move(parameter.value)});
  }
}

void Matcher::add_headers(const Request& request, std::vector<Trait>& traits) const {
  for (const std::string& name : rules_.headers) {
    for (const Header& header : request.headers) {
      if (header.name != name) continue;
      // As in the file, where Latin-1 has become UTF-8.
      Buffer value;
      append_json_string(value,
                         replace_all(trim(header.value), multipart_boundary(header.value), ""));
      traits.push_back({Aspect::header, name, std::string(value.view())});
    }
    for (const SecretHeader& header : request.secret_headers) {
      if (header.name == name) traits.push_back({Aspect::header, name, std::string(kRedacted)});
    }
  }
}

void Matcher::add_body(const Request& request, const Mask& mask, std::vector<Trait>& traits) {
  if (is_masked(mask, Aspect::body, "")) return traits.push_back({Aspect::body});
  if (request.body.bytes().empty()) return;
  if (const JsonValue* root = parse_json(request.body.bytes())) {
    std::vector<std::string> masked;
    for (const Trait& trait : mask) {
      if (trait.aspect == Aspect::json) masked.push_back(trait.name);
    }
    JsonValues ignored = resolve_pointers(*root, rules_.ignored_pointers);
    ignore_rpc_metadata(*root, ignored);
    traits.push_back({Aspect::json, "",
                      canonical_json(*root, ignored, resolve_pointers(*root, masked), kRedacted)});
  } else if (is_form(request.headers, request.body.bytes()) &&
             request.body.bytes().size() <= kMiB) {
    for (Parameter& field : parse_parameters(request.body.bytes())) {
      traits.push_back({Aspect::form, std::move(field.name), std::move(field.value)});
    }
  } else if (const auto boundary = multipart_boundary(content_type(request.headers));
             !boundary.empty()) {
    traits.push_back(
        {Aspect::body, "",
         replace_all(request.body.bytes(), "--" + std::string(boundary), "--boundary")});
  } else {
    traits.push_back({Aspect::body, "", std::string(request.body.bytes())});
  }
}

// The content type is not asked, because clients often send none or a wrong one.
const JsonValue* Matcher::parse_json(std::string_view body) {
  if (!starts_like_json(body)) return nullptr;
  const auto root = json_.parse_copy(body);
  return root ? *root : nullptr;
}

}  // namespace exec_server::recording
