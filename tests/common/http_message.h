#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tests/common/byte_stream.h"

namespace exec_server::test {

using Fields = std::vector<std::pair<std::string, std::string>>;

struct HttpMessage {
  Fields headers;  // In wire order. Names are in lower case, and values are trimmed.
  std::string body;

  // The first value of the header.
  std::optional<std::string> header(std::string_view name) const;
  std::vector<std::string> header_values(std::string_view name) const;
};

struct HttpRequest : HttpMessage {
  std::string method;
  std::string target;
  std::string head;            // As it was sent, without the blank line.
  std::size_t connection = 0;  // Counts an origin's connections from 1.

  std::string path() const { return target.substr(0, target.find('?')); }
};

struct HttpResponse : HttpMessage {
  int status = 0;
};

// A first line and headers, with the blank line that ends them.
std::string format_head(const std::string& first_line, const Fields& headers);

// One chunk of a chunked body. An empty one ends the body.
std::string format_chunk(std::string_view bytes);

HttpRequest read_request_head(ByteStream& stream);
HttpResponse read_response_head(ByteStream& stream, Duration limit = patience);

// Reads a body as its headers frame it. A body that is cut short throws Closed.
class BodyReader {
 public:
  BodyReader() = default;
  explicit BodyReader(const HttpRequest& request);
  explicit BodyReader(const HttpResponse& response);

  bool finished() const { return finished_; }
  // Empty at the end of the body.
  std::string read_piece(ByteStream& stream, Duration limit = patience);
  std::string read_rest(ByteStream& stream);

 private:
  BodyReader(const HttpMessage& message, bool may_end_at_close);

  bool chunked_ = false;
  bool finished_ = true;
  std::optional<std::size_t> remaining_;
};

}  // namespace exec_server::test
