#include "http_runner/inspect/git/push_reader.h"

#include <fmt/core.h>

namespace exec_server::git {
namespace {

constexpr std::size_t kLengthSize = 4;

bool is_object_id(std::string_view text) {
  return (text.size() == 40 || text.size() == 64) &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// As git-check-ref-format has it, so that no server reads it as another name.
bool is_ref_name(std::string_view ref) {
  constexpr std::size_t kLongestRef = 1024;
  const auto is_bad_step = [](std::string_view step) {
    return step.empty() || step.starts_with('.') || step.ends_with('.') || step.ends_with(".lock");
  };
  return ref.starts_with("refs/") && ref.size() <= kLongestRef && is_utf8(ref) &&
         is_header_value(ref) && ref.find_first_of(" \t~^:?*[\\") == std::string_view::npos &&
         !holds_any(ref, std::array{"..", "@{"}) &&
         std::ranges::none_of(split_at(ref, '/'), is_bad_step);
}

}  // namespace

PushReader::PushReader(const Headers& headers) {
  const std::vector<std::string> codings = header_items(headers, "content-encoding");
  if (codings.empty()) return;
  // git's own server knows only these, and only in lower case.
  const std::string_view coding = header_value(headers, "content-encoding");
  if (codings.size() == 1 && (coding == "gzip" || coding == "x-gzip")) {
    decoder_ = Decoder::for_coding("gzip");
  } else {
    doubt_ = "the body has a Content-Encoding other than gzip";
  }
}

bool PushReader::read(std::string_view bytes) {
  if (!decoder_) read_plain(bytes);
  std::array<char, 16 * kKiB> plain{};
  for (std::size_t count = 0;
       decoder_ && !is_done() && (!bytes.empty() || count == plain.size());) {
    const auto made = decoder_->decode(bytes, plain);
    if (!made) doubt_ = "the body cannot be decoded";
    count = made ? *made : 0;
    read_plain({plain.data(), count});
  }
  return is_done();
}

void PushReader::read_plain(std::string_view bytes) {
  const auto fill_to = [&](std::size_t size) {
    const std::string_view part = bytes.substr(0, size - std::min(size, line_.size()));
    line_ += part;
    bytes.remove_prefix(part.size());
    return line_.size() >= size;
  };
  while (!bytes.empty() && !is_done() && fill_to(kLengthSize)) {
    const unsigned length = hex_at(line_, 0, kLengthSize).value_or(1);
    if (has_flush_ || (length != 0 && length <= kLengthSize)) {
      doubt_ = "the body does not begin with git's commands";
    } else if (size_ + length > kMaxCommandsSize) {
      doubt_ = "its commands are larger than the limit of " + format_size(kMaxCommandsSize);
    } else if (fill_to(length)) {
      size_ += length;
      has_flush_ = length == 0;
      if (!has_flush_) read_command(std::string_view(line_).substr(kLengthSize));
      line_.clear();
    }
  }
}

void PushReader::read_command(std::string_view line) {
  if (line.ends_with('\n')) line.remove_suffix(1);
  if (updates_.empty() && line.starts_with("shallow ") && is_object_id(line.substr(8))) return;
  if (const std::size_t end = line.find('\0'); end != std::string_view::npos && updates_.empty()) {
    capabilities_ = line.substr(end + 1);
    line = line.substr(0, end);
  }
  const std::vector<std::string_view> words = split_at(line, ' ');
  if (line == "push-cert") {
    doubt_ = "the push is signed";
  } else if (words.size() != 3 || !is_object_id(words[0]) || !is_object_id(words[1]) ||
             !is_ref_name(words[2])) {
    doubt_ = fmt::format("`{}` is not a command of a push", printable(line));
  } else {
    updates_.push_back(
        {std::string(words[2]), words[1].find_first_not_of('0') == std::string::npos});
  }
}

void PushReader::finish() {
  // Before a large push, git tries the server with a flush alone.
  if (!doubt_ && (!has_flush_ || !line_.empty())) doubt_ = "the body ends among git's commands";
  // With one, GitLab merges the branch into another.
  if (!doubt_ && capabilities_.find("push-options") != std::string::npos)
    doubt_ = "it has push options, by which a server may change other refs";
}

bool PushReader::asks_for(std::string_view capability) const {
  return is_listed(split_list(capabilities_, ' '), capability);
}

}  // namespace exec_server::git
