#include "sandbox/view/file_view.h"

#include <fmt/core.h>

#include "presets/view_lists.h"
#include "sandbox/view/project.h"
#include "sandbox/view/settings.h"
#include "support/process.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server::client {

namespace fs = std::filesystem;

FileView::FileView(const RunFolder& folder, const UntrustedPlaces& places,
                   std::vector<std::string> opened)
    : folder_(folder),
      places_(places),
      opened_(std::move(opened)),
      home_(real_home()),
      system_folders_(presets::view_list("system_folders")) {}

bool FileView::offer(const fs::path& path) {
  std::error_code ignored;
  if (!path.is_absolute() || !fs::exists(path, ignored)) return false;
  const Way way(path);
  if (lies_in(home_, way.real) || std::ranges::count(system_folders_, way.real.native()) > 0 ||
      places_.leads_astray(way)) {
    return false;
  }
  // Where it is seen already, it may still need its links.
  const bool is_seen = layout.shows(way.real) || is_opened(way.real);
  layout.add_real(is_seen ? Layout::Kind::file : Layout::Kind::read, path);
  return true;
}

void FileView::offer_settings(const fs::path& path) {
  std::error_code ignored;
  if (!path.is_absolute() || !fs::is_regular_file(path, ignored) || places_.leads_astray(Way(path)))
    return;
  const auto text = read_file(path, 16 * kMiB);
  if (!text) return;
  const auto clean = without_tokens(path, *text);
  if (!clean) {
    notes.push_back(fmt::format(
        "{} is not valid, so its tokens cannot be taken out, and the command sees it empty",
        printable(path.native())));
  }
  stand_in(path, clean.value_or(""));
}

void FileView::stand_in(const fs::path& path, std::string_view content) {
  const std::string copy = folder_.write_private(content);
  const fs::path place = place_of(path), real = Way(path).real;
  // This stays in the sandbox's home, and must do no harm once the user's own file has gone.
  const char* blank = path.extension() == ".json"  ? "{}"
                      : path.extension() == ".xml" ? "<settings/>"
                                                   : "";
  // A tool's settings are often a link into a project, such as one of dot-files.
  if (lies_in(place, home_) && !layout.shows(place) && !is_opened(place)) {
    layout.add(Layout::Kind::file, place, blank);
    covers.push_back({place, copy});
    if (!layout.shows(real)) return;
  }
  if (!is_opened(real)) covers.push_back({layout.add_real(Layout::Kind::file, path, blank), copy});
}

fs::path FileView::place_of(const fs::path& path) const {
  const std::string text = path.lexically_normal();
  for (const fs::path& spelling : {home_, fs::path(home_folder())}) {
    if (spelling.has_relative_path() && lies_in(text, spelling))
      return home_ / fs::path(text).lexically_relative(spelling);
  }
  return Way(path).real;
}

bool FileView::is_opened(const fs::path& path) const {
  return std::ranges::any_of(opened_, [&](const std::string& one) { return lies_in(path, one); });
}

}  // namespace exec_server::client
