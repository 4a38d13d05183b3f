#include "exec_server/operator/address.h"

#include <fmt/core.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "support/random.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

std::string own_prefix() { return fmt::format("@exec-server/operator/{}/", ::geteuid()); }

// FNV-1a, because other builds must come to the same name.
std::string marker_of(std::string_view real_path) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : real_path) {
    hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  }
  return fmt::format("@exec-server/operator-file/{:x}", hash);
}

// `act` is bind or connect. Empty, with errno set, if it fails.
UniqueFd open_named(const std::string& name, decltype(&::connect) act) {
  sockaddr_un address{.sun_family = AF_UNIX};
  errno = ENAMETOOLONG;
  if (name.size() >= sizeof address.sun_path) return {};
  name.copy(address.sun_path, name.size());
  if (name.starts_with('@')) address.sun_path[0] = '\0';
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());
  UniqueFd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || act(socket.get(), reinterpret_cast<sockaddr*>(&address), size) != 0) return {};
  return socket;
}

std::vector<std::string> abstract_names(std::string_view prefix) {
  std::vector<std::string> names;
  std::ifstream list("/proc/net/unix");
  for (std::string line; std::getline(list, line);) {
    const std::string name = line.substr(line.rfind(' ') + 1);
    if (name.starts_with(prefix) && !is_listed(names, name)) names.push_back(name);
  }
  return names;
}

std::optional<ucred> peer_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer;
}

// How far a process is from the host's own surroundings.
struct Confinement {
  explicit Confinement(const std::string& process) {
    std::error_code ignored;
    mounts = std::filesystem::read_symlink(process + "/ns/mnt", ignored);
    std::ifstream status(process + "/status");
    for (std::string line; std::getline(status, line);) {
      const auto number = [&] {
        return parse_unsigned(trim(line.substr(line.find(':') + 1))).value_or(0);
      };
      if (line.starts_with("NSpid:")) depth = std::ranges::count(line, '\t');
      if (line.starts_with("NoNewPrivs:")) no_new_privileges = number();
      if (line.starts_with("Seccomp_filters:")) filters = number();
    }
  }

  std::ptrdiff_t depth = PTRDIFF_MAX;  // of its PID namespace; unknown once it has gone
  std::string mounts;
  std::uint64_t no_new_privileges = 0;  // which Landlock needs too
  std::uint64_t filters = 0;
};

std::string user_name(uid_t id) {
  std::array<char, 4 * kKiB> room{};
  passwd entry{};
  passwd* found = nullptr;
  ::getpwuid_r(id, &entry, room.data(), room.size(), &found);
  return found != nullptr ? entry.pw_name : fmt::format("uid {}", id);
}

}  // namespace

UniqueFd listen_for_operator() {
  // Random, so that nobody can take the name first.
  UniqueFd socket = open_named(own_prefix() + to_hex(random_bytes(8)), ::bind);
  return socket && ::listen(socket.get(), SOMAXCONN) == 0 ? std::move(socket) : UniqueFd();
}

std::vector<std::string> operator_names() { return abstract_names(own_prefix()); }

UniqueFd mark_operator_file(const std::string& path) {
  std::error_code ignored;
  return open_named(marker_of(std::filesystem::canonical(path, ignored).native()), ::bind);
}

std::vector<std::string> operator_files_among(const std::vector<std::string>& paths) {
  const std::vector<std::string> markers = abstract_names("@exec-server/operator-file/");
  std::vector<std::string> found;
  std::ranges::copy_if(paths, std::back_inserter(found), [&](const std::string& path) {
    return is_listed(markers, marker_of(path));
  });
  return found;
}

Result<UniqueFd> connect_as_operator(const std::string& name) {
  UniqueFd socket = open_named(name, ::connect);
  if (!socket)
    return Error{fmt::format("cannot connect to {}: {}", printable(name), describe_errno(errno))};
  const auto peer = peer_of(socket.get());
  if (name.starts_with('@') && (!peer || peer->uid != ::geteuid()))
    return Error{fmt::format("{} is another user's", printable(name))};
  return socket;
}

Result<std::string> admit_operator(int socket, bool is_file) {
  const auto peer = peer_of(socket);
  if (!peer) return Error{"the operator's process is not known"};
  // It is outside this server's container, and the file's permissions have let it in.
  if (is_file && peer->pid == 0) return user_name(peer->uid);
  const Confinement ours("/proc/self"), theirs(fmt::format("/proc/{}", peer->pid));
  if (theirs.depth == PTRDIFF_MAX || theirs.depth > ours.depth)
    return Error{
        "an operator cannot be inside a sandbox or a container that the server is outside of"};
  if (!is_file &&
      (peer->uid != ::geteuid() || theirs.mounts != ours.mounts ||
       theirs.no_new_privileges > ours.no_new_privileges || theirs.filters > ours.filters))
    return Error{"this server has another user or other surroundings; give it --operator-socket"};
  return user_name(peer->uid);
}

}  // namespace exec_server
