#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#define EXEC_SERVER_API __attribute__((visibility("default")))

// HTTP requests by way of an exec-server. Later releases add members at the end of the structs
// and enumerations, so name the members that you set and give each switch a default.
namespace exec_server::client {

struct Header {
  bool operator==(const Header&) const = default;

  std::string name{};
  std::string value{};
  // In a request: the name of a secret of the server's, which it appends to `value`.
  std::string secret{};
};

struct Request {
  std::string url{};
  std::string method = "GET";
  std::vector<Header> headers{};
  std::string body{};
  std::optional<std::chrono::milliseconds> timeout{};       // for all hops and the whole body
  std::optional<std::chrono::milliseconds> idle_timeout{};  // for silence from the origin
  bool follow_redirects = true;
  bool decompress = true;
  // For a stream: how far the server may get ahead of its reader.
  std::size_t window_bytes = std::size_t{1} << 20;
  // For reaching the origin, on a server with the extension "connectTimeout".
  std::optional<std::chrono::milliseconds> connect_timeout{};
  // Sends the URL's path with its dot segments, on a server with the extension "pathAsIs".
  bool path_as_is = false;
  // Sends the names of headers in their own case, on a server with the extension "headerNamesAsIs".
  bool header_names_as_is = false;
};

// Any status is a response, not an error.
struct EXEC_SERVER_API Response {
  // The first value under that name, in any case.
  std::optional<std::string> header(std::string_view name) const;

  int status = 0;
  std::vector<Header> headers{};  // names are in lower case
  std::string body{};             // empty for a stream
  std::string url{};              // after redirects; empty if the server does not say
  std::string status_text{};      // the reason phrase; likewise
};

enum class ErrorKind {
  unknown,  // the server named no kind, or one that is newer than this library
  // The kinds of the protocol.
  timeout,
  dns,
  connect,
  tls,
  proxy,
  protocol,
  truncated,
  decode,
  too_many_redirects,
  too_large,
  overloaded,
  cancelled,
  denied,
  replay_miss,
  shutdown,
  // The client's own.
  invalid_request,  // a bad URL, method or header
  configuration,    // no server is named, or an option cannot be used
  unavailable,      // the server cannot be reached or started, or it refuses this client
  disconnected,     // the connection to the server was lost, or the server broke the protocol
};

class EXEC_SERVER_API Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string message, bool sent = true);
  Error(std::string kind_name, std::string message, bool sent,
        std::optional<std::chrono::milliseconds> retry_after);
  Error(Error plain, std::string allow_flag, std::string cause = {});

  const char* what() const noexcept override;
  ErrorKind kind() const;
  // As the server spelled it, also when kind() is unknown.
  const std::string& kind_name() const { return kind_name_; }
  // False when the origin cannot have seen the request, so that a retry is safe.
  bool sent() const { return sent_; }
  std::optional<std::chrono::milliseconds> retry_after() const { return retry_after_; }
  // For a denial: the server flag that would lift it, such as "--allow a.example", or empty.
  const std::string& allow_flag() const { return allow_flag_; }
  // Finer than the kind, such as "idleTimeoutMs" or "certificate"; often empty.
  const std::string& cause() const { return cause_; }

 private:
  std::string kind_name_;
  std::string message_;
  bool sent_;
  std::optional<std::chrono::milliseconds> retry_after_;
  std::string allow_flag_;
  std::string cause_;
};

// Steers an asynchronous call, from any thread. Dropping it leaves the call running, and using
// it after the call has ended does nothing.
class EXEC_SERVER_API Call {
 public:
  Call() = default;

  void cancel() const;  // the call ends with the kind `cancelled`
  // For a stream. What the server has sent already, at most a window, still arrives.
  void pause() const;
  void resume() const;
  // For Client::upload_async(). What cannot be sent yet is queued, so wait for on_writable.
  void write(std::string bytes) const;
  void end_upload() const;

 private:
  friend class Client;
  friend class Stream;
  friend class Upload;
  class Impl;

  std::shared_ptr<Impl> impl_;
};

