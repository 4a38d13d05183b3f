#pragma once

#include <bitset>
#include <string>
#include <string_view>
#include <vector>

namespace exec_server {

// The name is in lower case. The value is bytes, which need not be UTF-8.
struct Header {
  // `name` may be in any case, which spelling() gives back.
  static Header spelt(std::string_view name, std::string value);
  std::string spelling() const;

  bool operator==(const Header& other) const { return name == other.name && value == other.value; }

  std::string name;
  std::string value;
  std::bitset<128> capitals{};  // which letters of the name were in upper case
};

using Headers = std::vector<Header>;

// Both hold for a request's headers and for a response's.
constexpr std::size_t kMaxHeaderCount = 1000;
constexpr std::size_t kMaxHeaderBytes = 256 * 1024;

// The first value, or null. `name` is in lower case, here and below.
const std::string* find_header(const Headers& headers, std::string_view name);
// The same, but empty if there is none.
std::string_view header_value(const Headers& headers, std::string_view name);
void remove_header(Headers& headers, std::string_view name);
void forget_spellings(Headers& headers);
// For a body whose bytes are changed.
void remove_length_and_digests(Headers& headers);

// The items of a comma-separated header, in lower case, over all its lines.
std::vector<std::string> header_items(const Headers& headers, std::string_view name);

// "text/html" for "text/html; charset=utf-8", and "gzip" for "gzip;q=0.5".
std::string_view without_parameters(std::string_view item);

// Whether an item of an Accept header, or of its like, is `wanted` with any parameters.
bool offers_item(const Headers& headers, std::string_view name, std::string_view wanted);

// The Content-Type in lower case, without parameters.
std::string media_type(const Headers& headers);

// Roughly what holding them takes.
std::size_t memory_size(const Headers& headers);

// Whether HTTP lets this response have a body. Methods are case-sensitive, so "head" is not HEAD.
bool can_have_body(std::string_view method, int status);

// What RFC 9110 allows as a method or a header name.
bool is_http_token(std::string_view text);

// No control character but tab.
bool is_header_value(std::string_view text);
// Origins send other control bytes too, and only these three are dangerous: CR, LF and NUL.
bool is_response_header_value(std::string_view text);

}  // namespace exec_server
