#include "http_runner/recording/record/redaction.h"

#include "http_runner/decode/decoder.h"
#include "http_runner/recording/format/http_text.h"
#include "http_runner/secrets/codings.h"
#include "http_runner/secrets/scrubber.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::recording {
namespace {

constexpr std::array<std::string_view, 11> kCredentialHeaders = {"authorization",
                                                                 "proxy-authorization",
                                                                 "cookie",
                                                                 "set-cookie",
                                                                 "api-key",
                                                                 "apikey",
                                                                 "private-token",
                                                                 "x-auth-key",
                                                                 "x-functions-key",
                                                                 "x-vault-token",
                                                                 "ocp-apim-subscription-key"};
constexpr std::array<std::string_view, 10> kCredentialEndings = {
    "-api-key",       "-apikey",         "-api-token",  "-auth-token", "-access-token",
    "-session-token", "-security-token", "-csrf-token", "-xsrf-token", "-secret"};
constexpr std::array<std::string_view, 7> kCredentialParameters = {
    "access_token", "refresh_token", "client_secret",  "api_key",
    "apikey",       "password",      "x-amz-signature"};

// A shorter value could stand in a response by chance.
constexpr std::size_t kShortestEcho = 8;
// Each costs a pass over the body.
constexpr std::size_t kMostEchoes = 64;

bool holds_url(std::string_view header) {
  return header == "location" || header == "referer" || header == "content-location";
}

struct Decoded {
  std::string text;
  bool is_all = false;  // no byte of the body is left unread
};

// As much of a compressed body as a replay could reasonably be asked for.
Decoded decode_start(const Entry& entry) {
  constexpr std::size_t kMostDecoded = 256 * kMiB;
  const std::unique_ptr<Decoder> decoder = Decoder::for_headers(entry.head.headers);
  Decoded decoded;
  std::string_view input = entry.body.view();
  std::string piece(64 * kKiB, '\0');
  while (decoder && !decoded.is_all && decoded.text.size() < kMostDecoded) {
    const auto size = decoder->decode(input, piece);
    if (!size) break;
    decoded.text.append(piece, 0, *size);
    decoded.is_all = *size == 0 && input.empty();
  }
  return decoded;
}

// The string values of the JSON members called `name`, as parts of `text` and without their quotes.
// Nothing is parsed, so this also works on events, on lines of JSON and on a body that was cut off.
std::vector<std::string_view> find_member_strings(std::string_view text, std::string_view name) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::string lowered = to_lower(text);
  const std::string key = '"' + to_lower(name) + '"';
  std::vector<std::string_view> values;
  for (std::size_t at = lowered.find(key); at < text.size(); at = lowered.find(key, at)) {
    at = text.find_first_not_of(kSpace, at + key.size());
    if (at >= text.size() || text[at] != ':') continue;
    at = text.find_first_not_of(kSpace, at + 1);
    if (at >= text.size() || text[at] != '"') continue;
    const std::size_t start = ++at;
    while (at < text.size() && text[at] != '"') {
      at += text[at] == '\\' ? 2U : 1U;
    }
    values.push_back(text.substr(start, at - start));
  }
  return values;
}

class Redactor {
 public:
  Redactor(std::span<const std::string> names, std::span<const std::string> secrets)
      : names_(names), secrets_(secrets), echoes_(secrets.begin(), secrets.end()) {}

  void redact_request(Entry& entry) {
    Request& request = entry.request;
    for (const SecretHeader& secret : request.secret_headers) {
      request.headers.push_back({secret.name, std::string(kRedacted)});
    }
    for (Header& header : request.headers) {
      if (is_credential(header.name)) {
        note_echo(header.value);
        note_echo(header.value.substr(header.value.rfind(' ') + 1));  // without "Bearer"
      }
      redact_header(header);
    }
    request.url.path = redact_path(request.url.path);
    if (request.url.query) request.url.query = redact_parameters(*request.url.query);
    if (is_form(request.headers, request.body.bytes())) {
      entry.set_request_body(redact_parameters(request.body.bytes()));
    } else if (!names_.empty() && starts_like_json(request.body.bytes())) {
      entry.set_request_body(hide_secrets(redact_members(request.body.bytes()), secrets_));
    } else if (!secrets_.empty()) {
      entry.set_request_body(hide_secrets(request.body.bytes(), secrets_));
    }
  }

  void redact_response(Entry& entry) {
    for (Header& header : entry.head.headers) {
      redact_header(header);
      // The next hop is recorded under the URL as it is here.
      if (!holds_url(header.name)) header.value = hide_secrets(header.value, echoes_);
    }
    if (entry.failure) entry.failure->message = hide_secrets(entry.failure->message, echoes_);
    if (entry.body.empty() || (echoes_.empty() && names_.empty())) return;
    if (is_still_encoded(entry.head.headers)) {
      redact_compressed_body(entry);
    } else {
      blank_credentials(entry.body);
    }
  }

 private:
  bool is_named(std::string_view name) const {
    return std::any_of(names_.begin(), names_.end(),
                       [&](const std::string& own) { return equals_ignoring_case(own, name); });
  }

  bool is_credential(std::string_view header) const {
    return is_named(header) ||
           std::count(kCredentialHeaders.begin(), kCredentialHeaders.end(), header) > 0 ||
           std::any_of(kCredentialEndings.begin(), kCredentialEndings.end(),
                       [&](std::string_view ending) { return header.ends_with(ending); });
  }

  bool is_credential_parameter(std::string_view name) const {
    return is_named(name) || std::count(kCredentialParameters.begin(), kCredentialParameters.end(),
                                        to_lower(name)) > 0;
  }

