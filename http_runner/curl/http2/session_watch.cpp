#include "http_runner/curl/http2/session_watch.h"

#include <dlfcn.h>
#include <nghttp2/nghttp2.h>

#include <atomic>
#include <unordered_map>
#include <utility>

#include "support/boundary.h"

namespace exec_server {
namespace {

// The function of nghttp2 that `stand_in`, of the same name, hides.
template <auto stand_in>
auto hidden_by(const char* name) {
  static const auto function = reinterpret_cast<decltype(stand_in)>(::dlsym(RTLD_NEXT, name));
  return function;
}

int set_window(nghttp2_session* session, std::int32_t stream, std::int32_t size) {
  return hidden_by<nghttp2_session_set_local_window_size>("nghttp2_session_set_local_window_size")(
      session, NGHTTP2_FLAG_NONE, stream, size);
}

}  // namespace

struct Nghttp2Hooks {
  static inline thread_local SessionWatch::Stream* next_stream = nullptr;
  static inline thread_local std::unordered_map<const nghttp2_session*, SessionWatch*> sessions;
  static inline std::atomic<nghttp2_on_frame_recv_callback> libcurl_on_frame;

  template <typename Submit>
  static std::int32_t open_stream(nghttp2_session* session, Submit submit) {
    SessionWatch::Stream* stream = std::exchange(next_stream, nullptr);
    // No request leaves unwatched.
    if (stream == nullptr) return NGHTTP2_ERR_INVALID_ARGUMENT;
    SessionWatch& watch = stream->watch_;
    if (watch.session_ == nullptr) {
      if (contain([&] { sessions[session] = &watch; })) return NGHTTP2_ERR_NOMEM;
      watch.session_ = session;
    }
    // nghttp2 ignores what libcurl asks of a stream that was never opened.
    stream->id_ = stream->reader_ != nullptr ? submit() : INT32_MAX;
    return stream->id_;
  }

  static int on_frame(nghttp2_session* session, const nghttp2_frame* frame, void* filter) {
    const int error = libcurl_on_frame.load()(session, frame, filter);
    const auto found = sessions.find(session);
    if (found == sessions.end()) return error;
    SessionWatch& watch = *found->second;
    watch.on_frame(
        nghttp2_session_get_remote_settings(session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS));
    if (frame->hd.type == NGHTTP2_GOAWAY) {
      watch.last_read_stream_ = frame->goaway.last_stream_id;
      watch.on_session_over();
    }
    for (SessionWatch::Stream* stream : watch.streams_) {
      if (stream->was_opened() && stream->id_ == frame->hd.stream_id) take_frame(*stream, *frame);
    }
    return error;
  }

