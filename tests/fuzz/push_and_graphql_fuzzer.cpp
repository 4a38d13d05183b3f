// The input is a push, which must read the same however it is split, and a GraphQL request. A
// document that is only a query must not stay one when a mutation follows it.
#include <cstdlib>

#include "http_runner/inspect/git/push_reader.h"
#include "http_runner/inspect/graphql/document.h"
#include "http_runner/inspect/graphql/graphql_inspector.h"

namespace {

using namespace exec_server;

std::string refs_in(std::string_view body, std::size_t step) {
  git::PushReader reader({});
  for (std::size_t at = 0; at < body.size() && !reader.read(body.substr(at, step)); at += step) {
  }
  reader.finish();
  std::string refs;
  for (const RefUpdate& update : reader.updates()) {
    refs.append(update.ref).append(" ");
  }
  return reader.doubt().value_or(refs);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string input(reinterpret_cast<const char*>(data), size);
  if (refs_in(input, 1) != refs_in(input, size)) std::abort();
  graphql::read_request({.method = "POST",
                         .headers = {{"content-type", "application/json"}},
                         .body = std::string_view(input)});
  graphql::read_request({.method = "GET", .url = {.query = input}});
  if (graphql::read_document(input)) {
    const auto longer = graphql::read_document(input + "\nmutation { a }");
    if (!longer || longer->type == "query") std::abort();
  }
  return 0;
}
