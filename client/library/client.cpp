#include "exec_server/client.h"

#include "client/library/call.h"
#include "client/library/inbox.h"
#include "support/process.h"

namespace exec_server::client {
namespace {

// What the client's thread works on. The thread shares it, because a callback may destroy the
// Client.
struct ClientThread {
  explicit ClientThread(ServerTarget target) : session(loop, std::move(target)) {}

  EventLoop loop;
  ClientSession session;

  std::mutex mutex;  // for the rest
  std::condition_variable has_tried;
  std::optional<ServerInfo> server;
  std::optional<Error> failure;
};

void run_engine(ClientThread& engine) {
  engine.session.connect([&engine](std::optional<Error> error) {
    const std::lock_guard lock(engine.mutex);
    if (!error) engine.server = engine.session.server();
    engine.failure = std::move(error);
    engine.has_tried.notify_all();
  });
  engine.loop.run();
}

}  // namespace

class Client::Impl {
 public:
  explicit Impl(ServerTarget target)
      : engine_(std::make_shared<ClientThread>(std::move(target))),
        poster_(engine_->loop.poster()) {
    thread_ = start_thread([engine = engine_] { run_engine(*engine); });
    thread_id_ = thread_.get_id();
  }

  ~Impl() {
    poster_([engine = engine_.get()] { engine->session.close([engine] { engine->loop.stop(); }); });
    if (std::this_thread::get_id() == thread_id_) {
      thread_.detach();
    } else {
      thread_.join();
    }
  }

  void wait_until_connected() {
    std::unique_lock lock(engine_->mutex);
    while (!engine_->server) {
      if (engine_->failure) throw Error(*engine_->failure);
      engine_->has_tried.wait(lock);
    }
  }

  bool supports(std::string_view extension) const {
    const std::lock_guard lock(engine_->mutex);
    return engine_->server && engine_->server->supports(extension);
  }

  Call start(Request request, Delivery delivery, StreamCallbacks callbacks,
             Call::Impl::Credit credit = Call::Impl::Credit::on_delivery,
             std::optional<StreamedBody> body = {}) {
    Call call;
    call.impl_ = std::make_shared<Call::Impl>(poster_, std::move(callbacks), credit);
    poster_([engine = engine_.get(), impl = call.impl_, request = std::move(request), delivery,
             body]() mutable { impl->start(engine->session, std::move(request), delivery, body); });
    return call;
  }

  std::shared_ptr<Stream::Inbox> new_inbox() const {
    return std::make_shared<Stream::Inbox>(thread_id_);
  }

 private:
  std::shared_ptr<ClientThread> engine_;
  EventLoop::Poster poster_;
  std::thread thread_;
  std::thread::id thread_id_;
};

Client::Client(const ClientOptions& options)
    : impl_(std::make_unique<Impl>(ServerTarget::from(options))) {
  impl_->wait_until_connected();
}

Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

Response Client::fetch(Request request) {
  const auto inbox = impl_->new_inbox();
  impl_->start(std::move(request), Delivery::buffered, inbox->callbacks());
  return inbox->wait_for_response();
}

Stream Client::stream(Request request) {
  Stream stream;
  stream.inbox_ = impl_->new_inbox();
  stream.call_ = impl_->start(std::move(request), Delivery::streamed, stream.inbox_->callbacks(),
                              Call::Impl::Credit::by_reader);
  stream.response_ = stream.inbox_->wait_for_response();
  return stream;
}

std::future<Response> Client::fetch_async(Request request) {
  const auto promise = std::make_shared<std::promise<Response>>();
  std::future<Response> future = promise->get_future();
  fetch_async(std::move(request), [promise](Response response, std::optional<Error> error) {
    if (error) return promise->set_exception(std::make_exception_ptr(std::move(*error)));
    promise->set_value(std::move(response));
  });
  return future;
}

Call Client::fetch_async(Request request, FetchCallback on_done) {
  const auto kept = std::make_shared<Response>();
  StreamCallbacks callbacks;
  callbacks.on_response = [kept](Response response) { *kept = std::move(response); };
  callbacks.on_end = [kept, on_done = std::move(on_done)](std::optional<Error> error) {
    if (on_done) on_done(std::move(*kept), std::move(error));
  };
  return impl_->start(std::move(request), Delivery::buffered, std::move(callbacks));
}

Call Client::stream_async(Request request, StreamCallbacks callbacks) {
  return impl_->start(std::move(request), Delivery::streamed, std::move(callbacks));
}

Upload Client::upload(Request request, std::optional<std::uint64_t> length) {
  Upload upload;
  Stream& stream = upload.stream_;
  stream.inbox_ = impl_->new_inbox();
  stream.call_ = impl_->start(std::move(request), Delivery::streamed, stream.inbox_->callbacks(),
                              Call::Impl::Credit::by_reader, StreamedBody{length});
  return upload;
}

Call Client::upload_async(Request request, std::optional<std::uint64_t> length,
                          StreamCallbacks callbacks) {
  return impl_->start(std::move(request), Delivery::streamed, std::move(callbacks),
                      Call::Impl::Credit::on_delivery, StreamedBody{length});
}

bool Client::supports(std::string_view extension) const { return impl_->supports(extension); }

}  // namespace exec_server::client
