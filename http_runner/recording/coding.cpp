#include "http_runner/recording/coding.h"

#include "http_runner/decode/decoder.h"
#include "support/units.h"

namespace exec_server::recording {
namespace {

// Returns whether all of `input` was decoded.
bool decode_onto(Decoder& decoder, std::string_view input, Buffer& out) {
  constexpr std::size_t kMostDecoded = 256 * kMiB;
  constexpr std::size_t kStep = 16 * kKiB;
  while (out.size() < kMostDecoded) {
    const std::size_t unread = input.size();
    const auto size = decoder.decode(input, {out.prepare(kStep), kStep});
    if (!size) break;
    out.commit(*size);
    if (*size == 0 && input.size() == unread) return input.empty();
  }
  return false;
}

}  // namespace

std::optional<Buffer> decode_whole(const Headers& headers, std::string_view bytes) {
  const std::unique_ptr<Decoder> decoder = bytes.empty() ? nullptr : Decoder::for_headers(headers);
  Buffer decoded;
  if (!decoder || !decode_onto(*decoder, bytes, decoded) || !decoder->is_complete()) {
    return std::nullopt;
  }
  return decoded;
}

DecodedBody::DecodedBody(const Entry& entry) {
  const std::unique_ptr<Decoder> decoder = Decoder::for_headers(entry.head.headers);
  if (!decoder) return;
  std::string_view rest = entry.body.view();
  for (const Piece& piece : entry.pieces) {
    const std::size_t start = bytes.size();
    is_all = decode_onto(*decoder, rest.substr(0, piece.size), bytes);
    pieces.push_back({bytes.size() - start, piece.due});
    if (!is_all) break;
    rest.remove_prefix(piece.size);
  }
}

void DecodedBody::move_to(Entry& entry) {
  entry.body = std::move(bytes);
  entry.pieces = std::move(pieces);
  entry.is_raw = false;
  remove_header(entry.head.headers, "content-encoding");
  remove_header(entry.head.headers, "content-length");
}

void undo_coding(Entry& entry) {
  if (DecodedBody decoded(entry); entry.is_raw && decoded.is_all) decoded.move_to(entry);
}

}  // namespace exec_server::recording