  bool holds_secret(std::string_view text) const { return hide_secrets(text, secrets_) != text; }

  void note_echo(std::string_view value) {
    const bool has_room = echoes_.size() < secrets_.size() + kMostEchoes;
    if (has_room && value.size() >= kShortestEcho && value != kRedacted) {
      echoes_.emplace_back(value);
    }
  }

  void redact_header(Header& header) {
    std::string& value = header.value;
    const std::size_t equals = value.find('=');
    const std::size_t end = std::min(value.find(';'), value.size());
    if (header.name == "set-cookie" && equals < end) {
      // With its name and attributes, a client's cookie jar still works on replay.
      value.replace(equals + 1, end - equals - 1, kRedacted);
    } else if (is_credential(header.name)) {
      value = kRedacted;
    } else if (holds_url(header.name)) {
      value = redact_reference(value);
    }
    value = hide_secrets(value, secrets_);
  }

  // A URL that may be relative.
  std::string redact_reference(std::string_view text) {
    const std::size_t path_end = std::min(text.find_first_of("?#"), text.size());
    std::string result(text.substr(0, path_end));
    if (const std::size_t slashes = result.find('/');
        slashes != std::string::npos && result.compare(slashes, 2, "//") == 0) {
      const std::size_t start = slashes + 2;
      const std::size_t at = result.rfind('@', result.find('/', start));
      if (at != std::string::npos && at >= start) result.erase(start, at + 1 - start);
    }
    result = redact_path(result);
    // The query, and then the fragment, where OAuth puts tokens.
    for (text.remove_prefix(path_end); !text.empty();) {
      const std::size_t end = std::min(text.find('#', 1), text.size());
      result += text.front() + redact_parameters(text.substr(1, end - 1));
      text.remove_prefix(end);
    }
    return result;
  }

  std::string redact_path(std::string_view path) const {
    const std::string plain = hide_secrets(path, secrets_);
    std::string result;
    for (const std::string_view segment : split_at(plain, '/')) {
      result.append(holds_secret(percent_decode(segment)) ? kRedacted : segment).append("/");
    }
    result.pop_back();
    return result;
  }

  std::string redact_parameters(std::string_view text) {
    std::string result;
    // An item at a time, because a form can have millions.
    for (std::size_t start = 0; start <= text.size();) {
      const std::size_t end = std::min(text.find('&', start), text.size());
      if (start > 0) result += '&';
      result += redact_parameter(text.substr(start, end - start));
      start = end + 1;
    }
    return hide_secrets(result, secrets_);
  }

  std::string redact_parameter(std::string_view item) {
    const std::size_t equals = item.find('=');
    if (equals == std::string_view::npos) return std::string(item);
    const std::string_view written = item.substr(equals + 1);
    const Parameter parameter = parse_parameters(item).front();
    if (!is_credential_parameter(parameter.name) && !holds_secret(parameter.value) &&
        !holds_secret(percent_decode(written))) {
      return std::string(item);
    }
    note_echo(parameter.value);
    note_echo(written);
    return std::string(item.substr(0, equals + 1)).append(kRedacted);
  }

  std::string redact_members(std::string_view body) {
    std::string text(body);
    for (const std::string& name : names_) {
      std::string result;
      const char* rest = text.data();
      for (const std::string_view value : find_member_strings(text, name)) {
        note_echo(value);
        result.append(rest, value.data()).append(kRedacted);
        rest = value.data() + value.size();
      }
      text = result.append(text, static_cast<std::size_t>(rest - text.data()));
    }
    return text;
  }

  // At equal length, so that the pieces and Content-Length stay true.
  bool blank_credentials(Buffer& body) const {
    std::string text(body.view());
    if (!echoes_.empty()) Scrubber(echoes_).scrub(text);
    for (const std::string& name : names_) {
      for (const std::string_view value : find_member_strings(text, name)) {
        std::fill_n(text.begin() + (value.data() - text.data()), value.size(), '*');
      }
    }
    if (text == body.view()) return false;
    body = Buffer(text);
    return true;
  }

  // A body that hides a credential under its compression is kept decoded.
  void redact_compressed_body(Entry& entry) const {
    const Decoded start = decode_start(entry);
    if (!start.is_all && echoes_.size() > secrets_.size()) {
      entry.not_recorded = "it cannot be decoded, so it may hide a credential of the request";
      entry.body = Buffer();
      entry.pieces.clear();
      return;
    }
    Buffer decoded(start.text);
    if (!blank_credentials(decoded)) {
      blank_credentials(entry.body);
      return;
    }
    entry.body = std::move(decoded);
    entry.pieces = {{entry.body.size(), entry.pieces.back().due}};
    entry.is_raw = false;
    remove_header(entry.head.headers, "content-encoding");
    remove_header(entry.head.headers, "content-length");
  }

  std::span<const std::string> names_;
  std::span<const std::string> secrets_;
  std::vector<std::string> echoes_;  // the secrets, and what was taken out of this request
};

}  // namespace

void redact(Entry& entry, std::span<const std::string> names,
            std::span<const std::string> secrets) {
  Redactor redactor(names, secrets);
  redactor.redact_request(entry);
  redactor.redact_response(entry);
}

std::string hide_secrets(std::string_view text, std::span<const std::string> secrets) {
  std::string result(text);
  for (const std::string& secret : secrets) {
    if (result.find(secret) != std::string::npos) result = replace_all(result, secret, kRedacted);
  }
  return result;
}

}  // namespace exec_server::recording
