#include "net/websocket.h"

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <fmt/core.h>

#include "net/wire_stream.h"
#include "support/boundary.h"
#include "support/json/reader.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server {

namespace beast = boost::beast;
namespace websocket = beast::websocket;
using boost::system::error_code;

namespace {

// Codex and the reference refuse frames above 16 MiB.
constexpr std::size_t kMaxFrameSize = 8 * kMiB;
constexpr std::size_t kFirstReadSize = 4 * kKiB;
// A frame's claimed length is trusted only this far ahead of the bytes that have come.
constexpr std::size_t kMaxReadAhead = 2 * kMiB;
constexpr std::size_t kMaxKeptCapacity = 16 * kKiB;
constexpr std::size_t kMaxCloseReason = 123;
constexpr char kCloseFrameStart = '\x88';

// Ours is a JSON-RPC error, and the reference's is text.
std::string refusal_text(std::string_view body) {
  JsonReader reader;
  const auto parsed = reader.parse_copy(body);
  const JsonValue* message = parsed ? (**parsed)["error"].find("message") : nullptr;
  return printable(message != nullptr ? message->text : trim(body), 400);
}

}  // namespace

// Pending operations share it, so it may outlive the WebSocket.
class WebSocket::Impl final : public std::enable_shared_from_this<Impl>, Wire::Observer {
 public:
  Impl(EventLoop& loop, std::unique_ptr<Wire> owned_wire, WebSocket::Observer& observer)
      : stream_(loop, std::move(owned_wire)),
        observer_(&observer),
        give_up_(loop, [this] { wire()->abort(); }) {
    wire()->set_observer(*this);
    stream_.auto_fragment(false);
    stream_.read_message_max(0);  // the observer decides, and can say why
    stream_.control_callback([this](websocket::frame_type type, beast::string_view) {
      if (type == websocket::frame_type::close) has_peer_closed_ = true;
      if (type == websocket::frame_type::ping && is_open_) observer_->on_ping();
    });
  }

  void accept(const std::string& key, const Headers& headers) {
    beast::http::request<beast::http::empty_body> request(beast::http::verb::get, "/", 11);
    request.set("host", "checked");
    request.set("connection", "upgrade");
    request.set("upgrade", "websocket");
    request.set("sec-websocket-version", "13");
    request.set("sec-websocket-key", key);
    stream_.set_option(
        websocket::stream_base::decorator([headers](websocket::response_type& response) {
          response.set("server", "exec-server");
          for (const Header& header : headers) {
            response.set(header.name, header.value);
          }
        }));
    stream_.next_layer().filter = [this](std::string_view bytes) { return keeps(bytes); };
    stream_.async_accept(
        request, [self = shared_from_this()](error_code error) { self->after_handshake(error); });
  }

  void connect(const std::string& host, const std::string& target, const Headers& headers) {
    stream_.write_buffer_bytes(64 * kKiB);  // where a client masks what it sends
    stream_.set_option(
        websocket::stream_base::decorator([headers](websocket::request_type& request) {
          request.set("user-agent", "exec-server/" EXEC_SERVER_VERSION);
          for (const Header& header : headers) {
            request.set(header.name, header.value);
          }
        }));
    auto response = std::make_shared<websocket::response_type>();
    stream_.async_handshake(
        *response, host, target, [self = shared_from_this(), response](error_code error) {
          if (error != websocket::error::upgrade_declined) {
            return self->after_handshake(error);
          }
          self->end(fmt::format("the server answered {}: {}", response->result_int(),
                                refusal_text(response->body())));
        });
  }

  void send(Buffer text) {
    if (!is_open_) return;
    std::string_view rest = text.view();
    if (rest.size() >= Wire::kCopyLimit) {
      stream_.next_layer().lend(std::make_shared<const Buffer>(std::move(text)));
    }
    error_code error;  // set only when Beast is already closing, which the read reports
    do {
      const std::string_view frame = rest.substr(0, kMaxFrameSize);
      rest.remove_prefix(frame.size());
      stream_.write_some(rest.empty(), boost::asio::buffer(frame), error);
    } while (!rest.empty() && !error);
    stream_.next_layer().lend(nullptr);
  }

  void ping() {
    error_code ignored;
    if (is_open_) stream_.ping({}, ignored);
  }

  void close(CloseCode code, std::string_view reason) {
    if (std::exchange(has_ended_, true)) return;
    if (!std::exchange(is_open_, false)) return wire()->finish();
    give_up_.start(Wire::kFinishTimeout);
    websocket::close_reason frame(static_cast<std::uint16_t>(code));
    frame.reason = printable(reason, kMaxCloseReason - 3).substr(0, kMaxCloseReason).c_str();
    stream_.async_close(frame, [self = shared_from_this()](error_code) { self->finish(); });
  }

  void detach() {
    observer_ = nullptr;
    is_open_ = false;
    has_ended_ = true;
    give_up_.cancel();
    stream_.next_layer().close();
  }

  Wire* wire() const { return stream_.next_layer().wire(); }

