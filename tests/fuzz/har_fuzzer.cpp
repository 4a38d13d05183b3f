// Any file is refused or loads. One that loads answers its own requests, also after its entries
// have been redacted, made stable and written again. Redaction leaves JSON valid.

#include <cstdint>
#include <cstdlib>
#include <numeric>

#include "http_runner/recording/conversation/mcp/rpc_messages.h"
#include "http_runner/recording/har/entry_writer.h"
#include "http_runner/recording/http_text.h"
#include "http_runner/recording/match/catalog.h"
#include "http_runner/recording/record/redaction.h"
#include "http_runner/recording/record/stable.h"

namespace exec_server::recording {
namespace {

bool is_json(std::string_view text) {
  return starts_like_json(text) && JsonReader({.allows_repeated_keys = true}).parse_copy(text);
}

std::string rewrite(Archive archive) {
  const std::vector<std::string> secrets = {"s3cret"};
  Redactor redactor({.names = {"key"}});
  for (Entry& entry : archive.entries) {
    const bool was_json = is_json(entry.body.view()) &&
                          find_header(entry.head.headers, "content-encoding") == nullptr;
    redactor.redact(entry, secrets);
    if (was_json && entry.not_recorded.empty() && !is_json(entry.body.view())) std::abort();
  }
  Buffer text(R"({"log": {"entries": [)");
  const std::vector<Entry> entries = make_stable(std::move(archive), {}, 0);
  for (const Entry& entry : entries) {
    if (&entry != &entries.front()) text.append(',');
    write_entry(text, entry, EntryStyle::stable);
  }
  text.append(kArchiveEnd);
  return std::string(text.view());
}

void check_answers(Archive archive) {
  std::vector<Archive> archives;
  archives.push_back(std::move(archive));
  Catalog catalog(std::move(archives), {.headers = {"accept"}, .ignored_pointers = {"/a/*/0"}},
                  true);
  JsonReader reader(kMatchedJson);
  JsonReader echo_reader({.allows_repeated_keys = true, .unread_level = 5});
  for (const Answer& answer : catalog.answers()) {
    const Entry& entry = *answer.entry;
    const auto add = [](std::size_t sum, const Piece& piece) { return sum + piece.size; };
    if (std::accumulate(entry.pieces.begin(), entry.pieces.end(), std::size_t{0}, add) !=
            entry.body.size() ||
        (entry.url_pattern.empty() &&
         catalog.take(catalog.find(entry.request, reader)) == nullptr)) {
      std::abort();
    }
    for (const Echo& echo : find_echoes(entry, echo_reader)) {
      if (echo.start < echo.event_start || echo.end > entry.body.size()) std::abort();
    }
  }
  if (catalog.answers().empty()) return;
  Request other = catalog.answers().front().entry->request;
  other.method += "X";
  if (catalog.explain_miss(other, reader).empty()) std::abort();
}

}  // namespace
}  // namespace exec_server::recording

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace exec_server::recording;
  const std::string text(reinterpret_cast<const char*>(data), size);
  Archive archive;
  try {
    archive = parse_archive("input", text);
  } catch (const exec_server::ConfigError&) {
    return 0;
  }
  check_answers(parse_archive("input", text));
  check_answers(parse_archive("output", rewrite(std::move(archive))));
  return 0;
}
