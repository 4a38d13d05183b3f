#pragma once

#include <optional>
#include <string>

#include "protocol/headers.h"
#include "support/json/field.h"

namespace exec_server::recording {

// What a tool leaves of bytes that it could not read as text.
constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

// A response's `content`, held against the sizes, the type and the coding that its entry states.
class SavedContent {
 public:
  SavedContent(const JsonField& response, const Headers& headers, bool is_by_hand);

  // The body, if the text is a way of writing bytes that `encoding` does not name.
  std::optional<Buffer> find_disguised_bytes() const;

  // HAR asks for the decoded body, but some tools save it as it came.
  bool is_still_encoded(std::string_view body) const;

  // Why `body` is not what the origin sent. Empty if nothing says so.
  std::string find_fault(std::string_view body, bool is_encoded) const;

 private:
  bool is_stated(std::size_t size) const;
  bool is_likely_body(std::string_view bytes) const;
  std::optional<Buffer> join_chunks() const;
  bool was_saved_empty() const;

  const Headers& headers_;
  bool is_by_hand_;
  std::optional<std::string_view> text_;
  bool is_base64_ = false;
  bool is_hex_ = false;
  bool has_coding_;
  bool has_binary_type_;
  bool has_size_ = false;
  double other_size_ = 0;  // with `compression`: decoded, where `size` counts the bytes on the wire
  double size_ = 0;        // content.size; below 0 if the tool did not know it
  double wire_size_ = 0;   // bodySize, likewise
  std::optional<std::uint64_t> length_;  // Content-Length
};

}  // namespace exec_server::recording
