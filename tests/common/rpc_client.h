#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <deque>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "tests/common/channel.h"
#include "tests/common/server.h"

namespace exec_server::test {

using Json = nlohmann::json;

// The params of `http/request`: post(url, "text").header("a", "b").with("timeoutMs", 10).
struct Params {
  Params(const std::string& method, const std::string& url);

  Params& header(const std::string& name, const std::string& value);
  Params& body(std::string_view bytes);
  Params& stream(const std::string& request_id = "s");
  Params& with(const std::string& name, Json value);

  // The whole message, for a test that chooses the id or sends it without an RpcClient.
  Json as_call(const Json& id) const;

  Json json;
};

inline Params get(const std::string& url) { return {"GET", url}; }
inline Params post(const std::string& url, std::string_view body) {
  return Params("POST", url).body(body);
}

// What became of a request. After a failure in a stream, `body` has the bytes that did arrive.
struct Fetched : HttpResponse {
  Fetched() = default;
  explicit Fetched(Json reply_message);

  bool ok() const { return error.empty(); }

  Json reply;
  std::string url;
  int code = 0;       // Of an error reply.
  std::string error;  // From an error reply or the terminal frame.
  std::string kind;
  std::optional<bool> sent;
  std::size_t deltas = 0;  // Without the terminal frame.
};

std::ostream& operator<<(std::ostream& out, const Fetched& fetched);

struct Delta {
  std::string bytes;
  bool done = false;
  std::string error;
  std::string kind;
};

enum class Handshake { automatic, manual };

// A JSON-RPC client that reads only while the test waits for something. Whatever it reads, it
// throws on a delta that is early, late, out of sequence or too large.
class RpcClient {
 public:
  // For Transport::stdio, the server must have been started with `--listen stdio`.
  explicit RpcClient(Server& server, Transport transport = Transport::websocket,
                     const ConnectOptions& options = {},
                     Handshake handshake = Handshake::automatic);
  // Over WebSocket.
  explicit RpcClient(const std::string& url, const ConnectOptions& options = {},
                     Handshake handshake = Handshake::automatic);

  // The result of the automatic handshake.
  const Json& session() const { return session_; }
  // Returns the reply to `initialize`, and sends `initialized` if that was a result.
  Json initialize(Json params = Json::object());

  // Returns the call's id.
  int send(const std::string& method, const Json& params = Json::object());
  void notify(const std::string& method, const Json& params = Json::object());
  void send_text(const std::string& text) { channel_->send(text); }

  // The whole message that answers `id`. Others are kept for later.
  Json reply(const Json& id, Duration limit = patience);
  Json call(const std::string& method, const Json& params = Json::object());
  // The oldest message that nothing has taken yet. Throws Closed when the server has left.
  Json receive(Duration limit = patience);
  bool silent_for(Duration time);

  // Sends the request and waits for all of the answer, streamed or not.
  Fetched fetch(const Params& params);
  // The steps of fetch(). For a stream, result() has the head, and collect() the rest.
  int start(const Params& params) { return send("http/request", params.json); }
  Fetched result(int id, Duration limit = patience) { return Fetched(reply(id, limit)); }
  Delta next_delta(const std::string& request_id = "s", Duration limit = patience);
  // Deltas until there are at least `size` bytes. Throws if the stream ends before that.
  std::string read(std::size_t size, const std::string& request_id = "s");
  Fetched collect(const std::string& request_id = "s", Fetched head = {});

  WebSocket& websocket();
  void disconnect() { channel_.reset(); }

 private:
  void shake_hands();
  Json take(const std::function<bool(const Json&)>& wanted, Duration limit);
  void check_order(const Json& message);

  std::unique_ptr<Channel> channel_;
  Json session_;
  int last_id_ = 0;
  std::deque<Json> unclaimed_;
  std::map<int, std::string> unanswered_streams_;
  std::map<std::string, std::uint64_t> last_seq_;
};

// Like Json::parse(), but quick for a message with a large body, even without optimisation.
Json parse_message(std::string text);

}  // namespace exec_server::test
