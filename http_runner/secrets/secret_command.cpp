#include "http_runner/secrets/secret_command.h"

#include <fmt/core.h>

#include <fstream>
#include <span>

#include "support/process.h"
#include "support/text.h"

namespace exec_server {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxCommandOutput = 64 * kKiB;

// Empty unless `word` names a file.
std::string file_at(const SecretSource& source, const fs::path& word) {
  std::error_code ignored;
  const fs::path path = fs::absolute(source.folder / word, ignored);
  return fs::is_regular_file(path, ignored) ? path.string() : "";
}

[[noreturn]] void refuse_command(const SecretSource& source, std::string_view part) {
  throw ConfigError(fmt::format(
      "{}: {} lies where the sandbox can write, so the sandbox could take the secret's command "
      "over. Move it elsewhere",
      source.written_at, part));
}

std::string interpreter_line(const std::string& program) {
  std::string line(256, '\0');  // the kernel reads no more
  std::ifstream(program).getline(line.data(), static_cast<std::streamsize>(line.size()));
  return line.starts_with("#!") ? line : "";
}

const std::string& folder_of_copies(SecretSource& source, const UntrustedPlaces& places) {
  if (source.copies) return *source.copies;
  std::string path = fs::temp_directory_path() / "exec-server-XXXXXX";
  if (places.can_sway(path)) refuse_command(source, "TMPDIR");
  if (::mkdtemp(path.data()) == nullptr) {
    throw ConfigError(fmt::format("cannot make {}: {}", printable(path), describe_errno(errno)));
  }
  source.copies.reset(new std::string(path), [](const std::string* folder) {
    std::error_code ignored;
    fs::remove_all(*folder, ignored);
    delete folder;
  });
  return *source.copies;
}

std::string copy_to(const fs::path& copy, const std::string& file) {
  std::error_code error;
  fs::create_directories(copy.parent_path(), error);
  fs::copy_file(file, copy, fs::copy_options::skip_existing, error);
  if (error) throw ConfigError(fmt::format("cannot copy {}: {}", printable(file), error.message()));
  return copy;
}

void keep_from(const UntrustedPlaces& places, SecretSource& source) {
  Command& run = source.run;
  if (places.is_named_in(interpreter_line(run.words.front()))) {
    refuse_command(source, "its interpreter");
  }
  run.environment = places.environment();
  // Many programs load code or settings from their current folder.
  const bool moves = places.can_sway(source.folder.empty() ? "." : source.folder);
  if (moves) run.folder = folder_of_copies(source, places);
  for (std::size_t i = 0; i < run.words.size(); ++i) {
    const fs::path word = run.words[i];
    const std::string file = file_at(source, word);
    if (file.empty()) {
      if (places.is_named_in(word.native())) refuse_command(source, "a path in its arguments");
    } else if (moves && word.is_relative() && std::count(word.begin(), word.end(), "..") == 0) {
      // The word stays as it is, since it may be an option that a file was named after.
      copy_to(run.folder / word, file);
    } else if (places.can_sway(file)) {
      const fs::path folder = fmt::format("{}/.{}", folder_of_copies(source, places), i);
      run.words[i] = copy_to(folder / word.filename(), file);
    } else if (moves) {
      run.words[i] = file;
    }
  }
}

}  // namespace

std::string find_program(const SecretSource& source, const UntrustedPlaces& places) {
  if (source.command.empty()) return "";
  const std::string& word = source.command.front();
  if (word.find('/') != std::string::npos) return file_at(source, word);
  if (!places.paths().empty()) return places.find_program(word);
  const std::string folders = environment_variable("PATH");
  for (const fs::path folder :
       split_at(folders.empty() ? std::string_view("/bin:/usr/bin") : folders, ':')) {
    std::string path = file_at(source, folder / word);
    if (::access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

std::vector<std::string> argument_files(const SecretSource& source) {
  std::vector<std::string> files;
  for (const std::string& word : std::span(source.command).subspan(1)) {
    if (std::string file = file_at(source, word); !file.empty()) files.push_back(std::move(file));
  }
  return files;
}

void prepare_command(SecretSource& source, const UntrustedPlaces& places) {
  const std::string program = find_program(source, places);
  if (program.empty() && !find_program(source, {}).empty())
    refuse_command(source, "its program, which PATH leads to,");
  if (program.empty()) return;
  source.run = {source.command, source.folder, std::nullopt, source.timeout, kMaxCommandOutput};
  // Python, for one, would search PATH for a bare name to find its own modules.
  source.run.words.front() = program;
  if (!places.paths().empty()) keep_from(places, source);
}

}  // namespace exec_server
