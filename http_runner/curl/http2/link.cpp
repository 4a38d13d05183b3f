#include "http_runner/curl/http2/link.h"

#include <sys/epoll.h>

#include "http_runner/curl/curl_stage.h"

namespace exec_server {
namespace {

constexpr auto kLinkIdleTime = std::chrono::seconds(118);

// A transfer that asks nothing. libcurl reads a connection only on behalf of one.
class IdleReader final : Shard::Member {
 public:
  IdleReader(CurlStage& stage, SessionWatch& session, const Link::Key& key)
      : easy_(stage.make_handle()), stream_(session, nullptr) {
    const curl_opensocket_callback refuse = [](void*, curlsocktype, curl_sockaddr*) {
      return CURL_SOCKET_BAD;
    };
    curl_easy_setopt(easy_.get(), CURLOPT_OPENSOCKETFUNCTION, refuse);
    curl_easy_setopt(easy_.get(), CURLOPT_URL, key.origin.c_str());
    curl_easy_setopt(easy_.get(), CURLOPT_PROXY, key.proxy.c_str());
    curl_easy_setopt(easy_.get(), CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_2TLS});
    curl_easy_setopt(easy_.get(), CURLOPT_PRIVATE, static_cast<Shard::Member*>(this));
  }

  // Returns whether the connection is still good.
  bool read(Shard& shard, int socket) {
    if (!shard.add(easy_.get(), false)) return false;
    shard.act_if_due();
    shard.act_on(socket);
    shard.remove(easy_.get());
    return stream_.was_opened() && !has_failed_;
  }

 private:
  void on_done(CURLcode /*result*/) override { has_failed_ = true; }

  EasyHandle easy_;
  SessionWatch::Stream stream_;
  bool has_failed_ = false;
};

}  // namespace

Link::Link(CurlStage& stage, Key key, std::function<void(Link&)> on_done)
    : stage_(stage),
      key_(std::move(key)),
      end_wait_(stage.loop(), [this] { release_waiters(); }),
      flush_(stage.loop(), [this] { shard_.size() > 0 ? shard_.act_on(socket_) : run_idle(); }),
      shard_(stage.loop(), stage.poller(), key_.asker, kLinkIdleTime,
             [this, notify = std::move(on_done)](Shard&) {
               if (is_unused()) notify(*this);
             }) {
  end_wait_.start(Sharing::kMaxWait);
}

// Closing the connection would call back into this object.
Link::~Link() { stop_watching(); }

bool Link::has_room_for(Wish wish) const {
  if (!wish.may_reuse || !sharing_.has_room(seats_.size(), Clock::now())) return false;
  if (is_unused()) return true;
  if (!wish.may_share || !seats_.front()->may_share_) return false;
  return !sharing_.is_opening() || (wish.may_wait && end_wait_.is_running());
}

void Link::retire() {
  sharing_.retire();
  shard_.retire();
  release_waiters();
}

void Link::on_frame(std::uint32_t max_streams) {
  const bool was_opening = sharing_.is_opening();
  sharing_.on_frame(max_streams);
  if (was_opening) release_waiters();
}

void Link::release_waiters() {
  end_wait_.cancel();
  std::size_t count = 0;
  for (Seat* seat : seats_) {
    const bool fits = ++count <= sharing_.capacity();
    if (!seat->is_waiting()) continue;
    seat->state_ =
        fits && !sharing_.is_opening() ? Seat::State::admitted : Seat::State::turned_away;
    seat->holder_.on_wait_over();
  }
}

void Link::on_seat_left() {
  if (is_unused()) unused_since_ = Clock::now();
  // Nobody is left to finish the handshake.
  const bool is_forsaken = sharing_.is_opening() && shard_.size() == 0 &&
                           (is_unused() || seats_.front()->state_ != Seat::State::admitted);
  if (is_forsaken || is_retired()) return retire();
  watch_if_idle();
}

void Link::watch_if_idle() {
  if (shard_.size() > 0 || !sharing_.is_http2() || sharing_.is_opening()) return;
  if (socket_ < 0 || !stage_.poller().watch(socket_, EPOLLIN, *this)) retire();
}

// An idle connection gets PINGs to answer, and news of its end.
void Link::on_socket_ready(int /*fd*/, std::uint32_t /*epoll_events*/) {
  stage_.poller().watch(socket_, 0, *this);
  if (shard_.size() == 0) run_idle();
}

void Link::run_idle() {
  if (!sharing_.is_http2() || sharing_.is_opening()) return;
  bool is_good = false;
  contain([&] { is_good = IdleReader(stage_, *this, key_).read(shard_, socket_); });
  if (!is_good || (is_unused() && Clock::now() - unused_since_ > kLinkIdleTime)) return retire();
  watch_if_idle();
}

Link::Seat::Seat(Link& link, Holder& holder, Wish wish)
    : link_(link),
      holder_(holder),
      may_share_(wish.may_share),
      state_(link.sharing_.is_opening() && !link.is_unused() ? State::waiting : State::admitted),
      place_(link.seats_.insert(link.seats_.end(), this)) {}

Link::Seat::~Seat() {
  // libcurl 8.14 leaves the reset of a stream in its buffer.
  if (stream_ && !stream_->has_ended()) link_.flush_.schedule();
  link_.seats_.erase(place_);
  link_.on_seat_left();
}

Shard* Link::Seat::add(CURL* easy) {
  return link_.shard().add(easy, false) ? &link_.shard() : nullptr;
}

void Link::Seat::on_request(int socket, bool is_http2) {
  link_.socket_ = socket;
  link_.sharing_.on_connected(is_http2);
  link_.sharing_.on_request(Clock::now());
  if (!is_http2) return link_.release_waiters();
  stream_.emplace(static_cast<SessionWatch&>(link_), &holder_);
}

void Link::Seat::on_given_up(bool has_timed_out) {
  if (!stream_ || !stream_->was_opened()) return;
  link_.sharing_.on_call_given_up(has_timed_out);
  if (link_.is_retired()) link_.retire();
}

void Link::Seat::update_window() {
  if (stream_ && stream_->update_window()) link_.flush_.schedule();
}

}  // namespace exec_server
