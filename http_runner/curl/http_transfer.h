#pragma once

#include <openssl/types.h>

#include "http_runner/curl/attempt/pausing.h"
#include "http_runner/curl/attempt/resending.h"
#include "http_runner/curl/attempt/response_body.h"
#include "http_runner/curl/attempt/upload_feed.h"
#include "http_runner/curl/curl_transfer.h"
#include "http_runner/curl/head_parser.h"
#include "support/rare.h"

namespace exec_server {

// An ordinary request, which libcurl sends and reads. It tells the machines in attempt/ what
// happens, and does what they decide.
class HttpTransfer final : public CurlTransfer, Link::Seat::Holder {
 public:
  HttpTransfer(CurlStage& stage, const StageInput& input, Sink& sink);
  ~HttpTransfer() override;

  void cancel(const Failure& reason) override;

 private:
  bool find_place() override;
  Shard* add_to_shard(CURL* easy) override;
  bool may_dial() override;
  void leave_place() override { seat_.reset(); }
  void configure(CURL* easy) override;
  void proceed() override;
  void conclude(CURLcode result) override;
  bool prepare_release() override;

  void on_wait_over() override;
  std::size_t window() const override;
  void on_stream_over() override;

  bool may_send(const char* peer, int peer_port, int local_port);
  bool claim_connection(const SocketPoller::Ends& ends, const SSL* tls);
  std::size_t give_body(std::span<char> room);
  bool take_header_line(std::string_view line);
  std::size_t take_body(std::string_view bytes);

  bool is_http2() const { return seat_ && seat_->has_stream(); }
  bool has_whole_response() const { return body_ && body_->is_whole(); }
  bool is_uploading();
  void look_for_hang_up();
  std::optional<Setback> find_setback(CURLcode result) const;
  bool may_try_again(Setback setback);
  std::size_t memory_in_libcurl() const;

  LineList header_lines_;
  HeadParser head_;
  std::optional<ResponseBody> body_;    // once the head is complete
  std::unique_ptr<UploadFeed> upload_;  // if the request's body is streamed
  Pausing pausing_;
  Resending resending_;
  Lease memory_;
  std::unique_ptr<Link::Seat> seat_;  // if HTTP/2 is offered
  SocketPoller::Claim connection_;
  bool may_wait_ = true;  // for another call's handshake
  bool reads_much_ = false;
  bool is_connection_unfit_ = false;
  bool has_succeeded_ = false;
  Rare<Failure> failure_;  // why one of our callbacks aborted the transfer
  Timer look_again_;
};

}  // namespace exec_server
