#pragma once

#include "door/door.h"
#include "door/proxy_route.h"

namespace exec_server::client {

// A connection on which a tool expects an origin. It becomes a tunnel if the policy says so for
// its host, and otherwise HTTP, inside TLS if the tool begins with that. For any other protocol a
// tunnel is asked for all the same, so that the policy judges it.
class OriginConnection final : public Door::Visit, Wire::Observer, CallObserver {
 public:
  enum class Source { connect, caught };

  // Only the host and the port of `origin` count.
  OriginConnection(Door& door, Door::Arrival arrival, CertificateAuthority& authority, Url origin,
                   Source source);
  ~OriginConnection() override;

 private:
  void on_read(std::size_t count) override;
  void on_read_ended() override;
  void on_sent() override {}
  void on_closed(const std::string& reason) override;

  void on_reply(Reply reply) override;
  void on_data(Buffer /*bytes*/) override {}
  void on_end(std::optional<Error> error) override;

  bool can_ask_for_tunnel() const;
  void ask_for_route();
  void open_tunnel();
  void carry_on();
  void speak_http(bool has_tls);
  void on_silence();
  std::string name() const { return fmt::format("{}:{}", origin_.host, origin_.port); }

  Door& door_;
  Door::Arrival arrival_;
  CertificateAuthority& authority_;
  Url origin_;
  Source source_;
  CallId call_ = 0;  // the question or the tunnel that is awaited
  bool has_input_ended_ = false;
  bool is_guessing_ = false;  // that a silent tool needs the tunnel that is awaited
  Timer deadline_;            // for the tool's first bytes
  std::optional<OriginRoute> route_;
  std::unique_ptr<Door::Visit> successor_;
};

}  // namespace exec_server::client
