// Any file is refused or loads. One that loads answers its own requests, also after its entries
// have been redacted and written again.

#include <cstdint>
#include <cstdlib>
#include <numeric>

#include "http_runner/recording/format/entry_writer.h"
#include "http_runner/recording/match/catalog.h"
#include "http_runner/recording/record/redaction.h"

namespace exec_server::recording {
namespace {

std::string rewrite(Archive archive) {
  const std::vector<std::string> names = {"key"};
  const std::vector<std::string> secrets = {"s3cret"};
  Buffer text(R"({"log": {"entries": [)");
  for (Entry& entry : archive.entries) {
    if (&entry != &archive.entries.front()) text.append(',');
    redact(entry, names, secrets);
    write_entry(text, entry);
  }
  text.append(kArchiveEnd);
  return std::string(text.view());
}

void check_answers(Archive archive) {
  std::vector<Archive> archives;
  archives.push_back(std::move(archive));
  Catalog catalog(std::move(archives), {.headers = {"accept"}, .ignored_pointers = {"/a/0"}}, true);
  for (const Answer& answer : catalog.answers()) {
    const Entry& entry = *answer.entry;
    const auto add = [](std::size_t sum, const Piece& piece) { return sum + piece.size; };
    if (std::accumulate(entry.pieces.begin(), entry.pieces.end(), std::size_t{0}, add) !=
            entry.body.size() ||
        catalog.take(entry.request) == nullptr) {
      std::abort();
    }
  }
  if (catalog.answers().empty()) return;
  Request other = catalog.answers().front().entry->request;
  other.method += "X";
  if (catalog.explain_miss(other).empty()) std::abort();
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
