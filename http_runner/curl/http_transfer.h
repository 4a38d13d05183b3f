#pragma once

#include "http_runner/curl/chunk_reader.h"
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
  bool take_chunks(std::string_view bytes);
  bool has_whole_response() const;
  bool is_uploading();
  void look_for_hang_up();
  std::size_t memory_in_libcurl() const;

  LineList header_lines_;
  HeadParser head_;
  std::optional<ChunkReader> chunks_;
  Lease memory_;
  SocketPoller::Claim connection_;
  std::size_t read_size_ = 0;
  int pause_mask_ = CURLPAUSE_CONT;  // what libcurl has paused
  int spoilt_connections_ = 0;
  bool must_start_again_ = false;
  bool has_body_ = true;
  bool frames_body_alone_ = false;  // libcurl may not know that it is chunked
  bool has_peer_gone_ = false;
  bool has_new_head_ = false;
  bool hopes_to_share_ = false;
  bool is_http2_ = false;
  bool is_traced_ = false;
  bool was_refused_ = false;
  bool was_resent_ = false;
  bool ends_with_head_ = false;
  bool has_succeeded_ = false;
  std::size_t bytes_since_pause_ = 0;
  std::uint64_t received_ = 0;
  std::uint64_t arrived_ = 0;  // at libcurl; known only while it is traced
  Rare<Failure> failure_;      // why one of our callbacks aborted the transfer
  Timer look_again_;
};

}  // namespace exec_server
