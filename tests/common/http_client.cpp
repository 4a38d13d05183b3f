#include "tests/common/http_client.h"

#include "tests/common/sockets.h"

namespace exec_server::test {

HttpClient::HttpClient(const std::string& url, const std::string& ca_file)
    : stream_(dial(url, ca_file)), authority_(Endpoint(url).authority) {}

void HttpClient::send(const std::string& method, const std::string& target, Fields headers,
                      std::string_view body) {
  const HttpMessage given{headers, {}};
  if (!given.header("host")) headers.insert(headers.begin(), {"Host", authority_});
  const bool framed = given.header("content-length") || given.header("transfer-encoding");
  if (!framed && (!body.empty() || method == "POST")) {
    headers.emplace_back("Content-Length", std::to_string(body.size()));
  }
  sent_head_request_ = method == "HEAD";
  stream_.write(format_head(method + " " + target + " HTTP/1.1", headers).append(body));
}

HttpResponse HttpClient::read_head(Duration limit) {
  HttpResponse response = read_response_head(stream_, limit);
  body_ = sent_head_request_ ? BodyReader() : BodyReader(response);
  return response;
}

HttpResponse HttpClient::read_response() {
  HttpResponse response = read_head();
  response.body = read_body();
  return response;
}

std::optional<std::string> HttpClient::take_buffered_event() {
  for (std::size_t end = 0; (end = events_.find("\n\n")) != std::string::npos;) {
    const std::string lines = events_.substr(0, end + 1);
    events_.erase(0, end + 2);
    std::string data;
    for (std::size_t at = 0; at < lines.size(); at = end + 1) {
      end = lines.find('\n', at);
      if (lines.compare(at, 5, "data:") != 0) continue;
      at += lines[at + 5] == ' ' ? 6U : 5U;
      data.append(lines, at, end + 1 - at);
    }
    if (data.empty()) continue;
    data.pop_back();
    return data;
  }
  return std::nullopt;
}

std::optional<std::string> HttpClient::read_event(Duration limit) {
  const TimePoint deadline = Clock::now() + limit;
  while (true) {
    if (auto event = take_buffered_event()) return event;
    if (body_finished()) return std::nullopt;
    buffer_events(deadline - Clock::now());
  }
}

HttpResponse HttpClient::request(const std::string& method, const std::string& target,
                                 Fields headers, std::string_view body) {
  send(method, target, std::move(headers), body);
  return read_response();
}

HttpResponse HttpClient::get(const std::string& target, Fields headers) {
  return request("GET", target, std::move(headers));
}

HttpResponse HttpClient::post_json(const std::string& target, std::string_view body,
                                   Fields headers) {
  headers.emplace_back("Content-Type", "application/json");
  return request("POST", target, std::move(headers), body);
}

}  // namespace exec_server::test
