#include "http_runner/recording/import/saved_content.h"

#include "http_runner/decode/decoder.h"
#include "http_runner/recording/coding.h"
#include "http_runner/recording/http_text.h"
#include "protocol/base64.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::recording {
namespace {

// No coding or framing makes more than this of an empty body.
constexpr double kLargestEmptyBody = 32;

bool is_binary_type(const std::string& name) {
  if (name.ends_with("+xml") || name.ends_with("mpegurl")) return false;
  return holds_any(
      name, std::array{"image/", "audio/", "video/", "font", "/pdf", "zip", "/wasm", "protobuf"});
}

bool is_textual_type(const std::string& name) {
  return name.empty() ||
         holds_any(name, std::array{"text", "json", "xml", "script", "form", "yaml", "graphql"});
}

bool starts_like_a_binary_file(std::string_view bytes) {
  using namespace std::string_view_literals;
  return std::ranges::any_of(std::array{"\x89PNG"sv, "\xFF\xD8\xFF"sv, "GIF8"sv, "RIFF"sv, "%PDF"sv,
                                        "PK\3\4"sv, "\x1F\x8B"sv, "wOF"sv, "\0asm"sv},
                             [&](std::string_view mark) { return bytes.starts_with(mark); });
}

bool append_hex(std::string_view text, Buffer& out) {
  for (; text.size() >= 2; text.remove_prefix(2)) {
    const std::optional<unsigned> byte = hex_at(text, 0, 2);
    if (!byte) return false;
    out.append(static_cast<char>(*byte));
  }
  return text.empty();
}

// As JavaScript counts them.
std::size_t count_characters(std::string_view utf8) {
  std::size_t count = 0;
  for (const char c : utf8) {
    const auto byte = static_cast<unsigned char>(c);
    count += byte >= 0xF0 ? 2U : (byte & 0xC0U) != 0x80 ? 1U : 0U;
  }
  return count;
}

double stated_number(const JsonField& json) { return json.is_number() ? json.number() : 0; }

}  // namespace

SavedContent::SavedContent(const JsonField& response, const Headers& headers, bool is_by_hand)
    : headers_(headers),
      is_by_hand_(is_by_hand),
      has_coding_(!header_value(headers, "content-encoding").empty() &&
                  header_value(headers, "content-encoding") != "identity"),
      has_binary_type_(is_binary_type(media_type(headers))),
      wire_size_(stated_number(response["bodySize"])),
      length_(parse_unsigned(header_value(headers, "content-length"))) {
  const JsonField content = response["content"];
  if (const JsonField text = content["text"]) text_ = text.text();
  is_base64_ = equals_ignoring_case(content["encoding"].text(), "base64");
  is_hex_ = content["_isBinary"].flag();
  has_size_ = content["size"].is_number();
  size_ = stated_number(content["size"]);
  other_size_ = size_ + stated_number(content["compression"]);
}

bool SavedContent::is_stated(std::size_t size) const {
  return size_ == static_cast<double>(size) || other_size_ == static_cast<double>(size);
}

// Whether these bytes fit the entry better than its text does.
bool SavedContent::is_likely_body(std::string_view bytes) const {
  if (has_coding_ && decode_whole(headers_, bytes)) return true;
  // A person writes any word for the body of an image, and many words are valid base64.
  if (is_by_hand_ && !starts_like_a_binary_file(bytes)) return false;
  if (length_ && !has_coding_) return length_ == bytes.size();
  return (!is_utf8(bytes) || starts_like_a_binary_file(bytes)) &&
         (has_binary_type_ || is_stated(bytes.size()));
}

// A JSON array of the chunks in which the body came, each in base64 or hex.
std::optional<Buffer> SavedContent::join_chunks() const {
  if (!text_ || !text_->starts_with("[\"")) return std::nullopt;
  JsonReader reader;
  const auto chunks = reader.parse_copy(*text_);
  if (!chunks) return std::nullopt;
  for (const bool is_hex : {!is_base64_, is_base64_}) {
    Buffer bytes;
    bool is_read = true;
    for (const JsonValue& chunk : **chunks) {
      is_read = is_read && chunk.is(JsonType::string) &&
                (is_hex ? append_hex(chunk.text, bytes) : !decode_base64(chunk.text, bytes));
    }
    if (is_read && (is_base64_ || is_hex_ || is_likely_body(bytes.view()))) return bytes;
  }
  return std::nullopt;
}

