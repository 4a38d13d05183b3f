#include "tests/common/channel.h"

#include <array>
#include <deque>
#include <list>

namespace exec_server::test {
namespace {

class WebSocketChannel : public Channel {
 public:
  WebSocketChannel(const std::string& url, const ConnectOptions& options) : socket_(url, options) {
    const HttpResponse& answer = socket_.handshake();
    if (answer.status != 101) {
      throw Closed("the upgrade got " + std::to_string(answer.status) + ": " + answer.body);
    }
  }

  void send(const std::string& message) override { socket_.send_text(message); }
  std::optional<std::string> receive(Duration limit) override { return socket_.receive(limit); }
  WebSocket* websocket() override { return &socket_; }

 private:
  WebSocket socket_;
};

class StdioChannel : public Channel {
 public:
  explicit StdioChannel(Process& server) : server_(server) {}

  ~StdioChannel() override {
    server_.output().close();
    server_.input().close();
  }

  void send(const std::string& message) override { server_.input().write(message + "\n"); }

  std::optional<std::string> receive(Duration limit) override {
    try {
      return server_.output().read_line(limit);
    } catch (const Closed&) {
      return std::nullopt;
    }
  }

 private:
  Process& server_;
};

class AcpChannel : public Channel {
 public:
  AcpChannel(std::string url, ConnectOptions options)
      : url_(std::move(url)), options_(std::move(options)) {}

  ~AcpChannel() override {
    try {
      if (events_) connect().request("DELETE", "/acp", options_.headers);
    } catch (const std::runtime_error&) {
      // The test may have stopped the server.
    }
  }

  void send(const std::string& message) override {
    HttpResponse response = connect().post_json("/acp", message, options_.headers);
    if (response.status != 202) answers_.push_back(response.body);
    const auto id = response.header("acp-connection-id");
    if (!id || events_) return;
    options_.headers.emplace_back("Acp-Connection-Id", *id);
    Fields headers = options_.headers;
    headers.emplace_back("Accept", "text/event-stream");
    events_ = std::make_unique<HttpClient>(connect());
    events_->send("GET", "/acp", headers);
    if (events_->read_head().status != 200) throw Closed("GET /acp: " + events_->read_body());
  }

  std::optional<std::string> receive(Duration limit) override {
    if (answers_.empty()) return events_ ? events_->read_event(limit) : std::nullopt;
    std::string answer = std::move(answers_.front());
    answers_.pop_front();
    return answer;
  }

 private:
  HttpClient connect() const { return HttpClient(url_, options_.ca_file); }

  std::string url_;
  ConnectOptions options_;
  std::deque<std::string> answers_;
  std::unique_ptr<HttpClient> events_;
};

class RpcChannel : public Channel {
 public:
  RpcChannel(std::string url, ConnectOptions options)
      : url_(std::move(url)), options_(std::move(options)) {
    options_.headers.emplace_back("Content-Type", "application/json");
  }

  void send(const std::string& message) override {
    calls_.push_back({HttpClient(url_, options_.ca_file)});
    calls_.back().http.send("POST", "/rpc", options_.headers, message);
  }

  std::optional<std::string> receive(Duration limit) override {
    while (true) {
      std::vector<ByteStream*> streams;
      for (auto call = calls_.begin(); call != calls_.end();) {
        if (auto event = call->http.take_buffered_event()) return event;
        if (call->streaming && call->http.body_finished()) {
          call = calls_.erase(call);
        } else {
          streams.push_back(&call++->http.stream());
        }
      }
      if (streams.empty()) throw TimedOut("a message, with no call open");
      const auto ready = std::next(calls_.begin(), static_cast<long>(wait_for_any(streams, limit)));
      // To the back, so that a fast stream does not hide the other calls.
      calls_.splice(calls_.end(), calls_, ready);
      if (ready->streaming) {
        ready->http.buffer_events();
        continue;
      }
      const std::string type = ready->http.read_head().header("content-type").value_or("");
      ready->streaming = type.starts_with("text/event-stream");
      if (ready->streaming) continue;
      std::string body = ready->http.read_body();
      calls_.erase(ready);
      if (!body.empty()) return body;
    }
  }

 private:
  struct OpenCall {
    HttpClient http;
    bool streaming = false;
  };

  std::string url_;
  ConnectOptions options_;
  std::list<OpenCall> calls_;
};

}  // namespace

std::string transport_name(Transport transport) {
  return std::array{"websocket", "stdio", "acp", "rpc"}.at(static_cast<std::size_t>(transport));
}

std::unique_ptr<Channel> open_channel(Transport transport, const std::string& url,
                                      const ConnectOptions& options) {
  if (transport == Transport::acp) return std::make_unique<AcpChannel>(url, options);
  if (transport == Transport::rpc) return std::make_unique<RpcChannel>(url, options);
  return std::make_unique<WebSocketChannel>(url, options);
}

std::unique_ptr<Channel> open_stdio_channel(Process& server) {
  return std::make_unique<StdioChannel>(server);
}

}  // namespace exec_server::test
