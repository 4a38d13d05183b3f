#include "http_runner/recording/har/archive.h"

#include <future>

#include "http_runner/recording/har/entry_reader.h"
#include "http_runner/recording/import/quirks.h"
#include "support/file.h"
#include "support/json/damage.h"
#include "support/text.h"

namespace exec_server::recording {
namespace {

constexpr const char* kNotHar = R"(it is not a HAR file, which is {"log": {"entries": [...]}})";

// If the text ends in a write of ours that was cut off, the size of what comes before its
// unfinished part. Any other damage is not ours to pass over.
std::optional<std::size_t> find_torn_write(std::string_view text) {
  // A line break cannot stand in a string, so these are found only around entries.
  constexpr std::string_view kClose = "\n      }";
  constexpr std::string_view kOpen = "\n      {\n        \"startedDateTime\"";
  // A file that had no version has got one, and the count of its old entries, in its ending.
  constexpr std::size_t kAddedMembers = 56;
  const bool has_grown = text.find("\"_formatVersion\"") > text.find(kOpen);
  const std::size_t ending_size = kArchiveEnd.size() + (has_grown ? kAddedMembers : 0);
  const std::size_t close = text.rfind(kClose);
  const std::size_t open = text.rfind(kOpen.substr(0, kClose.size()));
  if (open != std::string_view::npos && (close == std::string_view::npos || open > close)) {
    const std::string_view rest = text.substr(open);
    // A very short write leaves some of the old ending after it.
    const bool is_ours =
        rest.size() <= ending_size || kOpen.starts_with(rest.substr(0, kOpen.size()));
    if (!is_ours || rest.ends_with(kArchiveEnd)) return std::nullopt;
    return text.substr(0, open).ends_with(',') ? open - 1 : open;
  }
  if (close == std::string_view::npos) return std::nullopt;
  const std::size_t end = close + kClose.size();
  return text.size() - end <= ending_size ? std::optional(end) : std::nullopt;
}

void refuse_other_formats(std::string_view text) {
  if (trim(text).empty()) throw ConfigError("the file is empty");
  if (text.starts_with("PK") || text.starts_with("\x1F\x8B")) {
    throw ConfigError("the file is compressed; unpack it first");
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
      text.substr(0, 2).find('\0') != std::string_view::npos) {
    throw ConfigError("the file is in UTF-16; save it as UTF-8");
  }
  const std::string_view start = trim(text);
  if (start.starts_with('{')) return;
  const auto starts_with_any = [&](std::initializer_list<std::string_view> marks) {
    return std::ranges::any_of(marks,
                               [&](std::string_view mark) { return start.starts_with(mark); });
  };
  const char* cause = starts_with_any({"```", "~~~"})
                          ? "is a Markdown fence; remove it, and the one at the end"
                      : starts_with_any({"//", "/*", "#", "<!--"})
                          ? "is a comment, which JSON does not have; remove it"
                          : "does not start with {";
  throw ConfigError(fmt::format("{}: line {} {}", kNotHar,
                                1 + std::count(text.data(), start.data(), '\n'), cause));
}

void check_log(const JsonField& log) {
  if (!log) throw ConfigError(kNotHar);
  if (const std::uint64_t version = log["_formatVersion"].count(); version > kFormatVersion) {
    throw ConfigError(
        fmt::format("it has format version {}, and this exec-server reads up to version {}; "
                    "use a newer exec-server",
                    version, kFormatVersion));
  }
}

constexpr JsonRules kFileJson{
    .max_depth = 1024, .max_values = UINT32_MAX, .allows_repeated_keys = true};

// What came of reading a run of entries.
struct EntriesRead {
  std::optional<Error> syntax_error;
  std::vector<std::string> problems;
  bool has_order_0 = false;
};

// Fills the entries from `first` to `last`. One that is of no use keeps the number 0.
EntriesRead read_entries(const JsonValue& list, std::size_t first, std::size_t last,
                         EntrySource source, Archive& archive) {
  std::vector<Entry>& entries = archive.entries;
  JsonReader reader(kFileJson);
  EntriesRead result;
  for (std::size_t i = first; i < last; ++i) {
    // They are unread, so each follows the one before it directly.
    const auto json = reader.parse_padded((&list)[1 + i].source);
    if (!json) return {.syntax_error = json.error()};
    result.has_order_0 = result.has_order_0 || (**json)["_order"].text == "0";
    source.is_imported = i < archive.imported;
    try {
      std::optional<Entry> entry = read_entry(JsonField(**json), source);
      if (!entry) continue;
      entries[i] = std::move(*entry);
      entries[i].number = i + 1;
    } catch (const ConfigError& error) {
      result.problems.push_back(fmt::format("entry {}: {}", i + 1, error.what()));
    }
  }
  return result;
}

// A large file is shared out among a few threads.
std::optional<Error> read_all_entries(const JsonValue& list, const EntrySource& source,
                                      Archive& archive) {
  constexpr std::size_t kEntriesForAThread = 2000;
  const std::size_t shares = std::min<std::size_t>(1 + list.size / kEntriesForAThread, 4);
  archive.entries.resize(list.size);
  std::vector<std::future<EntriesRead>> reads;
  for (std::size_t i = 0; i < shares; ++i) {
    reads.push_back(std::async(
        i == 0 ? std::launch::deferred : std::launch::async | std::launch::deferred, [&, i] {
          return read_entries(list, list.size * i / shares, list.size * (i + 1) / shares, source,
                              archive);
        }));
  }
  bool has_foreign_orders = false;
  for (std::future<EntriesRead>& pending : reads) {
    const EntriesRead read = pending.get();
    if (read.syntax_error) return read.syntax_error;
    archive.skipped.insert(archive.skipped.end(), read.problems.begin(), read.problems.end());
    // Ours count from 1. Those that count from 0 number the repeats of each request.
    has_foreign_orders = has_foreign_orders || read.has_order_0;
  }
  // A person can mend a stub. An export has hundreds of entries that nobody chose.
  if (source.is_by_hand && !archive.skipped.empty()) throw ConfigError(archive.skipped.front());
  for (Entry& entry : archive.entries) {
    if (entry.order == 0 || has_foreign_orders) entry.order = archive.last_order + 1;
    archive.last_order = std::max(archive.last_order, entry.order);
  }
  std::erase_if(archive.entries, [](const Entry& entry) { return entry.number == 0; });
  return std::nullopt;
}

// Fails if the text is not JSON. Parsing the entries one at a time takes half the time and a small
// part of the memory of parsing the document.
Result<Archive> read_document(std::string& text, EntrySource source) {
  JsonRules rules = kFileJson;
  rules.unread_level = 4;
  JsonReader outline_reader(rules);
  text.reserve(text.size() + JsonReader::kPadding);
  const auto outline = outline_reader.parse_padded(text);
  if (!outline) return outline.error();
  const JsonField root(**outline);
  const JsonField log = root["log"];
  check_log(log);
  Archive archive;
  archive.is_by_hand = source.is_by_hand = !log["creator"];

  const JsonValue& entries = log["entries"].required().as(JsonType::array);
  archive.imported = log["_formatVersion"] ? log["_imported"].count() : entries.size;
  if (auto error = read_all_entries(entries, source, archive)) return std::move(*error);
  const std::string_view last =
      entries.size == 0 ? entries.source.substr(0, 1) : (&entries)[entries.size].source;
  if (const JsonField version = log["_formatVersion"]) {
    archive.version = version.count();
    archive.version_offset =
        static_cast<std::size_t>(version.as(JsonType::number).source.data() - text.data());
  }
  archive.sorted_by = log["_sortedBy"].text();
  archive.end_of_entries = static_cast<std::size_t>(last.data() - text.data()) + last.size();
  return archive;
}

std::string describe_syntax_error(std::string_view text, const Error& refusal) {
  const JsonSyntaxError error = find_syntax_error(text);
  if (error.cause.empty()) return refusal.message;
  std::span<const JsonStep> path = error.path;
  const bool is_in_entries = path.size() > 2 && path[0].key == "log" && path[1].key == "entries";
  std::string entry;
  if (const std::optional<std::size_t> index = is_in_entries ? path[2].index : std::nullopt) {
    entry = fmt::format("entry {}: ", *index + 1);
    path = path.subspan(3);
  }
  const std::string place = describe_path(path);
  return entry + (place.empty() ? "" : fmt::format("near {}: ", place)) + error.cause;
}

Archive read_text(std::string& text, EntrySource source) {
  // Spaces keep every offset as it is in the file.
  std::fill_n(text.begin(), text.size() - without_byte_order_mark(text).size(), ' ');
  refuse_other_formats(text);
  Result<Archive> archive = read_document(text, source);
  if (archive) return std::move(*archive);

  source.has_escaped_bytes = replace_lone_surrogates(text);
  if (source.has_escaped_bytes) archive = read_document(text, source);
  if (archive) return std::move(*archive);

  if (const std::optional<std::size_t> size = find_torn_write(text)) {
    std::string mended;
    mended.reserve(*size + kArchiveEnd.size() + JsonReader::kPadding);
    archive = read_document(mended.append(text, 0, *size).append(kArchiveEnd), source);
  }
  if (!archive) throw ConfigError(describe_syntax_error(text, archive.error()));
  archive->is_torn = true;
  return std::move(*archive);
}

}  // namespace

Archive load_archive(const std::string& path, const Files& files) {
  auto text = files.read(path, kMaxArchiveSize);
  if (!text) throw ConfigError(text.error().message);
  // Whoever could put a link there could also name a file that is hidden from them.
  return parse_archive(path, std::move(*text), !files.is_confined());
}

Archive parse_archive(const std::string& name, std::string text, bool has_attachments) {
  EntrySource source;
  if (has_attachments) source.folder = name.substr(0, name.rfind('/') + 1);
  Archive archive;
  try {
    archive = read_text(text, std::move(source));
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("{}: {}", name, error.what()));
  }
  archive.name = name;
  restore_latin1_locations(archive.entries);
  // Entries are large, and most files have them in order.
  if (!std::ranges::is_sorted(archive.entries, {}, &Entry::order))
    std::ranges::stable_sort(archive.entries, {}, &Entry::order);
  for (const Entry& entry : archive.entries) {
    archive.last_order = std::max(archive.last_order, entry.end_due.after);
    for (const Piece& piece : entry.pieces) {
      archive.last_order = std::max(archive.last_order, piece.due.after);
    }
  }
  return archive;
}

void warn_of_skipped_entries(const Archive& archive, Log& log) {
  constexpr std::size_t kMostShown = 20;
  for (std::size_t i = 0; i < std::min(archive.skipped.size(), kMostShown); ++i) {
    log.warn("{}: skipping {}", archive.name, archive.skipped[i]);
  }
  if (archive.skipped.size() > kMostShown) {
    log.warn("{}: skipping {} more entries", archive.name, archive.skipped.size() - kMostShown);
  }
}

}  // namespace exec_server::recording