 private:
  // Runs among the loop's continuations. From Boost 1.82 on, a message that was already there is
  // handed to the immediate executor, which by default would ask the kernel for events first.
  struct AfterRead {
    using executor_type = WireStream::executor_type;
    using immediate_executor_type = executor_type;

    executor_type get_executor() const { return executor; }
    executor_type get_immediate_executor() const {
      return boost::asio::require(get_executor(), boost::asio::execution::blocking.never);
    }
    void operator()(error_code error, std::size_t count) const {
      self->guarded([&] { self->after_read(error, count); });
    }

    std::shared_ptr<Impl> self;
    executor_type executor = self->stream_.next_layer().continuations();
  };

  // Beast answers a protocol error with a Close frame that gives no reason. That frame is held
  // back here, and end() sends it again with one.
  bool keeps(std::string_view bytes) {
    const bool is_bare_close = bytes.size() == 4 && bytes[0] == kCloseFrameStart;
    if (!is_bare_close || has_peer_closed_ || has_ended_) return true;
    held_close_code_ = bytes.substr(2);
    return false;
  }

  // A message that cannot be held, or handled, costs its own connection and no other.
  template <typename Work>
  void guarded(Work work) {
    const auto failure = contain(work);
    if (!failure || has_ended_) return;
    message_ = Buffer();
    close(CloseCode::try_again_later, failure->message);
    observer_->on_ended(failure->message);
  }

  void after_handshake(error_code error) {
    if (has_ended_) return;
    if (error) return end("the WebSocket handshake failed: " + error.message());
    is_open_ = true;
    observer_->on_open();
    read();
  }

  void read() {
    if (!is_open_) return;
    const std::size_t size =
        std::clamp<std::size_t>(stream_.read_size_hint(kFirstReadSize), 1, kMaxReadAhead);
    // The spare room saves the JSON reader a copy when it adds its padding.
    char* room = message_.prepare(size + 128);
    stream_.async_read_some(boost::asio::buffer(room, size), AfterRead{shared_from_this()});
  }

  void after_read(error_code error, std::size_t count) {
    if (!is_open_) return;
    if (error == websocket::error::closed) {
      const websocket::close_reason& frame = stream_.reason();
      return end(fmt::format("the peer closed the connection with code {}{}{}", frame.code,
                             frame.reason.empty() ? "" : ": ", printable(frame.reason.c_str())));
    }
    if (error) return end(error.message());
    message_.commit(count);
    // The hint is the rest of the frame, or our argument if there is none.
    const std::size_t hint = stream_.read_size_hint(1);
    const std::size_t rest = hint > 1 ? std::min(hint, SIZE_MAX / 2) : 0;
    observer_->on_receiving(message_.size(), message_.size() + rest);
    if (is_open_ && stream_.is_message_done()) {
      observer_->on_message(message_);
      if (message_.capacity() > kMaxKeptCapacity) message_ = Buffer();
      message_.clear();
    }
    read();
  }

  void end(const std::string& reason) {
    if (std::exchange(has_ended_, true)) return;
    is_open_ = false;
    if (!held_close_code_.empty()) {
      const std::string payload = held_close_code_ + reason.substr(0, kMaxCloseReason);
      wire()->write(std::string{kCloseFrameStart, static_cast<char>(payload.size())} + payload);
    }
    finish();
    observer_->on_ended(reason);
  }

  void finish() {
    give_up_.cancel();
    if (wire() != nullptr) wire()->finish();
  }

  void on_read(std::size_t count) override {
    const auto self = shared_from_this();
    stream_.next_layer().on_read(count);
  }

  void on_sent() override {
    if (give_up_.is_running()) give_up_.start(Wire::kFinishTimeout);
    observer_->on_sent();
  }

  void on_closed(const std::string& reason) override {
    const auto self = shared_from_this();
    end(reason);
    WebSocket::Observer* observer = observer_;
    detach();
    observer->on_closed();
  }

  websocket::stream<WireStream, false> stream_;
  WebSocket::Observer* observer_;
  Buffer message_;
  std::string held_close_code_;
  bool is_open_ = false;
  bool has_ended_ = false;
  bool has_peer_closed_ = false;
  Timer give_up_;  // on a peer that does not answer our Close
};

WebSocket::WebSocket(EventLoop& loop, std::unique_ptr<Wire> wire, Observer& observer)
    : impl_(std::make_shared<Impl>(loop, std::move(wire), observer)) {}

WebSocket::~WebSocket() { impl_->detach(); }

void WebSocket::accept(const std::string& key, const Headers& headers) {
  impl_->accept(key, headers);
}

void WebSocket::connect(const std::string& host, const std::string& target,
                        const Headers& headers) {
  impl_->connect(host, target, headers);
}

void WebSocket::send(Buffer text) {
  // Nothing can follow half a frame.
  if (contain([&] { impl_->send(std::move(text)); })) impl_->wire()->abort();
}

void WebSocket::ping() { impl_->ping(); }
void WebSocket::close(CloseCode code, std::string_view reason) { impl_->close(code, reason); }

std::size_t WebSocket::unsent() const {
  return impl_->wire() != nullptr ? impl_->wire()->unsent() : 0;
}

}  // namespace exec_server
