#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "protocol/base64.h"

// Base64 as JWTs and JWKs have it: fit for a URL, and without padding.
namespace exec_server {

inline std::string to_base64url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::replace(text.begin(), text.end(), '+', '-');
  std::replace(text.begin(), text.end(), '/', '_');
  std::erase(text, '=');
  return text;
}

inline std::optional<std::string> from_base64url(std::string_view part) {
  if (part.find_first_of("+/=") != std::string_view::npos) return std::nullopt;
  std::string text(part);
  std::replace(text.begin(), text.end(), '-', '+');
  std::replace(text.begin(), text.end(), '_', '/');
  text.append((4 - text.size() % 4) % 4, '=');
  Buffer bytes;
  if (decode_base64(text, bytes)) return std::nullopt;
  return std::string(bytes.view());
}

}  // namespace exec_server
