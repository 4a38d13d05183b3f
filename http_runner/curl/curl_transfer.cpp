#include "http_runner/curl/curl_transfer.h"

#include <fmt/core.h>

#include "http_runner/curl/diagnosis.h"
#include "http_runner/curl/request_options.h"
#include "protocol/url_host.h"
#include "support/text.h"
#include "support/units.h"

namespace exec_server {
namespace {

constexpr std::size_t kLargeReadSize = 192 * kKiB;
constexpr std::size_t kSmallReadSize = 16 * kKiB;

// libcurl answers these itself, with no lookup.
bool needs_lookup(const Url& url) {
  return url.host_kind == HostKind::domain && !is_localhost(url.host);
}

std::string address_entry(const Url& url, const std::vector<IpAddress>& addresses) {
  // The plus lets the entry expire from libcurl's cache.
  std::string entry = fmt::format("+{}:{}:", url.host, url.port);
  for (const IpAddress& address : addresses) {
    entry += address.is_v6 ? "[" + address.to_string() + "]," : address.to_string() + ",";
  }
  entry.pop_back();
  return entry;
}

}  // namespace

CurlTransfer::CurlTransfer(CurlStage& stage, const StageInput& input, Sink& sink)
    : stage_(stage),
      request_(input.request),
      call_(input.call),
      route_(input.route),
      report_(input.report),
      sink_(sink),
      step_(stage.loop(), call_.guarded([this] { step(); })) {
  step_.schedule();
}

CurlTransfer::~CurlTransfer() {
  state_ = State::stopped;
  release_handle();
}

void CurlTransfer::pause() {
  if (std::exchange(wants_pause_, true)) return;
  bytes_since_pause_ = 0;
  step_.schedule();
}

void CurlTransfer::resume() {
  if (std::exchange(wants_pause_, false) && is_paused_) step_.schedule();
}

void CurlTransfer::cancel(const Failure& /*reason*/) {
  state_ = State::stopped;
  lookup_.reset();
  step_.schedule();
}

void CurlTransfer::step() {
  if (state_ == State::stopped) return release_handle();
  if (state_ == State::created) {
    state_ = State::started;
    return find_addresses();
  }
  if (shard_ == nullptr || wants_pause_ == is_paused_) return;
  is_paused_ = wants_pause_;
  const CURLcode result =
      curl_easy_pause(easy_.get(), is_paused_ ? CURLPAUSE_RECV : CURLPAUSE_CONT);
  // A bad argument means that the transfer has no connection just now, and so nothing to pause.
  if (result == CURLE_BAD_FUNCTION_ARGUMENT) {
    is_paused_ = false;
  } else if (result != CURLE_OK) {
    conclude(result);
  }
}

void CurlTransfer::find_addresses() {
  if (!needs_lookup(dialled())) return begin(nullptr);
  if (const auto* addresses = stage_.resolver().recall(dialled().host)) return begin(addresses);
  lookup_ = std::make_unique<Resolver::Lookup>(
      stage_.resolver(), dialled().host, call_.asker, [this](const Resolver::Answer& answer) {
        call_.run([&] { answer ? begin(&*answer) : fail_lookup(answer.error()); });
      });
}

void CurlTransfer::fail_lookup(Failure failure) {
  if (route_.proxy != nullptr && failure.kind == ErrorKind::dns) {
    failure = {ErrorKind::proxy, "the proxy cannot be reached: " + failure.message};
  }
  end(std::move(failure));
}

void CurlTransfer::begin(const std::vector<IpAddress>* addresses) {
  easy_ = stage_.take_handle();
  CURL* easy = easy_.get();
  set_request_options(easy, request_, route_.proxy, header_lines_);
  if (addresses != nullptr) address_lines_.add({address_entry(dialled(), *addresses)});
  curl_easy_setopt(easy, CURLOPT_RESOLVE, address_lines_.link());
  curl_easy_setopt(easy, CURLOPT_BUFFERSIZE,
                   static_cast<long>(stage_.is_crowded() ? kSmallReadSize : kLargeReadSize));
  set_callbacks();
  shard_ = stage_.add(easy);
  if (shard_ == nullptr) {
    end(Failure{ErrorKind::overloaded, "the server is out of file descriptors or memory"});
  }
}

template <auto method, typename Value, typename... Arguments>
Value CurlTransfer::call_back(void* self, Value if_thrown, const Arguments&... arguments) {
  auto& transfer = *static_cast<CurlTransfer*>(self);
  Value result = if_thrown;
  transfer.call_.run([&] { result = (transfer.*method)(arguments...); });
  return result;
}

void CurlTransfer::set_callbacks() {
  const curl_opensocket_callback on_open = [](void* self, curlsocktype, curl_sockaddr* address) {
    return call_back<&CurlTransfer::open_socket>(self, CURL_SOCKET_BAD, *address);
  };
  const curl_prereq_callback on_connected = [](void* self, char* peer, char*, int peer_port,
                                               int port) {
    const bool may_send = call_back<&CurlTransfer::may_send>(self, false, peer, peer_port, port);
    return may_send ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
  };
  const curl_write_callback on_line = [](char* line, std::size_t, std::size_t size, void* self) {
    return call_back<&CurlTransfer::take_header_line>(self, false, std::string_view(line, size))
               ? size
               : 0;
  };
  const curl_write_callback on_body = [](char* bytes, std::size_t, std::size_t size, void* self) {
    return call_back<&CurlTransfer::take_body>(self, std::size_t{0}, std::string_view(bytes, size));
  };
  CURL* easy = easy_.get();
  curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, on_open);
  curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_line);
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
  for (const CURLoption data :
       {CURLOPT_OPENSOCKETDATA, CURLOPT_PREREQDATA, CURLOPT_HEADERDATA, CURLOPT_WRITEDATA}) {
    curl_easy_setopt(easy, data, this);
  }
  curl_easy_setopt(easy, CURLOPT_PRIVATE, static_cast<Shard::Member*>(this));
  error_text_[0] = '\0';
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, error_text_.data());
}

