#include "protocol/headers.h"

#include "support/text.h"

namespace exec_server {

Header Header::spelt(std::string_view name, std::string value) {
  Header header{std::string(name), std::move(value)};
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (!is_capital(name[i])) continue;
    header.name[i] = to_lower(name[i]);
    if (i < header.capitals.size()) header.capitals[i] = true;
  }
  return header;
}

std::string Header::spelling() const {
  std::string text = name;
  const std::size_t size = capitals.any() ? std::min(text.size(), capitals.size()) : 0;
  for (std::size_t i = 0; i < size; ++i) {
    if (capitals[i]) text[i] = to_upper(text[i]);
  }
  return text;
}

void forget_spellings(Headers& headers) {
  for (Header& header : headers) {
    header.capitals.reset();
  }
}

const std::string* find_header(const Headers& headers, std::string_view name) {
  for (const Header& header : headers) {
    if (header.name == name) return &header.value;
  }
  return nullptr;
}

std::string_view header_value(const Headers& headers, std::string_view name) {
  const std::string* value = find_header(headers, name);
  return value != nullptr ? std::string_view(*value) : std::string_view();
}

void remove_header(Headers& headers, std::string_view name) {
  std::erase_if(headers, [name](const Header& header) { return header.name == name; });
}

void remove_length_and_digests(Headers& headers) {
  std::erase_if(headers, [](const Header& header) {
    const std::string_view name = header.name;
    return name == "content-length" || name == "content-md5" || name == "digest" ||
           name == "content-digest" || name == "repr-digest" || name == "x-goog-hash" ||
           name == "x-amz-crc32" || name == "x-amz-content-sha256" ||
           name == "x-ms-content-crc64" || name.starts_with("x-amz-checksum-");
  });
}

std::vector<std::string> header_items(const Headers& headers, std::string_view name) {
  std::vector<std::string> items;
  for (const Header& header : headers) {
    if (header.name != name) continue;
    for (const std::string_view item : split_list(header.value)) {
      items.push_back(to_lower(item));
    }
  }
  return items;
}

std::string_view without_parameters(std::string_view item) {
  return trim(item.substr(0, item.find(';')));
}

bool offers_item(const Headers& headers, std::string_view name, std::string_view wanted) {
  return std::ranges::count(header_items(headers, name), wanted, without_parameters) > 0;
}

std::string media_type(const Headers& headers) {
  return to_lower(without_parameters(header_value(headers, "content-type")));
}

std::size_t memory_size(const Headers& headers) {
  std::size_t size = 0;
  for (const Header& header : headers) {
    size += sizeof header + header.name.size() + header.value.size();
  }
  return size;
}

bool can_have_body(std::string_view method, int status) {
  return method != "HEAD" && status >= 200 && status != 204 && status != 304;
}

bool is_http_token(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](char c) {
    return is_letter(c) || c == '-' || is_digit(c) ||
           std::string_view("!#$%&'*+.^_`|~").find(c) != std::string_view::npos;
  });
}

bool is_response_header_value(std::string_view text) {
  return std::none_of(text.begin(), text.end(), [](unsigned char c) {
    return c <= '\r' && (c == '\r' || c == '\n' || c == '\0');
  });
}

bool is_header_value(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char c) {
    return c == '\t' || (static_cast<unsigned char>(c) >= 0x20 && c != 0x7F);
  });
}

}  // namespace exec_server
