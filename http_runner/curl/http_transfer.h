#pragma once

#include "http_runner/curl/attempt/pausing.h"
#include "http_runner/curl/attempt/resending.h"
#include "http_runner/curl/attempt/response_body.h"
#include "http_runner/curl/curl_transfer.h"
#include "http_runner/curl/head_parser.h"
#include "support/rare.h"

namespace exec_server {

// An ordinary request, which libcurl sends and reads.
class HttpTransfer final : public CurlTransfer {
 public:
  HttpTransfer(CurlStage& stage, const StageInput& input, Sink& sink);
  ~HttpTransfer() override;

 private:
  void configure(CURL* easy) override;
  void proceed() override;
  void conclude(CURLcode result) override;
  bool prepare_release() override;
  bool may_be_waiting() const override;

  bool may_send(const char* peer, int peer_port, int local_port);
  bool could_use_http2() const { return stage_.uses_http2() && request_.url.is_https; }
  void wake_waiters(bool may_share);
  bool is_spoilt(const SocketPoller::Ends& ends);
  std::size_t give_body(std::span<char> room);
  bool take_header_line(std::string_view line);
  std::size_t take_body(std::string_view bytes);
  void listen_to_trace();
  int take_trace(curl_infotype type, std::string_view text);
  bool may_try_again(Setback setback);
  bool has_whole_response() const { return body_ && body_->is_whole(); }
  bool is_uploading();
  void look_for_hang_up();
  std::size_t memory_in_libcurl() const;

  LineList header_lines_;
  HeadParser head_;
  std::optional<ResponseBody> body_;  // once the head is complete
  Pausing pausing_;
  Resending resending_;
  Lease memory_;
  SocketPoller::Claim connection_;
  std::size_t read_size_ = 0;
  bool must_start_again_ = false;
  bool hopes_to_share_ = false;
  bool is_http2_ = false;
  bool is_traced_ = false;
  bool has_succeeded_ = false;
  std::uint64_t received_ = 0;
  std::uint64_t arrived_ = 0;  // at libcurl; known only while it is traced
  Rare<Failure> failure_;      // why one of our callbacks aborted the transfer
  Timer look_again_;
};

}  // namespace exec_server
