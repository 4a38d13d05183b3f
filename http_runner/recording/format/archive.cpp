#include "http_runner/recording/format/archive.h"

#include "http_runner/recording/format/entry_reader.h"
#include "http_runner/recording/format/json_field.h"
#include "http_runner/recording/format/json_repair.h"
#include "support/file.h"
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
  const std::size_t close = text.rfind(kClose);
  const std::size_t open = text.rfind(kOpen.substr(0, kClose.size()));
  if (open != std::string_view::npos && (close == std::string_view::npos || open > close)) {
    const std::string_view rest = text.substr(open);
    // A very short write leaves some of the old ending after it.
    const bool is_ours =
        rest.size() <= kArchiveEnd.size() || kOpen.starts_with(rest.substr(0, kOpen.size()));
    if (!is_ours || rest.ends_with(kArchiveEnd)) return std::nullopt;
    return text.substr(0, open).ends_with(',') ? open - 1 : open;
  }
  if (close == std::string_view::npos) return std::nullopt;
  const std::size_t end = close + kClose.size();
  return text.size() - end <= kArchiveEnd.size() ? std::optional(end) : std::nullopt;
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
  if (!trim(text).starts_with('{')) throw ConfigError(kNotHar);
}

// Where the entries are. Parsing them one at a time takes half the time and memory of parsing
// the document.
struct Layout {
  std::vector<std::string_view> entries;
  std::size_t start = 0;  // after the "["
  std::size_t end = 0;    // after the last entry
};

// Empty unless log.entries is an array of objects. It checks little else.
Layout find_layout(const std::string& text) {
  namespace ondemand = simdjson::ondemand;
  ondemand::parser parser;
  ondemand::document document;
  ondemand::value list;
  ondemand::array array;
  const auto failed = [](simdjson::error_code error) { return error != simdjson::SUCCESS; };
  if (failed(parser.iterate(text.data(), text.size(), text.capacity()).get(document)) ||
      failed(document["log"]["entries"].get(list))) {
    return {};
  }
  Layout layout;
  layout.start = layout.end =
      static_cast<std::size_t>(list.raw_json_token().data() - text.data()) + 1;
  if (failed(list.get_array().get(array))) return {};
  for (auto item : array) {
    ondemand::object object;
    std::string_view json;
    if (failed(item.get_object().get(object)) || failed(object.raw_json().get(json))) return {};
    json = json.substr(0, json.rfind('}') + 1);
    layout.entries.push_back(json);
    layout.end = static_cast<std::size_t>(json.data() - text.data()) + json.size();
  }
  return layout;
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

void add_entry(const JsonField& json, std::size_t number, const EntrySource& source,
               Archive& archive) {
  std::optional<Entry> entry;
  try {
    entry = read_entry(json, source);
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("entry {}: {}", number, error.what()));
  }
  const std::uint64_t order = entry && entry->order != 0 ? entry->order : archive.last_order + 1;
  archive.last_order = std::max(archive.last_order, order);
  if (!entry) return;
  entry->number = number;
  entry->order = order;
  archive.entries.push_back(std::move(*entry));
}

// Gives nothing if the text is not JSON.
std::optional<Archive> read_document(const std::string& text, EntrySource source) {
  const Layout layout = find_layout(text);
  simdjson::dom::parser parser;
  simdjson::dom::element json;
  const std::string rest = text.substr(0, layout.start) + text.substr(layout.end);
  if (parser.parse(rest).get(json) != simdjson::SUCCESS) return std::nullopt;
  const JsonField root(json);
  const JsonField log = root["log"];
  check_log(log);
  source.is_by_hand = !log["creator"];

  Archive archive{.end_of_entries = layout.end};
  archive.entries.reserve(layout.entries.size());
  std::size_t number = 0;
  // Any that are still here could not be laid out, and reading them shows why.
  log["entries"].required().for_each(
      [&](const JsonField& entry) { add_entry(entry.as_root(), ++number, source, archive); });
  for (const std::string_view entry : layout.entries) {
    if (parser.parse(entry.data(), entry.size(), false).get(json) != simdjson::SUCCESS) {
      return std::nullopt;
    }
    add_entry(JsonField(json), ++number, source, archive);
  }
  return archive;
}

Archive read_text(std::string& text, EntrySource source) {
  // Spaces keep every offset as it is in the file.
  std::fill_n(text.begin(), text.size() - without_byte_order_mark(text).size(), ' ');
  refuse_other_formats(text);
  text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  std::optional<Archive> archive = read_document(text, source);
  if (archive) return std::move(*archive);

  source.has_escaped_bytes = replace_lone_surrogates(text);
  if (source.has_escaped_bytes) archive = read_document(text, source);
  if (archive) return std::move(*archive);

  if (const std::optional<std::size_t> size = find_torn_write(text)) {
    std::string mended;
    mended.reserve(*size + kArchiveEnd.size() + simdjson::SIMDJSON_PADDING);
    archive = read_document(mended.append(text, 0, *size).append(kArchiveEnd), source);
  }
  if (!archive) throw ConfigError(describe_syntax_error(text));
  archive->is_torn = true;
  return std::move(*archive);
}

}  // namespace

Archive load_archive(const std::string& path) {
  auto text = read_file(path, kMaxArchiveSize);
  if (!text) throw ConfigError(text.error().message);
  return parse_archive(path, std::move(*text), true);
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
  std::sort(archive.entries.begin(), archive.entries.end(), [](const Entry& a, const Entry& b) {
    return std::tie(a.order, a.number) < std::tie(b.order, b.number);
  });
  for (const Entry& entry : archive.entries) {
    archive.last_order = std::max(archive.last_order, entry.end_due.after);
    for (const Piece& piece : entry.pieces) {
      archive.last_order = std::max(archive.last_order, piece.due.after);
    }
  }
  return archive;
}

}  // namespace exec_server::recording
