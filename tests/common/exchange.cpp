#include <fmt/core.h>

#include "tests/common/origin_connection.h"
#include "tests/common/sockets.h"

namespace exec_server::test {
namespace {

std::string status_line(int status) { return fmt::format("HTTP/1.1 {} Status", status); }

void pass_bytes(ByteStream& one, ByteStream& other) {
  const std::vector<ByteStream*> ends{&one, &other};
  while (true) {
    const std::size_t from = wait_for_any(ends);
    const std::string bytes = ends[from]->read_some();
    if (bytes.empty()) return;
    ends[1 - from]->write(bytes);
  }
}

}  // namespace

Exchange::Exchange(HttpRequest request, std::shared_ptr<Connection> connection)
    : request_(std::move(request)), connection_(std::move(connection)) {}

Exchange::~Exchange() { release_if_taken(); }

void Exchange::release_if_taken() {
  if (!connection_) return;
  if (const auto gate = std::exchange(connection_->handed_back, std::nullopt)) {
    connection_.reset();
    gate->open();
  }
}

ByteStream& Exchange::stream() {
  if (!connection_) throw std::logic_error("this exchange has been answered in full");
  return connection_->stream;
}

void Exchange::respond(int status, std::string_view body, Fields headers) {
  if (status != 204) headers.emplace_back("Content-Length", std::to_string(body.size()));
  const bool bodiless = request_.method == "HEAD" || status == 204 || status == 304;
  write(format_head(status_line(status), headers).append(bodiless ? "" : body));
  release_if_taken();
}

void Exchange::begin(int status, Fields headers) {
  headers.emplace_back("Transfer-Encoding", "chunked");
  write(format_head(status_line(status), headers));
}

void Exchange::chunk(std::string_view bytes) {
  if (!bytes.empty()) write(format_chunk(bytes));
}

void Exchange::end() {
  write(format_chunk({}));
  release_if_taken();
}

void Exchange::close() {
  stream().shutdown_write();
  stream().close();
}

void Exchange::tunnel_to(const std::string& url) {
  ByteStream upstream = dial(url);
  pass_bytes(stream(), upstream);
  close();
}

Handler respond_with(int status, std::string body, Fields headers) {
  return [status, body = std::move(body), headers = std::move(headers)](Exchange& exchange) {
    exchange.respond(status, body, headers);
  };
}

Handler redirect_to(std::string location, int status) {
  return respond_with(status, "moved", {{"Location", std::move(location)}});
}

Handler send_raw(std::string bytes) {
  return [bytes = std::move(bytes)](Exchange& exchange) {
    exchange.write(bytes);
    exchange.close();
  };
}

Handler act_as_proxy() {
  return [](Exchange& exchange) {
    const HttpRequest& request = exchange.request();
    if (request.method == "CONNECT") {
      exchange.write("HTTP/1.1 200 Connection established\r\n\r\n");
      exchange.tunnel_to("tcp://" + request.target);
      return;
    }
    Fields headers = request.headers;
    std::erase_if(headers, [](const auto& field) { return field.first.starts_with("proxy-"); });
    const std::string line =
        fmt::format("{} {} HTTP/1.1", request.method, Endpoint(request.target).target);
    ByteStream upstream = dial(request.target);
    upstream.write(format_head(line, headers) + request.body);
    const HttpResponse response = read_response_head(upstream);
    headers = response.headers;
    std::erase_if(headers, [](const auto& field) {
      return field.first == "content-length" || field.first == "transfer-encoding";
    });
    exchange.respond(response.status,
                     request.method == "HEAD" ? "" : BodyReader(response).read_rest(upstream),
                     headers);
  };
}

}  // namespace exec_server::test
