#include "http_runner/secrets/secret_source.h"

#include <fmt/core.h>

#include <filesystem>

#include "protocol/headers.h"
#include "support/file.h"
#include "support/process.h"
#include "support/text.h"

namespace exec_server {
namespace {

// Such as GITHUB_TOKEN. Anything else may be the token itself, pasted in the wrong place.
bool is_surely_a_variable_name(std::string_view text) {
  constexpr std::size_t kLongestWord = 15;
  const std::vector<std::string_view> words = split_list(text, '_');
  return text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") ==
             std::string_view::npos &&
         !is_digit(text.front()) &&
         std::all_of(words.begin(), words.end(),
                     [](std::string_view word) { return word.size() <= kLongestWord; });
}

Result<std::string> read_secret_variable(const std::string& name) {
  const std::string value = environment_variable(name);
  if (!trim(value).empty()) return token_in(value, name);
  if (is_surely_a_variable_name(name)) {
    return Error{fmt::format("the environment variable {} is not set, or is empty", name)};
  }
  return Error{
      "the environment variable that `env` names is not set, or is empty; `env` takes a "
      "variable's name, not its value"};
}

constexpr std::string_view kCommandOutput = "the command's output";

Result<std::string> fetch_text(const SecretSource& source, int stop_fd) {
  if (source.kind == SecretSource::Kind::variable) return read_secret_variable(source.name);
  if (source.kind == SecretSource::Kind::file) return read_token_file(source.path());
  const auto output = source.output(stop_fd);
  return output ? token_in(*output, kCommandOutput) : output;
}

}  // namespace

Result<std::string> SecretSource::fetch(int stop_fd) const {
  if (fixed_value) return *fixed_value;
  auto text = fetch_text(*this, stop_fd);
  if (!text || is_header_value(*text)) return text;
  return Error{fmt::format("{} holds a line break or another control character",
                           kind == Kind::command ? kCommandOutput : std::string_view(name))};
}

Result<std::string> SecretSource::output(int stop_fd) const {
  auto text =
      run.words.empty() ? Error{"was not found when the policy was loaded"} : run.output(stop_fd);
  if (text) return text;
  return Error{
      fmt::format("the command `{}` {}", printable(command.front()), text.error().message)};
}

std::string SecretSource::path() const { return std::filesystem::path(folder) / name; }

}  // namespace exec_server
