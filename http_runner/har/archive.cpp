#include "http_runner/har/archive.h"

#include "http_runner/har/entry_reader.h"
#include "http_runner/har/json_field.h"
#include "http_runner/har/json_repair.h"
#include "support/file.h"
#include "support/text.h"

namespace exec_server::har {
namespace {

// ArchiveFile writes beyond the end of the document first, so a kill leaves a whole document and
// the start of an entry. Any other damage is not ours to pass over.
std::size_t count_torn_bytes(std::string_view text) {
  constexpr std::string_view kFirstKey = R"("startedDateTime")";
  const std::size_t end = text.find(kArchiveEnd);
  if (end == std::string_view::npos) return 0;
  const std::string_view rest = text.substr(end + kArchiveEnd.size());
  const std::string_view start = trim(rest).substr(0, kFirstKey.size());
  return !start.empty() && kFirstKey.starts_with(start) ? rest.size() : 0;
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
}

// Keeps every offset as it is in the file.
void prepare_for_simdjson(std::string& text) {
  const std::size_t mark = text.size() - without_byte_order_mark(text).size();
  std::fill_n(text.begin(), mark, ' ');
  text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
}

void read_entries(const JsonField& root, const EntrySource& source, Archive& archive) {
  const JsonField log = root["log"];
  if (!log) throw ConfigError(R"(it is not a HAR file, which is {"log": {"entries": [...]}})");
  if (const std::uint64_t version = log["_formatVersion"].count(); version > kFormatVersion) {
    throw ConfigError(
        fmt::format("it has format version {}, and this exec-server reads up to version {}; "
                    "use a newer exec-server",
                    version, kFormatVersion));
  }
  std::size_t number = 0;
  std::uint64_t last_awaited = 0;
  log["entries"].required().for_each([&](const JsonField& json) {
    std::optional<Entry> entry;
    ++number;
    try {
      entry = read_entry(json.as_root(), source);
    } catch (const ConfigError& error) {
      throw ConfigError(fmt::format("entry {}: {}", number, error.what()));
    }
    const std::uint64_t order = entry && entry->order != 0 ? entry->order : archive.last_order + 1;
    archive.last_order = std::max(archive.last_order, order);
    if (!entry) return;
    entry->number = number;
    entry->order = order;
    last_awaited = std::max(last_awaited, entry->end_due.after);
    for (const Piece& piece : entry->pieces) {
      last_awaited = std::max(last_awaited, piece.due.after);
    }
    archive.entries.push_back(std::move(*entry));
  });
  archive.last_order = std::max(archive.last_order, last_awaited);
}

}  // namespace

Archive load_archive(const std::string& path) {
  auto text = read_file(path, kMaxArchiveSize);
  if (!text) throw ConfigError(text.error().message);
  return parse_archive(path, std::move(*text), true);
}

Archive parse_archive(const std::string& name, std::string text, bool has_attachments) {
  Archive archive{.name = name};
  EntrySource source;
  if (has_attachments) source.folder = name.substr(0, name.rfind('/') + 1);
  try {
    prepare_for_simdjson(text);
    refuse_other_formats(text);
    simdjson::dom::parser parser;
    simdjson::dom::element root;
    simdjson::error_code error = parser.parse(text).get(root);
    if (error != simdjson::SUCCESS) {
      archive.torn_bytes = count_torn_bytes(text);
      text.resize(text.size() - archive.torn_bytes);
      source.has_escaped_bytes = replace_lone_surrogates(text);
      error = parser.parse(text).get(root);
    }
    if (error != simdjson::SUCCESS) {
      const std::string description = describe_syntax_error(text);
      throw ConfigError(description.empty() ? simdjson::error_message(error) : description);
    }
    read_entries(JsonField(root), source, archive);
  } catch (const ConfigError& error) {
    throw ConfigError(fmt::format("{}: {}", name, error.what()));
  }
  std::sort(archive.entries.begin(), archive.entries.end(), [](const Entry& a, const Entry& b) {
    return std::tie(a.order, a.number) < std::tie(b.order, b.number);
  });
  return archive;
}

std::size_t find_end_of_entries(std::string text) {
  prepare_for_simdjson(text);
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document;
  simdjson::ondemand::array entries;
  std::string_view array;
  if (parser.iterate(text.data(), text.size(), text.capacity()).get(document) !=
          simdjson::SUCCESS ||
      document["log"]["entries"].get_array().get(entries) != simdjson::SUCCESS ||
      entries.raw_json().get(array) != simdjson::SUCCESS) {
    throw ConfigError("cannot find the end of log.entries");
  }
  array = trim(array.substr(0, array.rfind(']')));
  return static_cast<std::size_t>(array.data() - text.data()) + array.size();
}

}  // namespace exec_server::har
