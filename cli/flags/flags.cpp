#include "cli/flags/flags.h"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "cli/flags/command_help.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

std::string with_default(const std::string& help, bool has_default, const std::string& value) {
  return has_default ? fmt::format("{} (default: {})", help, value) : help;
}

std::optional<std::string> describe(const CommandHelp& command, const std::string& form) {
  if (form == "manual") return manual_part(command);
  if (form == "bash") return bash_completion_part(command);
  if (form == "zsh") return zsh_completion_part(command);
  if (form == "fish") return fish_completion_part(command);
  return std::nullopt;
}

}  // namespace

struct Flags::Impl {
  void note(const std::string& names, const std::string& placeholder, const std::string& text) {
    if (section == kUnlisted) return;
    FlagHelp& flag = help.flags.emplace_back(FlagHelp{{}, placeholder, text, section});
    for (const std::string_view name : split_list(names)) {
      if (name.starts_with('-')) flag.names.emplace_back(name);
    }
    if (flag.names.empty()) flag.section = "Arguments";
  }

  CLI::App app;
  CommandHelp help;
  std::string section = "Options";
  std::vector<std::string>* rest = nullptr;
};

Flags::Flags(const std::string& command, const std::string& description, const std::string& footer)
    : impl_(std::make_unique<Impl>()) {
  impl_->help = {command, description, footer, {}};
  impl_->app.name(command);
  impl_->app.set_version_flag("-V,--version", "exec-server " EXEC_SERVER_VERSION);
}

Flags::~Flags() = default;

void Flags::section(const std::string& title) { impl_->section = title; }

void Flags::trailing_words(const std::string& words) { impl_->help.trailing_words = words; }

void Flags::toggle(const std::string& names, bool& target, const std::string& help) {
  impl_->app.add_flag(names, target);
  impl_->note(names, "", help);
}

void Flags::text(const std::string& names, const std::string& placeholder, std::string& target,
                 const std::string& help) {
  const auto store = [&target](const std::string& value) -> Problem {
    // An unset shell variable must not switch a safeguard off.
    if (value.empty()) return Error{"the value is empty"};
    target = value;
    return std::nullopt;
  };
  custom(names, placeholder, store, help);
}

void Flags::list(const std::string& names, const std::string& placeholder,
                 std::vector<std::string>& target, const std::string& help) {
  const auto store = [&target](const std::string& value) -> Problem {
    if (value.empty()) return Error{"the value is empty"};
    target.push_back(value);
    return std::nullopt;
  };
  custom(names, placeholder, store, help, Repeat::yes);
}

void Flags::count(const std::string& names, std::size_t& target, const std::string& help) {
  const auto store = [&target](const std::string& value) -> Problem {
    target = parse_unsigned(value).value_or(0);
    if (target == 0) return Error{fmt::format("`{}` is not a positive number", printable(value))};
    return std::nullopt;
  };
  custom(names, "N", store, with_default(help, target > 0, std::to_string(target)));
}

void Flags::size(const std::string& names, std::size_t& target, const std::string& help) {
  const auto store = [&target](const std::string& value) -> Problem {
    const auto bytes = parse_size(value);
    if (!bytes) return bytes.error();
    if (*bytes == 0) return Error{"the size must be more than zero"};
    target = *bytes;
    return std::nullopt;
  };
  custom(names, "SIZE", store, with_default(help, target > 0, format_size(target)));
}

void Flags::duration(const std::string& names, Duration& target, const std::string& help) {
  const auto store = [&target](const std::string& value) -> Problem {
    const auto parsed = parse_duration(value);
    if (!parsed) return parsed.error();
    target = *parsed;
    return std::nullopt;
  };
  custom(names, "DURATION", store, with_default(help, target.count() > 0, format_duration(target)));
}

void Flags::custom(const std::string& names, const std::string& placeholder, Handler handler,
                   const std::string& help, Repeat repeat) {
  auto handle = [names, repeat, seen = false,
                 handler = std::move(handler)](const CLI::results_t& values) mutable {
    for (const std::string& value : values) {
      if (std::exchange(seen, true) && repeat == Repeat::no) {
        throw CLI::ValidationError(names, "may be given only once");
      }
      if (const auto error = handler(value)) throw CLI::ValidationError(names, error->message);
    }
    return true;
  };
  CLI::Option* option = impl_->app.add_option(names, CLI::callback_t(std::move(handle)));
  option->type_name(placeholder);
  if (names.starts_with('-')) option->trigger_on_parse();
  if (!names.starts_with('-') && repeat == Repeat::yes) option->expected(0, -1)->allow_extra_args();
  impl_->note(names, placeholder, help);
}

void Flags::ignored(const std::string& names, const std::string& placeholder,
                    std::vector<std::string>& given, const std::string& help) {
  const auto add_name = [&given, name = std::string(split_list(names).back())](const auto&) {
    if (!is_listed(given, name)) given.push_back(name);
    return std::nullopt;
  };
  if (!placeholder.empty()) return custom(names, placeholder, add_name, help, Repeat::yes);
  impl_->app.add_flag_function(names, add_name);
  impl_->note(names, "", help);
}

void Flags::pass_on_rest(std::vector<std::string>& target) {
  impl_->app.allow_extras();
  impl_->rest = &target;
}

std::optional<int> Flags::parse(std::vector<std::string> arguments) {
  section("Options");
  impl_->note("-h,--help", "", "Print this help");
  impl_->note("-V,--version", "", "Print the version");
  if (arguments.size() >= 2 && arguments[0] == kDescribe) {
    if (arguments.size() > 2) impl_->help.name = arguments[2];
    if (const auto part = describe(impl_->help, arguments[1])) {
      fmt::print("{}", *part);
      return 0;
    }
  }
  std::reverse(arguments.begin(), arguments.end());  // CLI11 takes them from the back
  try {
    impl_->app.parse(arguments);
    if (impl_->rest != nullptr) *impl_->rest = impl_->app.remaining();
    return std::nullopt;
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}", help_text(impl_->help));
    return 0;
  } catch (const CLI::ExtrasError& error) {
    // An unknown option's value takes a positional's place, and CLI11 would blame that.
    const std::vector<std::string> extras = impl_->app.remaining();
    const auto option = std::find_if(extras.begin(), extras.end(), [](const std::string& word) {
      return word.size() > 1 && word[0] == '-' && word != "--";
    });
    if (option == extras.end()) {
      impl_->app.exit(error);
    } else {
      impl_->app.exit(CLI::ValidationError("unknown option " +
                                           printable(option->substr(0, option->find('=')))));
    }
    return 2;
  } catch (const CLI::ParseError& error) {
    return impl_->app.exit(error) == 0 ? 0 : 2;
  }
}

}  // namespace exec_server