  static void take_frame(SessionWatch::Stream& stream, const nghttp2_frame& frame) {
    const bool is_content = frame.hd.type == NGHTTP2_DATA || frame.hd.type == NGHTTP2_HEADERS;
    if (frame.hd.type == NGHTTP2_RST_STREAM) {
      stream.reset_code_ = frame.rst_stream.error_code;
      stream.reader_->on_stream_over();
    } else if (is_content && (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) {
      stream.has_ended_ = true;
      stream.reader_->on_stream_over();
    } else if (frame.hd.type == NGHTTP2_DATA) {
      if (!stream.window_) stream.window_ = NGHTTP2_INITIAL_WINDOW_SIZE;
      stream.update_window();
    }
  }

  // libcurl would notice only when more input came.
  static void on_ended_by_nghttp2(const nghttp2_session* session) {
    const auto found = sessions.find(session);
    if (found == sessions.end()) return;
    found->second->on_session_over();
    for (SessionWatch::Stream* stream : found->second->streams_) {
      if (stream->has_ended_ || stream->was_reset() || stream->was_refused()) continue;
      stream->is_broken_ = true;
      stream->reader_->on_stream_over();
    }
  }

  static void forget(const nghttp2_session* session) {
    const auto node = sessions.extract(session);
    if (!node) return;
    node.mapped()->session_ = nullptr;
    node.mapped()->on_session_over();
  }
};

void SessionWatch::stop_watching() {
  Nghttp2Hooks::sessions.erase(std::exchange(session_, nullptr));
}

SessionWatch::Stream::Stream(SessionWatch& session, Reader* reader)
    : watch_(session), reader_(reader) {
  if (reader != nullptr) watch_.streams_.push_back(this);
  Nghttp2Hooks::next_stream = this;
}

SessionWatch::Stream::~Stream() {
  std::erase(watch_.streams_, this);
  if (Nghttp2Hooks::next_stream == this) Nghttp2Hooks::next_stream = nullptr;
}

bool SessionWatch::Stream::update_window() {
  if (!window_ || watch_.session_ == nullptr || has_ended_) return false;
  const std::size_t wanted = reader_->window();
  if (std::exchange(*window_, wanted) == wanted) return false;
  set_window(watch_.session_, id_, static_cast<std::int32_t>(wanted));
  // Opening a window again does not by itself give back what came while it was shut (curl#16960).
  nghttp2_session_consume_stream(watch_.session_, id_, 0);
  return true;
}

bool SessionWatch::Stream::was_refused() const {
  return reset_code_ == NGHTTP2_REFUSED_STREAM || id_ < 0 || id_ > watch_.last_read_stream_;
}

bool SessionWatch::Stream::needs_http1() const { return reset_code_ == NGHTTP2_HTTP_1_1_REQUIRED; }

const char* SessionWatch::Stream::reset_reason() const {
  return nghttp2_http2_strerror(reset_code_.value_or(NGHTTP2_NO_ERROR));
}

}  // namespace exec_server

using exec_server::hidden_by;
using exec_server::Nghttp2Hooks;

// nghttp2.h has given these C linkage.

[[gnu::visibility("default")]] void nghttp2_session_callbacks_set_on_frame_recv_callback(
    nghttp2_session_callbacks* cbs, nghttp2_on_frame_recv_callback on_frame_recv_callback) {
  Nghttp2Hooks::libcurl_on_frame = on_frame_recv_callback;
  hidden_by<nghttp2_session_callbacks_set_on_frame_recv_callback>(__func__)(cbs,
                                                                            Nghttp2Hooks::on_frame);
}

[[gnu::visibility("default")]] int32_t nghttp2_submit_request(nghttp2_session* session,
                                                              const nghttp2_priority_spec* pri_spec,
                                                              const nghttp2_nv* nva, size_t nvlen,
                                                              const nghttp2_data_provider* data_prd,
                                                              void* stream_user_data) {
  const auto submit = hidden_by<nghttp2_submit_request>(__func__);
  return Nghttp2Hooks::open_stream(
      session, [&] { return submit(session, pri_spec, nva, nvlen, data_prd, stream_user_data); });
}

[[gnu::visibility("default")]] ssize_t nghttp2_session_mem_recv(nghttp2_session* session,
                                                                const uint8_t* in, size_t inlen) {
  const ssize_t count = hidden_by<nghttp2_session_mem_recv>(__func__)(session, in, inlen);
  if (count < 0) Nghttp2Hooks::on_ended_by_nghttp2(session);
  return count;
}

[[gnu::visibility("default")]] int nghttp2_session_send(nghttp2_session* session) {
  const int error = hidden_by<nghttp2_session_send>(__func__)(session);
  if (nghttp2_session_want_read(session) == 0) Nghttp2Hooks::on_ended_by_nghttp2(session);
  return error;
}

[[gnu::visibility("default")]] void nghttp2_session_del(nghttp2_session* session) {
  Nghttp2Hooks::forget(session);
  hidden_by<nghttp2_session_del>(__func__)(session);
}

// libcurl keeps the connection's window, which is stream 0, and has no say in any other.
[[gnu::visibility("default")]] int nghttp2_session_set_local_window_size(nghttp2_session* session,
                                                                         uint8_t /*flags*/,
                                                                         int32_t stream_id,
                                                                         int32_t window_size) {
  return stream_id == 0 ? exec_server::set_window(session, 0, window_size) : 0;
}

[[gnu::visibility("default")]] int nghttp2_submit_window_update(nghttp2_session* session,
                                                                uint8_t flags, int32_t stream_id,
                                                                int32_t window_size_increment) {
  const auto submit = hidden_by<nghttp2_submit_window_update>(__func__);
  return stream_id == 0 ? submit(session, flags, 0, window_size_increment) : 0;
}

// Not every nghttp2 has these two limits.
[[gnu::visibility("default")]] int nghttp2_option_new(nghttp2_option** option_ptr) {
  static const auto limit_glitches =
      reinterpret_cast<void (*)(nghttp2_option*, std::uint64_t, std::uint64_t)>(
          ::dlsym(RTLD_NEXT, "nghttp2_option_set_glitch_rate_limit"));
  static const auto limit_continuations = reinterpret_cast<void (*)(nghttp2_option*, std::size_t)>(
      ::dlsym(RTLD_NEXT, "nghttp2_option_set_max_continuations"));
  if (const int error = hidden_by<nghttp2_option_new>(__func__)(option_ptr)) return error;
  // From 1.67 on, the frames that were on their way for a cancelled stream count as abuse, and
  // after 1,000 it closes the connection under all the other streams (nghttp2#2597).
  constexpr std::uint64_t kFramesPerSecond = 1'000'000;
  if (limit_glitches != nullptr) limit_glitches(*option_ptr, kFramesPerSecond, kFramesPerSecond);
  // The usual 8 would not let a head of the size that we allow through.
  constexpr std::size_t kFramesOfOneHead = 64;
  if (limit_continuations != nullptr) limit_continuations(*option_ptr, kFramesOfOneHead);
  return 0;
}
