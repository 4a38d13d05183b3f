#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "http_runner/recording/har/archive.h"
#include "http_runner/recording/har/entry_writer.h"
#include "http_runner/recording/match/catalog.h"

namespace exec_server::recording {

using testing::HasSubstr;
using testing::Not;

inline Entry entry_for(const std::string& method, const std::string& url,
                       std::string_view body = {}, Headers headers = {}) {
  Entry entry;
  entry.request.method = method;
  entry.request.url = *parse_url(url);
  entry.request.headers = std::move(headers);
  entry.set_request_body(body);
  entry.head.status = 200;
  return entry;
}

inline std::string text_of(const Entry& entry) {
  Buffer text;
  write_entry(text, entry);
  return std::string(text.view());
}

// `entries` are JSON objects with commas between them.
inline Archive archive_of(const std::string& entries) {
  return parse_archive("a.har", R"({"log": {"entries": [)" + entries + "]}}");
}

// The entry of a GET with this response.
inline std::string answering(const std::string& response, const std::string& path = "/") {
  return R"({"request": {"method": "GET", "url": "http://a.test)" + path + R"("}, "response": )" +
         response + "}";
}

inline std::vector<Archive> only(Archive archive) {
  std::vector<Archive> archives;
  archives.push_back(std::move(archive));
  return archives;
}

inline const Answer* take(Catalog& catalog, const Request& request) {
  JsonReader reader(kMatchedJson);
  return catalog.take(catalog.find(request, reader));
}

inline std::string explain_miss(const Catalog& catalog, const Request& request) {
  JsonReader reader(kMatchedJson);
  return catalog.explain_miss(request, reader, TextSet());
}

template <typename Action>
std::string config_error_of(Action action) {
  try {
    action();
  } catch (const ConfigError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace exec_server::recording
