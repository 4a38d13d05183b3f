#include "http_runner/decode/response_codings.h"

#include <fmt/core.h>

#include "support/text.h"

namespace exec_server {
namespace {

// It belongs to the connection, so no caller wants it.
std::unique_ptr<Decoder> take_transfer_coding(Headers& headers) {
  std::vector<std::string> codings = header_items(headers, "transfer-encoding");
  const bool is_chunked = !codings.empty() && codings.back() == "chunked";
  if (codings.size() != (is_chunked ? 2 : 1)) return nullptr;
  auto decoder = Decoder::for_coding(codings[0]);
  if (!decoder) return nullptr;
  remove_header(headers, "transfer-encoding");
  remove_header(headers, "content-length");
  if (is_chunked) headers.push_back({"transfer-encoding", "chunked"});
  return decoder;
}

bool is_part_of_a_body(const ResponseHead& head) {
  if (head.status != 206) return false;
  const std::string_view range = header_value(head.headers, "content-range");
  const std::uint64_t size = parse_unsigned(range.substr(range.find('/') + 1)).value_or(0);
  return range != fmt::format("bytes 0-{}/{}", size - 1, size);
}

std::unique_ptr<Decoder> take_content_coding(ResponseHead& head, const Headers& offered) {
  const std::vector<std::string> codings = header_items(head.headers, "content-encoding");
  if (codings.size() != 1 || is_part_of_a_body(head)) return nullptr;
  const bool is_callers = codings[0] == "br" || codings[0] == "deflate";
  if (is_callers && offers_item(offered, "accept-encoding", codings[0])) return nullptr;
  auto decoder = Decoder::for_coding(codings[0]);
  if (!decoder) return nullptr;
  remove_header(head.headers, "content-encoding");
  remove_length_and_digests(head.headers);
  return decoder;
}

}  // namespace

std::unique_ptr<Decoder> take_codings(ResponseHead& head, bool undoes_content,
                                      const Headers& offered) {
  if (head.status == 101) return nullptr;
  auto outer = take_transfer_coding(head.headers);
  return Decoder::in_series(std::move(outer),
                            undoes_content ? take_content_coding(head, offered) : nullptr);
}

}  // namespace exec_server
