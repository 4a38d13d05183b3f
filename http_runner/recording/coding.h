#pragma once

#include <optional>

#include "http_runner/recording/entry.h"

// Undoing the Content-Encoding of a body that is held whole.
namespace exec_server::recording {

// Nothing unless `bytes` are one whole body in the coding that the headers name.
std::optional<Buffer> decode_whole(const Headers& headers, std::string_view bytes);

// A response's body without its coding, in the pieces in which it could have been decoded.
struct DecodedBody {
  explicit DecodedBody(const Entry& entry);

  // Makes it the entry's body, as if the origin had used no coding.
  void move_to(Entry& entry);

  Buffer bytes;
  std::vector<Piece> pieces;
  bool is_all = false;  // no byte was left unread
};

// Gives a raw entry its decoded body, if all of it can be decoded.
void undo_coding(Entry& entry);

}  // namespace exec_server::recording
