#pragma once

#include <array>

#include "http_runner/curl/curl_stage.h"
#include "http_runner/curl/head_parser.h"
#include "http_runner/proxy_settings.h"
#include "http_runner/stage.h"

namespace exec_server {

// One hop through libcurl. Its methods may be called from inside libcurl's callbacks, where
// little is allowed, so they only note what is wanted and step() acts on it afterwards.
class CurlTransfer final : public Transfer, Shard::Member {
 public:
  CurlTransfer(CurlStage& stage, const StageInput& input, Sink& sink);
  ~CurlTransfer() override;

  void pause() override;
  void resume() override;
  void cancel(const Failure& reason) override;

 private:
  enum class State : std::uint8_t { created, started, stopped };

  void step();
  void find_addresses();
  void begin(const std::vector<IpAddress>* addresses);
  void fail_lookup(Failure failure);
  // No exception may pass through libcurl.
  template <auto method, typename Value, typename... Arguments>
  static Value call_back(void* self, Value if_thrown, const Arguments&... arguments);
  void set_callbacks();
  void release_handle();
  void on_done(CURLcode result) override {
    call_.run([&] { conclude(result); });
  }
  void conclude(CURLcode result);
  void end(std::optional<Failure> failure);

  curl_socket_t open_socket(const curl_sockaddr& address);
  bool may_send(const char* peer, int peer_port, int local_port);
  bool take_header_line(std::string_view line);
  std::size_t take_body(std::string_view bytes);

  const Url& dialled() const {
    return route_.proxy != nullptr ? route_.proxy->endpoint : request_.url;
  }
  std::optional<Failure> refuse(const IpAddress& address);

  CurlStage& stage_;
  const Request& request_;
  const CallContext& call_;
  const Route& route_;
  HopReport& report_;
  Sink& sink_;

  std::unique_ptr<Resolver::Lookup> lookup_;
  EasyHandle easy_;
  Shard* shard_ = nullptr;
  LineList header_lines_;
  LineList address_lines_;
  HeadParser head_;

  State state_ = State::created;
  bool wants_pause_ = false;
  bool is_paused_ = false;
  bool has_dialled_ = false;
  bool has_sent_ = false;
  bool was_resent_ = false;
  bool ends_with_head_ = false;
  bool has_succeeded_ = false;
  std::size_t bytes_since_pause_ = 0;
  std::optional<Failure> failure_;       // why one of our callbacks aborted the transfer
  std::optional<Failure> dial_failure_;  // counts only if no other address could be dialled
  std::array<char, CURL_ERROR_SIZE> error_text_;
  Deferred step_;
};

}  // namespace exec_server
