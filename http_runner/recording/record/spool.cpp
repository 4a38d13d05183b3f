#include "http_runner/recording/record/spool.h"

#include <fcntl.h>

#include <cerrno>

namespace exec_server::recording {

void Spool::append(SpooledBody& body, std::string_view bytes) {
  if (!file_) {
    const std::string beside = path_ + ".spool";
    file_ = files_.open(beside, O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    if (file_) files_.remove(beside);
  }
  // A file can be writable in a folder that is not.
  if (std::string name = P_tmpdir "/exec-server.XXXXXX"; !file_) {
    file_.reset(::mkostemp(name.data(), O_CLOEXEC));
    if (file_) ::unlink(name.c_str());
  }
  if (body.error != 0) return;
  const bool is_placed = file_ && ::lseek(file_.get(), static_cast<off_t>(end_), SEEK_SET) >= 0;
  body.error = is_placed ? write_all(file_.get(), bytes) : errno;
  if (body.error != 0) return;
  body.extents.push_back({end_, bytes.size()});
  end_ += bytes.size();
  bytes_in_use_ += bytes.size();
}

int Spool::restore(SpooledBody& body, Buffer& tail) {
  Buffer whole;
  for (const auto& [offset, size] : body.extents) {
    const ssize_t count =
        ::pread(file_.get(), whole.prepare(size), size, static_cast<off_t>(offset));
    if (count != static_cast<ssize_t>(size)) body.error = count < 0 ? errno : EIO;
    whole.commit(size);
  }
  whole.append(tail.view());
  tail = body.error == 0 ? std::move(whole) : Buffer();
  discard(body);
  return body.error;
}

void Spool::discard(SpooledBody& body) {
  for (const auto& [offset, size] : std::exchange(body.extents, {})) {
    bytes_in_use_ -= size;
    // Where a file system cannot do this, the room comes back once the spool is empty.
    ::fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
                static_cast<off_t>(size));
  }
  if (bytes_in_use_ == 0 && file_ && ::ftruncate(file_.get(), 0) == 0) end_ = 0;
}

}  // namespace exec_server::recording
