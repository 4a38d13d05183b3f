#include "http_runner/curl/shard.h"

#include <sys/epoll.h>

#include <utility>

#include "http_runner/curl/early_answers.h"

namespace exec_server {

Shard::Member& Shard::Member::of(CURL* easy) {
  void* member = nullptr;
  curl_easy_getinfo(easy, CURLINFO_PRIVATE, &member);
  return *static_cast<Member*>(member);
}

Shard::Shard(EventLoop& loop, SocketPoller& poller, std::string_view owner, Duration idle_time,
             std::function<void(Shard&)> on_idle)
    : poller_(poller),
      owner_(owner),
      idle_time_(idle_time),
      idle_timer_(loop, [this, notify = std::move(on_idle)] { notify(*this); }),
      act_later_(loop, [this] { act(CURL_SOCKET_TIMEOUT, 0); }),
      act_soon_(loop, [this] { act(CURL_SOCKET_TIMEOUT, 0); }),
      multi_(curl_multi_init()) {
  idle_timer_.start(idle_time_);
  if (!multi_) return;  // out of descriptors, which add() reports
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETFUNCTION, on_socket);
  curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_.get(), CURLMOPT_TIMERFUNCTION, on_timer);
  curl_multi_setopt(multi_.get(), CURLMOPT_TIMERDATA, this);
  // The default follows the number of transfers, and so closes connections after every burst.
  curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, static_cast<long>(kCapacity));
}

// Cleaning up calls back into this object.
Shard::~Shard() { multi_.reset(); }

bool Shard::add(CURL* easy, bool is_tight) {
  if (!multi_ || curl_multi_add_handle(multi_.get(), easy) != CURLM_OK) return false;
  ++size_;
  // Never fewer than there are transfers, or libcurl would queue some without a word.
  curl_multi_setopt(multi_.get(), CURLMOPT_MAX_TOTAL_CONNECTIONS,
                    static_cast<long>(is_tight ? size() : 0));
  idle_timer_.cancel();
  // libcurl 7.88 does not repeat a timer call when it thinks that the time has not changed.
  is_due_ = true;
  return true;
}

void Shard::act_if_due() {
  if (!std::exchange(is_due_, false)) return;
  act_soon_.cancel();
  act(CURL_SOCKET_TIMEOUT, 0);
}

// libcurl walks its whole cache after each transfer to expire entries, and finds one among 71
// buckets. So ours never expire, and there are few.
std::optional<std::string> Shard::remember_name(const std::string& name) {
  const auto [place, is_new] = names_.insert(name);
  if (is_new) names_by_age_.push_back(&*place);
  if (names_.size() <= 2 * kCapacity) return std::nullopt;
  std::string oldest = *names_by_age_.front();
  names_by_age_.pop_front();
  names_.erase(oldest);
  return oldest;
}

void Shard::remove(CURL* easy) {
  curl_multi_remove_handle(multi_.get(), easy);
  if (--size_ == 0) idle_timer_.start(idle_time_);
}

void Shard::retire() {
  is_retired_ = true;
  idle_time_ = Duration::zero();
  if (size_ == 0) idle_timer_.start(idle_time_);
}

int Shard::on_socket(CURL* /*easy*/, curl_socket_t fd, int what, void* self,
                     void* /*socket_data*/) {
  auto& shard = *static_cast<Shard*>(self);
  std::uint32_t events = 0;
  if (what == CURL_POLL_IN || what == CURL_POLL_INOUT) events |= EPOLLIN;
  if (what == CURL_POLL_OUT || what == CURL_POLL_INOUT) events |= EPOLLOUT;
  // Failing aborts the shard's transfers, which beats leaving one of them unwatched for ever.
  return shard.poller_.watch(fd, events, shard) ? 0 : -1;
}

int Shard::on_timer(CURLM* /*multi*/, long milliseconds, void* self) {
  auto& shard = *static_cast<Shard*>(self);
  if (milliseconds > 0) {
    shard.act_later_.start(std::chrono::milliseconds(milliseconds));
  } else if (milliseconds == 0) {
    shard.act_soon_.schedule();
  } else {
    shard.act_later_.cancel();
  }
  return 0;
}

void Shard::on_socket_ready(int fd, std::uint32_t epoll_events) {
  // An error is reported as readiness, so that libcurl still reads the bytes that came before it.
  const bool has_failed = (epoll_events & (EPOLLERR | EPOLLHUP)) != 0;
  act(fd, ((epoll_events & EPOLLIN) != 0 || has_failed ? CURL_CSELECT_IN : 0) |
              ((epoll_events & EPOLLOUT) != 0 || has_failed ? CURL_CSELECT_OUT : 0));
}

void Shard::act(curl_socket_t fd, int events) {
  int ignored = 0;
  {
    const AnswersBeforeSendErrors early_answers(poller_);
    curl_multi_socket_action(multi_.get(), fd, events, &ignored);
  }
  while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &ignored)) {
    if (message->msg == CURLMSG_DONE)
      Member::of(message->easy_handle).on_done(message->data.result);
  }
}

}  // namespace exec_server
