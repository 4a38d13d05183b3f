#pragma once

#include <optional>

#include "client/session/messages.h"
#include "client/session/server_target.h"
#include "net/dialer.h"
#include "net/websocket.h"

namespace exec_server::client {

// One WebSocket to the server, from dialling through `initialize` to its end.
class ServerConnection final : WebSocket::Observer {
 public:
  // Called from the loop only, and none of them may destroy the connection.
  class Observer {
   public:
    virtual void on_ready(ServerConnection& connection) = 0;
    virtual void on_message(const JsonValue& message) = 0;
    // At most once, and not after close(). The kind is `unavailable` if it never became ready.
    virtual void on_lost(ServerConnection& connection, const Error& error) = 0;
    virtual void on_room() = 0;  // has_room() is true
    virtual void on_gone() = 0;  // is_gone() has become true

   protected:
    ~Observer() = default;
  };

  ServerConnection(EventLoop& loop, const ServerTarget& target, Observer& observer);

  bool is_ready() const { return state_ == State::ready; }
  bool is_gone() const { return state_ == State::gone; }
  const ServerInfo& server() const { return server_; }

  // False while so much waits to be sent that more bulk would delay small requests.
  bool has_room() const;
  void send(Buffer message);
  void close();

 private:
  enum class State { opening, ready, closing, gone };

  void on_open() override;
  void on_receiving(std::size_t size, std::size_t announced) override;
  void on_message(Buffer& text) override;
  void on_sent() override;
  void on_ended(const std::string& reason) override;
  void on_closed() override;

  void after_dial(Result<UniqueFd> socket);
  void take_initialize_reply(const JsonValue& message);
  void lose(const std::string& reason, CloseCode code = CloseCode::policy_violation);
  void start_closing(CloseCode code, std::string_view reason);

  EventLoop& loop_;
  const ServerTarget& target_;
  Observer& observer_;
  State state_ = State::opening;
  ServerInfo server_;
  JsonReader reader_;
  Timer deadline_;  // for opening, and again for closing
  std::optional<Dialer> dialer_;
  std::optional<WebSocket> socket_;
};

}  // namespace exec_server::client
