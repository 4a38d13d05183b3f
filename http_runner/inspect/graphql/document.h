#pragma once

#include "http_runner/intent.h"
#include "support/result.h"

namespace exec_server::graphql {

// Finds the kinds of operation in a document. It fails where two parsers could find different ones.
Result<GraphqlDocument> read_document(std::string_view text);

}  // namespace exec_server::graphql
