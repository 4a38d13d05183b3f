#pragma once

#include "http_runner/curl/curl_transfer.h"
#include "net/http_response_parser.h"

namespace exec_server {

// An upgrade or a tunnel. libcurl makes the connection, and then only passes bytes through it.
class RawTransfer final : public CurlTransfer, SocketPoller::Watcher {
 public:
  RawTransfer(CurlStage& stage, const StageInput& input, Sink& sink);
  ~RawTransfer() override;

 private:
  void configure(CURL* easy) override;
  void proceed() override;
  void conclude(CURLcode result) override;
  bool prepare_release() override;
  void on_socket_ready(int fd, std::uint32_t epoll_events) override;

  // These return the failure that ends the transfer.
  std::optional<Failure> send_some();
  std::optional<Failure> receive_some();
  std::optional<Failure> take_response(std::string_view bytes);
  std::optional<Failure> take_end_of_input();

  int socket_ = -1;
  std::string handshake_;  // what is still to be sent of it
  // Until an upgrade's 101, or to the end of any other answer.
  std::unique_ptr<HttpResponseParser> response_;
  Lease memory_;
  std::size_t blocked_size_ = 0;  // of a write that TLS must be given again
  std::optional<Failure> send_failure_;
  bool has_sent_all_ = false;
  bool has_received_all_ = false;
};

}  // namespace exec_server
