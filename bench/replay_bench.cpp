// Measures how long a large recording takes to load, and what a match and a miss cost as it grows.

#include <fmt/core.h>

#include <filesystem>
#include <random>

#include "http_runner/recording/har/archive_file.h"
#include "http_runner/recording/har/entry_writer.h"
#include "http_runner/recording/match/catalog.h"

namespace exec_server::recording {
namespace {

// A tool call of an MCP client. All have the same URL, so only the body tells them apart.
Entry tool_call(std::size_t id) {
  Entry entry;
  entry.order = id + 1;
  entry.request.method = "POST";
  entry.request.url = *parse_url("https://mcp.example/v1/mcp?tenant=acme");
  entry.request.headers = {{"content-type", "application/json"},
                           {"accept", "application/json, text/event-stream"},
                           {"user-agent", "replay-bench/1.0"}};
  entry.set_request_body(fmt::format(
      R"({{"jsonrpc":"2.0","id":{0},"method":"tools/call",)"
      R"("params":{{"name":"search","arguments":{{"query":"item {0}"}},"_meta":{{"run":1}}}}}})",
      id));
  entry.body.append(fmt::format(R"({{"jsonrpc":"2.0","id":{},"result":{{"text":"{}"}}}})", id,
                                std::string(200, 'x')));
  entry.head = {200,
                {{"content-type", "application/json"},
                 {"content-length", std::to_string(entry.body.size())},
                 {"date", "Tue, 01 Jan 2030 00:00:00 GMT"}}};
  entry.pieces = {{entry.body.size()}};
  return entry;
}

void record_tool_calls(const std::string& path, std::size_t count) {
  Log log;
  ArchiveFile file(path, log);
  for (std::size_t id = 0; id < count; ++id) {
    Buffer text;
    write_entry(text, tool_call(id));
    if (const auto error = file.append(text.view())) throw std::runtime_error(error->message);
  }
}

double seconds_since(TimePoint start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// The mean time of `look_up` in microseconds, over random calls with ids from `first` to `last`.
template <typename LookUp>
double time_look_ups(std::size_t count, std::size_t first, std::size_t last, LookUp look_up) {
  std::mt19937 random(1);
  std::vector<Entry> calls;
  calls.reserve(count);
  for (std::size_t i = 0; i < count; ++i) {
    calls.push_back(tool_call(std::uniform_int_distribution(first, last)(random)));
  }
  const TimePoint start = Clock::now();
  for (const Entry& call : calls) {
    if (!look_up(call)) throw std::runtime_error("a request got the wrong answer");
  }
  return seconds_since(start) * 1e6 / static_cast<double>(count);
}

void print_row(std::size_t entries, std::size_t matches) {
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / fmt::format("replay-bench-{}.har", ::getpid());
  record_tool_calls(path, entries);
  const double megabytes = static_cast<double>(std::filesystem::file_size(path)) / 1e6;

  const TimePoint start = Clock::now();
  std::vector<Archive> archives;
  archives.push_back(load_archive(path));
  Catalog catalog(std::move(archives), MatchRules(), true);
  const double load = seconds_since(start);
  std::filesystem::remove(path);

  JsonReader reader(kMatchedJson);
  const double match = time_look_ups(matches, 0, entries - 1, [&](const Entry& call) {
    const Answer* answer = catalog.take(catalog.find(call.request, reader));
    return answer != nullptr && answer->entry->order == call.order;
  });
  const double miss = time_look_ups(matches / 200, entries, 2 * entries, [&](const Entry& call) {
    return catalog.take(catalog.find(call.request, reader)) == nullptr &&
           !catalog.explain_miss(call.request, reader).empty();
  });
  fmt::print("| {} | {:.1f} MB | {:.3f} s | {:.1f} µs | {:.0f} µs |\n", entries, megabytes, load,
             match, miss);
}

}  // namespace
}  // namespace exec_server::recording

int main(int argc, char** argv) try {
  const bool is_smoke = argc > 1 && std::string_view(argv[1]) == "--smoke";
  const std::size_t matches = is_smoke ? 200 : 100'000;
  fmt::print("| Entries | File | Load | A match | A miss, explained |\n|--:|--:|--:|--:|--:|\n");
  exec_server::recording::print_row(100, matches);
  exec_server::recording::print_row(is_smoke ? 300 : 100'000, matches);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "replay_bench: {}\n", error.what());
  return 1;
}