// A response that is read as it arrives. Destroying it cancels the rest.
class EXEC_SERVER_API Stream {
 public:
  Stream(Stream&&) noexcept = default;
  Stream& operator=(Stream&& other) noexcept;
  ~Stream();

  const Response& response() const { return response_; }
  // Waits for the next piece of the body, and returns nothing at its end. If the body fails, the
  // pieces that did arrive come first and then Error is thrown.
  std::optional<std::string> read();
  void cancel() const;  // from any thread; it ends a read() that is waiting

 private:
  friend class Client;
  friend class Upload;
  class Inbox;
  Stream() = default;

  Call call_;
  std::shared_ptr<Inbox> inbox_;
  Response response_;
};

// A request whose body is written piece by piece. Destroying it before finish() cancels the
// request, and the origin does not take what it got for the whole.
class EXEC_SERVER_API Upload {
 public:
  // Waits while the origin is behind. Returns false once the rest is not wanted, because the
  // origin has answered or the call has failed; finish() then tells which.
  bool write(std::string_view bytes);
  // Ends the body, and returns once the headers have come, or throws Error. It is the last call.
  Stream finish();

 private:
  friend class Client;
  Upload() = default;

  Stream stream_;
};

// Callbacks run on the client's thread, one at a time. They must not throw or block.
struct StreamCallbacks {
  std::function<void(Response)> on_response{};
  std::function<void(std::string_view)> on_data{};
  std::function<void(std::optional<Error>)> on_end{};  // exactly once, and last
  // For an upload: at the start, and then whenever all that was written has been passed on.
  std::function<void()> on_writable{};
};
using FetchCallback = std::function<void(Response, std::optional<Error>)>;

struct ClientOptions {
  std::string url{};         // ws://, wss:// or unix://; if empty, $EXEC_SERVER_URL
  std::string token{};       // if empty, the content of token_file, or else $EXEC_SERVER_TOKEN
  std::string token_file{};  // read at each connect
  std::string ca_file{};     // for wss://, in place of the system's roots
  std::chrono::milliseconds connect_timeout = std::chrono::seconds(10);
  std::size_t max_message_size = std::size_t{64} << 20;  // from the server
};

// One connection to a server, for any number of threads and calls at once. Losing the connection
// fails every open call, and the next call connects again. Nothing is ever sent twice.
class EXEC_SERVER_API Client {
 public:
  explicit Client(const ClientOptions& options = {});  // connects, or throws Error
  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  ~Client();  // ends the open calls with the kind `cancelled`

  // These block and throw Error. Called from a callback, they throw std::logic_error.
  Response fetch(Request request);
  Stream stream(Request request);  // returns once the headers have come

  std::future<Response> fetch_async(Request request);
  Call fetch_async(Request request, FetchCallback on_done);
  Call stream_async(Request request, StreamCallbacks callbacks);

  // Requests with a body of any size, which begins with `request.body`. Without a `length` it is
  // sent chunked. For a server without the extension "upload" it must fit in one message.
  Upload upload(Request request, std::optional<std::uint64_t> length = {});
  Call upload_async(Request request, std::optional<std::uint64_t> length,
                    StreamCallbacks callbacks);

  // Whether the server listed this extension of the protocol, such as "cancel".
  bool supports(std::string_view extension) const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

struct PrivateServerOptions {
  std::string program = "exec-server";  // looked up in $PATH unless it has a slash
  std::vector<std::string> arguments{};
};

// A server as a child process, which ends with this one however that ends. Unless the arguments
// have a --listen, it listens on a Unix socket that only this user can reach.
class EXEC_SERVER_API PrivateServer {
 public:
  explicit PrivateServer(const PrivateServerOptions& options = {});  // or throws Error
  PrivateServer(PrivateServer&&) noexcept;
  PrivateServer& operator=(PrivateServer&&) noexcept;
  ~PrivateServer();  // stops it

  const std::string& url() const;
  Client connect() const { return Client({.url = url()}); }

  // Ends the server, and returns its exit status, or 128 plus the signal that killed it.
  int stop();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace exec_server::client
