#pragma once

#include <array>

#include "http_runner/curl/curl_stage.h"
#include "http_runner/curl/diagnosis.h"
#include "http_runner/curl/dial_watch.h"
#include "http_runner/stage.h"
#include "support/rare.h"

namespace exec_server {

// What every hop through libcurl does: look the name up, wait for its turn, and dial only the
// addresses that the policy allows. Its methods may be called from inside libcurl's callbacks,
// where little is allowed, so they only note what is wanted and step() acts on it afterwards.
class CurlTransfer : public Transfer,
                     Shard::Member,
                     protected StartQueue::Waiter,
                     BodySource::Reader {
 public:
  ~CurlTransfer() override;

  void pause() override;
  void resume() override;
  void cancel(const Failure& reason) override;

 protected:
  CurlTransfer(CurlStage& stage, const StageInput& input, Sink& sink);

  // Whether the attempt can begin now. If not, the transfer calls wait_for_turn() when it can.
  virtual bool find_place() { return true; }
  // Null if libcurl cannot take the handle.
  virtual Shard* add_to_shard(CURL* easy);
  virtual bool may_dial() { return true; }
  virtual void leave_place() {}

  // Sets the options for one attempt.
  virtual void configure(CURL* easy) = 0;
  // Acts on a pause, a resume or more of the body, while libcurl has the handle.
  virtual void proceed() = 0;
  // libcurl has finished with the attempt.
  virtual void conclude(CURLcode result) = 0;
  // The handle is about to leave its shard. Returns whether another transfer may have it.
  virtual bool prepare_release() = 0;

  // Calls `method` of the transfer from a libcurl callback, which no exception may pass through.
  template <auto method, typename Self, typename Value, typename... Arguments>
  static Value call_back(void* self, Value if_thrown, const Arguments&... arguments) {
    auto& transfer = *static_cast<Self*>(self);
    Value result = if_thrown;
    transfer.call_.run([&] { result = (transfer.*method)(arguments...); });
    return result;
  }

  bool logs_connection_in() const;
  void wait_for_turn();
  // The destructor of a derived class must call this.
  void release_handle();
  void stop();
  void end(std::optional<Failure> failure);
  std::optional<Failure> refuse(const IpAddress& address, AddressUse use);
  Failure explain(CURLcode result, bool has_head);

  CurlStage& stage_;
  const Request& request_;
  const CallContext& call_;
  const Route& route_;
  HopReport& report_;
  bool was_sent_ = false;
  Sink& sink_;
  BodySource* const source_;
  UrlHandle origin_;
  EasyHandle easy_;
  Shard* shard_ = nullptr;

  std::vector<int> opened_sockets_;
  bool is_stopped_ = false;
  bool wants_pause_ = false;
  Deferred step_;

 private:
  void on_turn() override {
    call_.run([this] { find_addresses(); });
  }
  void on_done(CURLcode result) override;
  void on_body_ready() override { step_.schedule(); }

  void step();
  void find_addresses();
  void take_answer(const Resolver::Answer& answer);
  void begin(const std::vector<IpAddress>* addresses);
  void watch_dialling(const std::vector<IpAddress>* addresses);
  curl_socket_t open_socket(const curl_sockaddr& address);
  CURLcode prepare_tls(void* context);
  const Url& dialled() const;
  bool is_ready_to_start() const;

  std::unique_ptr<Resolver::Lookup> lookup_;
  std::vector<IpAddress> found_addresses_;
  LineList address_lines_;
  const Url* tls_peer_ = nullptr;  // of the latest handshake on the newest socket
  bool has_queued_ = false;
  bool dials_both_families_ = false;
  std::unique_ptr<DialWatch> dial_watch_;

  Rare<Failure> dial_failure_;  // counts only if no other address could be dialled
  std::array<char, CURL_ERROR_SIZE> error_text_;
};

}  // namespace exec_server
