#include "sandbox/view/host_sockets.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <fstream>
#include <sstream>

#include "sandbox/files/beneath.h"
#include "sandbox/files/search.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

namespace fs = std::filesystem;

// One that is left over must stay, so that the command can remove it and bind its own. A datagram
// socket tells them apart, and the owner notices nothing of that.
bool is_held(const fs::path& socket) {
  const UniqueFd file = open_without_links(socket);
  const UniqueFd probe(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  path_of(file).copy(address.sun_path, sizeof address.sun_path - 1);
  return file &&
         (::connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ||
          errno != ECONNREFUSED);
}

std::set<fs::path> folders_of_processes() {
  std::set<fs::path> folders;
  std::error_code ignored;
  for (const fs::path& process : fs::directory_iterator("/proc", ignored)) {
    if (is_digit(process.filename().native().front()))
      folders.insert(fs::read_symlink(process / "cwd", ignored));
  }
  folders.erase("");
  return folders;
}

}  // namespace

std::set<std::string> listed_sockets() {
  constexpr int kFieldsBeforePath = 7;
  std::set<fs::path> names;
  std::ifstream list("/proc/net/unix");
  std::string line;
  for (std::getline(list, line); std::getline(list, line);) {
    std::istringstream fields(line);
    std::string field;
    for (int i = 0; i < kFieldsBeforePath; ++i) {
      fields >> field;
    }
    if (std::getline(fields.ignore(), field) && !field.starts_with('@')) names.insert(field);
  }
  // The list has a name as it was bound, which may be from its owner's current folder.
  const bool has_relative = std::ranges::any_of(names, &fs::path::is_relative);
  const std::set<fs::path> folders = has_relative ? folders_of_processes() : std::set<fs::path>();
  std::set<std::string> sockets;
  const auto add = [&](const fs::path& path) {
    std::error_code ignored;
    if (fs::is_socket(path, ignored)) sockets.insert(fs::canonical(path, ignored));
  };
  for (const fs::path& name : names) {
    if (name.is_absolute()) add(name);
    for (const fs::path& folder : folders) {
      if (name.is_relative()) add(folder / name);
    }
  }
  sockets.erase("");
  return sockets;
}

std::set<std::string> sockets_under(const std::vector<std::string>& folders) {
  std::set<std::string> sockets;
  search_folders(folders, [&](const fs::directory_entry& entry) {
    if (std::error_code ignored; entry.is_socket(ignored) && is_held(entry))
      sockets.insert(entry.path());
  });
  return sockets;
}

}  // namespace exec_server::client
