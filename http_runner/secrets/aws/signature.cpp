#include "http_runner/secrets/aws/signature.h"

#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <array>
#include <map>

#include "protocol/digest.h"
#include "support/text.h"

namespace exec_server::aws {
namespace {

constexpr std::string_view kAlgorithm = "AWS4-HMAC-SHA256";
constexpr const char* kHashHeader = "x-amz-content-sha256";
constexpr const char* kUnreserved = "-._~";

std::string_view signature_part(std::string_view parts, std::string_view start) {
  for (const std::string_view part : split_list(parts)) {
    if (part.starts_with(start)) return part.substr(start.size());
  }
  return "";
}

bool is_scope_word(std::string_view word) {
  return std::ranges::all_of(
      word, [](char c) { return is_letter(c) || is_digit(c) || c == '-' || c == '_'; });
}

// These hand out keys.
bool is_sts_or_iam(std::string_view word) {
  const std::string first = to_lower(word.substr(0, word.find('-')));
  return first == "sts" || first == "iam";
}

std::optional<Error> refuse_keys_service(const Url& url, const Scope& scope, bool is_named) {
  const std::vector<std::string_view> labels = split_list(url.host, '.');
  const bool is_its_host = std::ranges::any_of(labels, is_sts_or_iam);
  // A bucket may be called so too, and a server like S3 may have STS on the same host.
  const bool is_bucket = scope.service == "s3" && std::ranges::any_of(labels, [](auto label) {
                           return label.starts_with("s3");
                         });
  if (is_sts_or_iam(scope.service) ? is_named && is_its_host
                                   : is_named || !is_its_host || is_bucket)
    return std::nullopt;
  return Error{
      "STS and IAM hand out real keys, so a request for them is signed only at a host of their "
      "own, "
      "such as sts.us-east-1.amazonaws.com, and only if the secret's `hosts` names it without a "
      "wildcard"};
}

std::string canonical_path(const Url& url, const std::string& service) {
  const std::string& written = url.path_as_sent();
  // S3's keys can hold dots and doubled slashes.
  if (service.starts_with("s3") && service != "s3tables" && service != "s3vectors") return written;
  std::string path = url.path;
  while (path.find("//") != std::string::npos) {
    path = replace_all(path, "//", "/");
  }
  return percent_encode(path, "-._~/");
}

std::string canonical_query(const Url& url) {
  const std::string query = url.query.value_or("");
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string_view pair : split_list(query, '&')) {
    const std::size_t end = std::min(pair.find('='), pair.size());
    pairs.emplace_back(
        percent_encode(form_decode(pair.substr(0, end)), kUnreserved),
        percent_encode(form_decode(pair.substr(std::min(end + 1, pair.size()))), kUnreserved));
  }
  std::ranges::sort(pairs);
  std::string text;
  for (const auto& [name, value] : pairs) {
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, value);
  }
  return text;
}

std::map<std::string, std::string> headers_to_sign(const Request& request, const Scope& scope) {
  std::map<std::string, std::string> values;
  for (const auto& [name, value, capitals] : request.headers) {
    // The secret stage and libcurl may yet change these two.
    if (name == "expect" || name == "accept-encoding") continue;
    if (name != "host" && !name.starts_with("x-amz-") && !is_listed(scope.headers, name)) continue;
    const auto [entry, is_first] = values.try_emplace(name);
    entry->second += fmt::format("{}{}", is_first ? "" : ",",
                                 fmt::join(split_list(replace_all(value, "\t", " "), ' '), " "));
  }
  values.try_emplace("host", request.url.authority());
  return values;
}

}  // namespace

Result<std::optional<Scope>> read_scope(const Request& request, bool is_named) {
  const std::string_view value = trim(header_value(request.headers, "authorization"));
  if (!value.starts_with("AWS")) return std::optional<Scope>();
  if (!value.starts_with(kAlgorithm)) {
    return Error{
        "only Signature Version 4 can be made again. Set signature_version to s3v4, and avoid "
        "multi-Region access points, as with AWS_S3_DISABLE_MULTIREGION_ACCESS_POINTS=true"};
  }
  const std::string_view parts = value.substr(kAlgorithm.size());
  const std::vector<std::string_view> credential =
      split_at(signature_part(parts, "Credential="), '/');
  if (credential.size() != 5 || !is_scope_word(credential[2]) || !is_scope_word(credential[3]))
    return Error{"the tool's signature does not name a region and a service"};
  Scope scope{std::string(credential[2]), std::string(credential[3])};
  for (const std::string_view name : split_list(signature_part(parts, "SignedHeaders="), ';')) {
    scope.headers.push_back(to_lower(name));
  }
  if (auto refusal = refuse_keys_service(request.url, scope, is_named)) return std::move(*refusal);
  if (find_header(request.headers, "x-amz-s3session-token") != nullptr ||
      (scope.service.starts_with("s3") &&
       ('&' + canonical_query(request.url)).find("&session=") != std::string::npos)) {
    return Error{
        "a session of S3 Express has real keys. Set AWS_S3_DISABLE_EXPRESS_SESSION_AUTH=true"};
  }
  if (const std::string_view form = header_value(request.headers, kHashHeader);
      form.starts_with("STREAMING-AWS4")) {
    return Error{
        form.ends_with("EVENTS")
            ? "each event of this stream has a signature of the tool's. Use the service's batch API"
            : "each chunk of this upload has a signature of the tool's. Use an https endpoint, or "
              "turn "
              "that off, as with chunkedEncodingEnabled(false) in Java or DisableContentSha256 in "
              "minio-go"};
  }
  return std::optional(std::move(scope));
}

bool hashes_body(const Request& request) {
  return find_header(request.headers, kHashHeader) == nullptr;
}

void sign(Request& request, const Scope& scope, const Keys& keys,
          std::chrono::system_clock::time_point now) {
  Headers& headers = request.headers;
  const std::string time =
      fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(std::chrono::system_clock::to_time_t(now)));
  for (const char* name : {"authorization", "x-amz-date", "x-amz-security-token"}) {
    remove_header(headers, name);
  }
  headers.push_back({"x-amz-date", time});
  if (!keys.token.empty()) headers.push_back({"x-amz-security-token", keys.token});

  std::string lines;
  std::vector<std::string> names;
  for (const auto& [name, value] : headers_to_sign(request, scope)) {
    lines += fmt::format("{}:{}\n", name, value);
    names.push_back(name);
  }
  const std::string canonical = fmt::format(
      "{}\n{}\n{}\n{}\n{}\n{}", request.method, canonical_path(request.url, scope.service),
      canonical_query(request.url), lines, fmt::join(names, ";"),
      hashes_body(request) ? to_hex(sha256(request.body.bytes()))
                           : std::string(header_value(headers, kHashHeader)));
  const std::array<std::string, 4> steps = {time.substr(0, 8), scope.region, scope.service,
                                            "aws4_request"};
  std::string key = "AWS4" + keys.secret;
  for (const std::string& step : steps) {
    key = hmac_sha256(key, step);
  }
  const std::string signature =
      hmac_sha256(key, fmt::format("{}\n{}\n{}\n{}", kAlgorithm, time, fmt::join(steps, "/"),
                                   to_hex(sha256(canonical))));
  headers.push_back(
      {"authorization",
       fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", kAlgorithm, keys.id,
                   fmt::join(steps, "/"), fmt::join(names, ";"), to_hex(signature))});
}

}  // namespace exec_server::aws
