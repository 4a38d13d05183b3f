// The input is a chunked body. It must read the same however it is split, and as it does line by
// line. Put into chunks itself, it must come out again.
#include <fmt/core.h>

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "http_runner/curl/chunk_reader.h"

namespace {

using namespace exec_server;

struct Outcome {
  bool operator==(const Outcome&) const = default;

  std::string body;
  bool is_done = false;
  bool is_malformed = false;
  std::size_t trailer_bytes = 0;
};

Outcome read_in_steps(std::string_view input, std::size_t step) {
  ChunkReader reader;
  Outcome outcome;
  for (std::size_t at = 0; at < input.size() && !outcome.is_malformed; at += step) {
    for (std::string_view piece = input.substr(at, step); !piece.empty();) {
      const std::size_t size_before = piece.size();
      const auto bytes = reader.read(piece);
      outcome.is_malformed = !bytes;
      if (!bytes) break;
      if (piece.size() == size_before) std::abort();  // the caller would loop for ever
      outcome.body += *bytes;
    }
  }
  outcome.is_done = reader.is_done();
  outcome.trailer_bytes = reader.trailer_bytes();
  return outcome;
}

// Without the CRs at its end.
std::optional<std::string_view> take_line(std::string_view& text) {
  const std::size_t end = text.find('\n');
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(end + 1);
  return line.substr(0, line.find_last_not_of('\r') + 1);
}

std::optional<std::uint64_t> take_size(std::string_view& text) {
  std::string_view digits = take_line(text).value_or("");
  digits = digits.substr(0, digits.find(';'));
  digits = digits.substr(0, digits.find_last_not_of(" \t\r") + 1);
  std::uint64_t size = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), size, 16);
  if (error != std::errc() || end != digits.end() || digits.size() > 16) return std::nullopt;
  return size;
}

// Returns whether the body ends well.
bool read_by_lines(std::string_view text, std::string& body) {
  while (true) {
    const auto size = take_size(text);
    if (!size) return false;
    if (*size == 0) break;
    body += text.substr(0, *size);
    if (*size > text.size()) return false;
    text.remove_prefix(*size);
    if (take_line(text) != "") return false;
  }
  while (const auto trailer = take_line(text)) {
    if (trailer->empty()) return true;
  }
  return false;
}

std::string in_chunks(std::string_view body, std::size_t step) {
  std::string text;
  for (std::size_t at = 0; at < body.size(); at += step) {
    const std::string_view chunk = body.substr(at, step);
    text += fmt::format("{:X}\r\n{}\r\n", chunk.size(), chunk);
  }
  return text + "0\r\n\r\n";
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  const std::size_t step = 2 + size % 61;
  const Outcome whole = read_in_steps(input, size);
  if (read_in_steps(input, 1) != whole || read_in_steps(input, step) != whole) std::abort();

  std::string body;
  if (read_by_lines(input, body) != whole.is_done || body != whole.body) std::abort();

  const Outcome restored = read_in_steps(in_chunks(input, step), step + 1);
  if (!restored.is_done || restored.body != input) std::abort();
  return 0;
}
