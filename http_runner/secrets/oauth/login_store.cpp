#include "http_runner/secrets/oauth/login_store.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>

#include "protocol/digest.h"
#include "support/clock.h"
#include "support/json/field.h"
#include "support/json/writer.h"
#include "support/paths.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::oauth {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kLoginVersion = 1;

constexpr auto kLoginTexts = std::to_array<std::pair<const char*, std::string Login::*>>(
    {{"url", &Login::url},
     {"resource", &Login::resource},
     {"issuer", &Login::issuer},
     {"token_endpoint", &Login::token_endpoint},
     {"revocation_endpoint", &Login::revocation_endpoint},
     {"client_id", &Login::client_id},
     {"client_secret", &Login::client_secret},
     {"auth_method", &Login::auth_method},
     {"scope", &Login::scope},
     {"access_token", &Login::access_token},
     {"refresh_token", &Login::refresh_token}});

fs::path path_of_login(const Url& url) {
  return logins_folder() / (to_hex(sha256(login_key(url)).substr(0, 16)) + ".json");
}

Login parse_login(std::string_view text) {
  JsonReader reader;
  const auto json = reader.parse_copy(text);
  if (!json) throw ConfigError("it is not JSON");
  const JsonField root(**json);
  if (root["version"].required().count() != kLoginVersion)
    throw ConfigError("its `version` is that of a later release");
  Login login;
  for (const auto& [name, member] : kLoginTexts) {
    login.*member = root[name].text();
  }
  const auto time = [&](const char* name) {
    return WallTime(WallTime::duration(root[name].count()));
  };
  login.is_preregistered = root["is_preregistered"].flag();
  login.callback_port = static_cast<std::uint16_t>(root["callback_port"].count());
  login.obtained_at = time("obtained_at_ms");
  if (root["expires_at_ms"]) login.expires_at = time("expires_at_ms");
  return login;
}

Buffer format_login(const Login& login) {
  Buffer out;
  JsonWriter json(out);
  json.object().key("version").number(kLoginVersion);
  for (const auto& [name, member] : kLoginTexts) {
    json.key(name).text(login.*member);
  }
  const auto time = [&](const char* name, WallTime value) {
    json.key(name).number(static_cast<std::uint64_t>(value.time_since_epoch().count()));
  };
  json.key("is_preregistered")
      .boolean(login.is_preregistered)
      .key("callback_port")
      .number(login.callback_port);
  time("obtained_at_ms", login.obtained_at);
  if (login.expires_at) time("expires_at_ms", *login.expires_at);
  json.end();
  out.append('\n');
  return out;
}

[[noreturn]] void cannot_keep_login(const fs::path& path, int error) {
  throw ConfigError(
      fmt::format("cannot write {}: {}", printable(path.native()), describe_errno(error)));
}

}  // namespace

std::string login_command(const Url& url, std::string_view scope) {
  const auto quoted = [](std::string_view text) {
    const bool is_plain = std::ranges::all_of(text, [](char c) {
      return is_letter(c) || is_digit(c) ||
             std::string_view("-._:/@%+=,").find(c) != std::string_view::npos;
    });
    return is_plain ? std::string(text)
                    : "'" + replace_all(printable(text, 4 * kKiB), "'", R"('\'')") + "'";
  };
  return fmt::format("exec-server login {}{}{}", quoted(url.without_query()),
                     scope.empty() ? "" : " --scope=", scope.empty() ? "" : quoted(scope));
}

Login read_login_file(const fs::path& path) {
  const auto text = read_file(path, kMiB);
  if (!text) throw ConfigError(text.error().message);
  try {
    return parse_login(*text);
  } catch (const ConfigError& error) {
    throw ConfigError(
        fmt::format("the login in {} cannot be read: {}", printable(path.native()), error.what()));
  }
}

std::optional<Login> read_login(const Url& url) {
  const fs::path path = path_of_login(url);
  if (::access(path.c_str(), F_OK) != 0 && errno == ENOENT) return std::nullopt;
  return read_login_file(path);
}

std::vector<fs::path> login_files() {
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(logins_folder(), ignored)) {
    if (file.extension() == ".json") files.push_back(file);
  }
  return files;
}

LoginLock::LoginLock(const Url& url, int stop_fd) : path_(path_of_login(url)) {
  make_logins_folder();
  lock_.reset(::open((path_.native() + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  // Whoever has it may have been stopped in the middle of a refresh.
  const TimePoint deadline = Clock::now() + std::chrono::seconds(45);
  while (!lock_ || ::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) cannot_keep_login(path_, errno);
    pollfd stop{stop_fd, POLLIN, 0};
    if (::poll(&stop, 1, 5) > 0 || Clock::now() > deadline)
      throw ConfigError("another process is changing this login, and has not finished");
  }
}

void LoginLock::save(const Login& login) const {
  const std::string partial = path_.native() + ".partial";
  ::unlink(partial.c_str());
  const UniqueFd file(::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (const int error = file ? write_all(file.get(), format_login(login).view()) : errno)
    cannot_keep_login(path_, error);
  if (::fsync(file.get()) != 0 || ::rename(partial.c_str(), path_.c_str()) != 0)
    cannot_keep_login(path_, errno);
  // After a crash, the old file would bring back a refresh token that has been spent.
  ::fsync(UniqueFd(::open(path_.parent_path().c_str(), O_RDONLY | O_CLOEXEC)).get());
}

void LoginLock::remove() const {
  ::unlink((path_.native() + ".partial").c_str());
  if (::unlink(path_.c_str()) != 0 && errno != ENOENT) cannot_keep_login(path_, errno);
}

}  // namespace exec_server::oauth
