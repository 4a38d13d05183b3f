#include "client/fetch/fetch_body.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include "protocol/url.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

constexpr std::size_t kPieceSize = 128 * kKiB;

FetchFailure cannot_read(std::string_view name, int error) {
  return {FetchStatus::read_error, fmt::format("cannot read {}: {}", name, describe_errno(error))};
}

std::string filtered(std::string bytes, FetchBody::Filter filter) {
  if (filter == FetchBody::Filter::form_encode)
    return replace_all(percent_encode(bytes, "-._~"), "%20", "+");
  if (filter == FetchBody::Filter::drop_line_ends) {
    std::erase_if(bytes, [](char c) { return c == '\r' || c == '\n' || c == '\0'; });
  }
  return bytes;
}

}  // namespace

void FetchBody::add_text(std::string_view text, Filter filter) {
  parts_.push_back({filtered(std::string(text), filter)});
  if (length_) *length_ += parts_.back().text.size();
}

std::optional<FetchFailure> FetchBody::add_file(const std::string& path, Filter filter) {
  // Opening /dev/stdin would fail on a socket.
  Part part{path == "-" ? "stdin" : path, {}, filter};
  part.file.reset(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!part.file || ::fstat(part.file.get(), &status) != 0) return cannot_read(part.text, errno);
  if (S_ISDIR(status.st_mode)) return cannot_read(part.text, EISDIR);
  // The files in /proc claim to be empty.
  const off_t offset = ::lseek(part.file.get(), 0, SEEK_CUR);
  if (S_ISREG(status.st_mode) && offset >= 0 && status.st_size > offset) {
    part.offset = static_cast<std::uint64_t>(offset);
    part.size = status.st_size - offset;
  }
  length_ = length_ && part.size && filter == Filter::none ? std::optional(*length_ + *part.size)
                                                           : std::nullopt;
  parts_.push_back(std::move(part));
  return std::nullopt;
}

std::optional<FetchFailure> FetchBody::read_ahead(std::size_t limit) {
  while (!has_ended() && length_.value_or(start_.size()) < limit) {
    const auto piece = read();
    if (!piece) return piece.error();
    start_ += *piece;
  }
  after_start_ = position_;
  if (is_whole()) length_ = start_.size();
  return std::nullopt;
}

bool FetchBody::can_rewind() const {
  return std::all_of(parts_.begin() + static_cast<std::ptrdiff_t>(after_start_.part), parts_.end(),
                     [](const Part& part) { return !part.file || part.size; });
}

void FetchBody::rewind() { position_ = after_start_; }

int FetchBody::pipe() const {
  return has_ended() || parts_[position_.part].size ? -1 : parts_[position_.part].file.get();
}

Result<std::string, FetchFailure> FetchBody::read() {
  const Part& part = parts_.at(position_.part);
  if (!part.file) {
    ++position_.part;
    return part.text;
  }
  std::string piece(
      std::min<std::uint64_t>(kPieceSize, part.size.value_or(UINT64_MAX) - position_.offset), '\0');
  // Whoever shares the pipe may have made it non-blocking.
  pollfd readable{pipe(), POLLIN, 0};
  if (!part.size) ::poll(&readable, 1, -1);
  const ssize_t count = part.size ? ::pread(part.file.get(), piece.data(), piece.size(),
                                            static_cast<off_t>(part.offset + position_.offset))
                                  : ::read(part.file.get(), piece.data(), piece.size());
  if (count < 0 && errno != EINTR && errno != EAGAIN) return cannot_read(part.text, errno);
  piece.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  position_.offset += piece.size();
  if (count == 0 || position_.offset == part.size) position_ = {position_.part + 1, 0};
  return filtered(std::move(piece), part.filter);
}

Result<std::string, FetchFailure> read_small_file(const std::string& path, std::size_t limit) {
  FetchBody content;
  if (auto failure = content.add_file(path)) return std::move(*failure);
  if (auto failure = content.read_ahead(limit)) return std::move(*failure);
  if (content.is_whole()) return std::string(without_byte_order_mark(content.start()));
  return FetchFailure{FetchStatus::too_large,
                      fmt::format("{} passes the limit of {}", path, format_size(limit))};
}

}  // namespace exec_server::client
