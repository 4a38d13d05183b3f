#pragma once

#include <cstdint>
#include <optional>
#include <vector>

struct nghttp2_session;

// libcurl takes a stream that was reset with NO_ERROR for a whole one, does not say which requests
// an origin refused, and lets 20 MiB pile up for a paused stream. So the program stands between it
// and nghttp2, where it sees each frame that comes and sets each stream's window.
namespace exec_server {

// One HTTP/2 connection. It hears of it from the first request of any of its streams on.
class SessionWatch {
 public:
  class Stream;

  SessionWatch(const SessionWatch&) = delete;

 protected:
  SessionWatch() = default;
  virtual ~SessionWatch() = default;

  // The destructor of a derived class must call this.
  void stop_watching();

  // These come from inside libcurl.
  virtual void on_frame(std::uint32_t max_streams) = 0;
  virtual void on_session_over() = 0;  // it takes no more requests

 private:
  friend struct Nghttp2Hooks;

  nghttp2_session* session_ = nullptr;
  std::vector<Stream*> streams_;
  std::int32_t last_read_stream_ = INT32_MAX;  // as the origin's GOAWAY says
};

// The stream that libcurl opens next, so it is made just before a request leaves. What libcurl
// tells nghttp2 of a stream does not lead back to its handle.
class SessionWatch::Stream {
 public:
  class Reader {
   public:
    // How much the origin may send ahead. Zero pauses the stream.
    virtual std::size_t window() const = 0;
    virtual void on_stream_over() = 0;  // from inside libcurl

   protected:
    ~Reader() = default;
  };

  // Without a `reader`, the request never leaves, and the transfer only reads the connection.
  Stream(SessionWatch& session, Reader* reader);
  Stream(const Stream&) = delete;
  ~Stream();

  // Returns whether the window has changed, which libcurl tells the origin when it next runs.
  bool update_window();

  bool was_opened() const { return id_ > 0; }
  bool has_ended() const { return has_ended_; }  // the origin marked the end of its response
  bool was_refused() const;                      // the origin did not read the request
  bool needs_http1() const;
  // nghttp2 has ended the connection under it, because the origin broke a rule on some stream.
  bool is_broken() const { return is_broken_; }
  bool was_reset() const { return reset_code_.has_value(); }
  const char* reset_reason() const;

 private:
  friend struct Nghttp2Hooks;

  SessionWatch& watch_;
  Reader* reader_;
  std::int32_t id_ = 0;                // negative if nghttp2 would not open it
  std::optional<std::size_t> window_;  // once the body has begun
  std::optional<std::uint32_t> reset_code_;
  bool has_ended_ = false;
  bool is_broken_ = false;
};

}  // namespace exec_server