std::optional<Failure> CurlTransfer::refuse(const IpAddress& address) {
  report_.address = address;
  if (route_.address_guard == nullptr || route_.proxy != nullptr) return std::nullopt;
  return route_.address_guard->refuse(address);
}

curl_socket_t CurlTransfer::open_socket(const curl_sockaddr& address) {
  const auto ip = IpAddress::from_sockaddr(address.addr);
  if (!ip || state_ == State::stopped) return CURL_SOCKET_BAD;
  if (auto refusal = refuse(*ip)) {
    dial_failure_ = std::move(refusal);
    return CURL_SOCKET_BAD;
  }
  const int fd = ::socket(address.family, address.socktype | SOCK_CLOEXEC, address.protocol);
  if (fd >= 0) {
    has_dialled_ = true;
    stage_.poller().on_opened(fd);
  } else if (errno == EMFILE || errno == ENFILE) {
    dial_failure_ = Failure{ErrorKind::overloaded, "the server is out of file descriptors"};
    stage_.close_idle_connections();
  }
  return fd;
}

bool CurlTransfer::may_send(const char* peer, int peer_port, int local_port) {
  if (state_ == State::stopped || head_.is_complete()) return false;
  was_resent_ = was_resent_ || has_sent_;
  // When a kept-alive connection dies unanswered, libcurl sends any request again (curl#18417).
  if (has_sent_ && !is_idempotent(request_.method)) {
    failure_ = Failure{ErrorKind::truncated,
                       fmt::format("{} closed the connection without an answer; the request may "
                                   "have taken effect, so it was not sent again",
                                   printable(request_.url.authority()))};
    return false;
  }
  // A pooled connection may have been opened for a client with other rights.
  const auto address = IpAddress::parse(peer);
  failure_ = address ? refuse(*address)
                     : Failure{ErrorKind::connect, "the connection's address is not known"};
  if (failure_) return false;
  // libcurl 8 takes a connection that it has just used without checking it. Once we have shut it,
  // nothing can leave, so libcurl's next attempt is really the first.
  if (!has_dialled_ && stage_.poller().shut_if_hung_up({*address, peer_port, local_port})) {
    was_resent_ = true;
    return true;
  }
  has_sent_ = report_.was_sent = true;
  report_.sent_bytes = request_.body.bytes().size();
  return true;
}

bool CurlTransfer::take_header_line(std::string_view line) {
  if (state_ == State::stopped) return false;
  const bool is_trailer = head_.is_complete();
  report_.last_heard = Clock::now();
  failure_ = head_.add_line(line);
  if (failure_) return false;
  if (is_trailer || !head_.is_complete()) return true;
  ResponseHead head = head_.take();
  ends_with_head_ = ends_with_head(request_, head.status);
  sink_.on_head(std::move(head));
  return !ends_with_head_ && state_ != State::stopped;
}

std::size_t CurlTransfer::take_body(std::string_view bytes) {
  if (state_ == State::stopped || !head_.is_complete()) return 0;
  // We prefer to pause between reads: libcurl drops what it holds for us if the transfer fails.
  if (wants_pause_ && bytes_since_pause_ > kLargeReadSize) {
    is_paused_ = true;
    return CURL_WRITEFUNC_PAUSE;
  }
  if (wants_pause_ && !is_paused_) step_.schedule();
  bytes_since_pause_ += bytes.size();
  report_.last_heard = Clock::now();
  if (!bytes.empty()) sink_.on_data(bytes);
  return bytes.size();
}

void CurlTransfer::conclude(CURLcode result) {
  if (state_ == State::stopped) return release_handle();
  if (failure_) return end(std::move(failure_));
  if (ends_with_head_ || (result == CURLE_OK && head_.is_complete())) return end(std::nullopt);
  if (dial_failure_ && !has_dialled_) return end(std::move(dial_failure_));

  Symptoms symptoms{.code = result,
                    .detail = error_text_.data(),
                    .was_sent = has_sent_,
                    .has_head = head_.is_complete()};
  long os_error = 0;
  curl_easy_getinfo(easy_.get(), CURLINFO_OS_ERRNO, &os_error);
  symptoms.os_error = static_cast<int>(os_error);
  curl_easy_getinfo(easy_.get(), CURLINFO_HTTP_CONNECTCODE, &symptoms.proxy_status);
  end(diagnose(symptoms, request_.url, route_.proxy));
}

void CurlTransfer::end(std::optional<Failure> failure) {
  has_succeeded_ = !failure;
  state_ = State::stopped;
  release_handle();
  sink_.on_end(std::move(failure));
}

void CurlTransfer::release_handle() {
  if (!easy_) return;
  if (shard_ != nullptr) std::exchange(shard_, nullptr)->remove(easy_.get());
  curl_easy_setopt(easy_.get(), CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));
  // A handle keeps its errno and its count of retries, which would mislead the next user.
  if (!has_succeeded_ || was_resent_ || is_paused_) easy_.reset();
  stage_.return_handle(std::move(easy_));
}

}  // namespace exec_server
