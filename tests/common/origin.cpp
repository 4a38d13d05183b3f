#include "tests/common/origin.h"

#include <gtest/gtest.h>
#include <sys/eventfd.h>

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "tests/common/origin_connection.h"
#include "tests/common/sockets.h"

namespace exec_server::test {

struct Origin::State {
  explicit State(const OriginOptions& options)
      : tls(options.tls), port(options.address, options.port) {}

  void accept_all();
  void serve(const std::shared_ptr<Exchange::Connection>& connection, std::size_t number);
  void dispatch(HttpRequest request, const std::shared_ptr<Exchange::Connection>& connection);

  const std::optional<Certificate> tls;
  const Port port;
  const Gate stopped;
  const std::shared_ptr<UniqueFd> interrupt = std::make_shared<UniqueFd>(::eventfd(0, EFD_CLOEXEC));
  std::thread acceptor;
  std::vector<std::thread> threads;

  std::mutex mutex;
  std::condition_variable changed;
  std::map<std::string, std::shared_ptr<Handler>> handlers;
  std::vector<HttpRequest> requests;
  std::deque<Exchange> waiting;
  std::size_t accepted = 0;
};

void Origin::State::accept_all() {
  while (!stopped.opens_within(0s)) {
    auto connection = std::make_shared<Exchange::Connection>();
    try {
      connection->stream = port.accept();
    } catch (const std::runtime_error&) {
      continue;
    }
    connection->stream.interrupt_with(interrupt);
    const std::lock_guard lock(mutex);
    threads.emplace_back([this, connection, number = ++accepted] { serve(connection, number); });
  }
}

void Origin::State::serve(const std::shared_ptr<Exchange::Connection>& connection,
                          std::size_t number) {
  ByteStream& stream = connection->stream;
  try {
    if (tls) stream.start_tls_server(*tls);
    while (stream.readable_within(1h)) {
      HttpRequest request = read_request_head(stream);
      request.body = BodyReader(request).read_rest(stream);
      request.connection = number;
      dispatch(std::move(request), connection);
    }
  } catch (const Closed&) {
    // The usual end of a connection.
  } catch (const std::exception& error) {
    ADD_FAILURE() << "at the origin: " << error.what();
  }
}

// Returns when the exchange is over.
void Origin::State::dispatch(HttpRequest request,
                             const std::shared_ptr<Exchange::Connection>& connection) {
  std::unique_lock lock(mutex);
  requests.push_back(request);
  changed.notify_all();
  auto found = handlers.find(request.path());
  if (found == handlers.end()) found = handlers.find("*");
  if (found != handlers.end()) {
    const std::shared_ptr<Handler> handler = found->second;
    lock.unlock();
    Exchange exchange(std::move(request), connection);
    (*handler)(exchange);
    return;
  }
  const Gate done;
  connection->handed_back = done;
  waiting.emplace_back(std::move(request), connection);
  lock.unlock();
  while (!done.opens_within(50ms)) {
    if (stopped.opens_within(0s)) throw Closed("the origin has stopped");
  }
}

Origin::Origin(const OriginOptions& options) : state_(std::make_unique<State>(options)) {
  state_->port.listen();
  state_->acceptor = std::thread([state = state_.get()] { state->accept_all(); });
}

Origin::~Origin() {
  state_->stopped.open();
  state_->port.stop();
  ::eventfd_write(state_->interrupt->get(), 1);
  state_->acceptor.join();
  {
    const std::lock_guard lock(state_->mutex);
    state_->waiting.clear();
  }
  for (std::thread& thread : state_->threads) {
    thread.join();
  }
}

std::string Origin::on(const std::string& path, Handler handler) {
  const std::lock_guard lock(state_->mutex);
  state_->handlers[path] = std::make_shared<Handler>(std::move(handler));
  return url(path == "*" ? "/" : path);
}

Exchange Origin::next(Duration limit) {
  std::unique_lock lock(state_->mutex);
  if (!state_->changed.wait_for(lock, limit, [this] { return !state_->waiting.empty(); })) {
    throw TimedOut("a request at the origin");
  }
  Exchange exchange = std::move(state_->waiting.front());
  state_->waiting.pop_front();
  return exchange;
}

std::string Origin::url(const std::string& target) const {
  return (state_->tls ? "https://" : "http://") + authority() + target;
}

std::string Origin::url_as(const std::string& host, const std::string& target) const {
  return (state_->tls ? "https://" : "http://") + host + ":" + std::to_string(port()) + target;
}

std::string Origin::authority() const { return state_->port.authority(); }

int Origin::port() const { return state_->port.number(); }

std::vector<HttpRequest> Origin::requests() const { return wait_for_requests(0); }

HttpRequest Origin::last_request() const { return wait_for_requests(1).back(); }

std::vector<HttpRequest> Origin::wait_for_requests(std::size_t count) const {
  std::unique_lock lock(state_->mutex);
  if (!state_->changed.wait_for(lock, patience, [&] { return state_->requests.size() >= count; })) {
    throw TimedOut(std::to_string(count) + " requests at the origin");
  }
  return state_->requests;
}

std::size_t Origin::connections() const {
  const std::lock_guard lock(state_->mutex);
  return state_->accepted;
}

}  // namespace exec_server::test