std::optional<Buffer> SavedContent::find_disguised_bytes() const {
  if (std::optional<Buffer> joined = join_chunks()) return joined;
  if (!text_ || text_->empty() || is_base64_) return std::nullopt;
  if (Buffer bytes; is_hex_ && append_hex(*text_, bytes)) return bytes;
  if (Buffer bytes; !decode_base64(*text_, bytes) && is_likely_body(bytes.view())) return bytes;
  // One character for each byte. Text in a Latin charset looks the same, and is served as UTF-8.
  const bool is_binary = has_binary_type_ || !is_textual_type(media_type(headers_)) ||
                         has_control_character(text_->substr(0, 1)) ||
                         text_->find('\0') != std::string_view::npos;
  const std::optional<std::string> bytes = is_binary ? to_latin1(*text_) : std::nullopt;
  if (bytes && bytes != text_ && is_likely_body(*bytes)) return Buffer(*bytes);
  return std::nullopt;
}

bool SavedContent::is_still_encoded(std::string_view body) const {
  if (!has_coding_ || is_utf8(body)) return false;
  // An archive that was compressed once more for the way decodes too, but has another length.
  if (length_ ? length_ != body.size() : to_lower(content_type(headers_)).ends_with("gzip")) {
    return false;
  }
  // What has no decoder is served under its coding, as it came.
  return decode_whole(headers_, body) || (length_ && !Decoder::for_headers(headers_));
}

bool SavedContent::was_saved_empty() const {
  if (size_ > 0) return false;
  if (length_) return static_cast<double>(*length_) <= (has_coding_ ? kLargestEmptyBody : 0);
  // With a coding, even nothing has some bytes on the wire.
  const bool is_unknown = size_ < 0 || (!is_by_hand_ && (!has_size_ || has_coding_));
  if (is_unknown && !text_ && has_coding_ && wire_size_ == 0) return false;
  if (is_unknown && !text_) return wire_size_ >= 0 && wire_size_ <= kLargestEmptyBody;
  return text_ || wire_size_ <= kLargestEmptyBody;
}

std::string SavedContent::find_fault(std::string_view body, bool is_encoded) const {
  if (body.empty()) return was_saved_empty() ? "" : "the tool that made the file did not save it";
  // A person who writes a stub does not count bytes for a header.
  const bool has_length = length_ && (!has_coding_ || is_encoded);
  const auto stated = static_cast<std::uint64_t>(
      has_length && !is_by_hand_ ? static_cast<double>(*length_) : std::clamp(size_, 0.0, 0x1p53));
  if (is_encoded || (has_length && length_ == body.size())) return "";
  const bool starts_compressed =
      body.starts_with("\x1F\x8B") || body.starts_with("\x28\xB5\x2F\xFD");
  if (has_coding_ && starts_compressed && Decoder::for_headers(headers_) &&
      !decode_whole(headers_, body)) {
    return "it was saved still compressed, and is not whole";
  }

  const std::string_view text = is_base64_ ? "" : text_.value_or("");
  const bool has_replacements = text.find(kReplacementCharacter) != std::string_view::npos;
  const bool is_binary = has_binary_type_ || has_control_character(text.substr(0, 1)) ||
                         content_type(headers_).starts_with("application/octet-stream");
  constexpr const char* kLostBytes = "it was saved as text, which lost some of its bytes";
  if (has_replacements && is_binary) return kLostBytes;
  if (stated == body.size() || (!has_length && is_stated(body.size()))) return "";
  const std::size_t characters = count_characters(text);
  if (characters == kMiB && stated > kMiB) return "it was cut at 1MiB, as Firefox does by default";
  if (has_replacements && stated > 0 && stated != characters && stated < body.size())
    return kLostBytes;
  // Saving text can drop a byte order mark, or change the charset. Some tools give the size of the
  // text that stands for the bytes.
  constexpr std::size_t kByteOrderMark = 3;
  const bool is_explained =
      stated <= body.size() ||
      (depends_on_charset(headers_, text) && stated <= 2 * characters + kByteOrderMark) ||
      (!text.empty() && stated == body.size() + kByteOrderMark) ||
      (!has_length && text_ && stated == text_->size()) ||
      (!has_length && is_base64_ && text_ && stated == text_->size() / 4 * 3);
  if (is_explained) return "";
  return fmt::format("it has {} bytes, but its {} says {}", body.size(),
                     has_length && !is_by_hand_ ? "Content-Length" : "content.size", stated);
}

}  // namespace exec_server::recording
