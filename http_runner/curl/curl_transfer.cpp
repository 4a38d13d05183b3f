#include "http_runner/curl/curl_transfer.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include "http_runner/curl/tls_sessions.h"
#include "http_runner/proxy_settings.h"
#include "protocol/url_host.h"
#include "support/text.h"

namespace exec_server {
namespace {

// libcurl answers these itself, with no lookup.
bool needs_lookup(const Url& url) {
  return url.host_kind == HostKind::domain && !is_localhost(url.host);
}

std::string list_addresses(const std::vector<IpAddress>& addresses) {
  std::string list;
  for (const IpAddress& address : addresses) {
    list += address.is_v6 ? "[" + address.to_string() + "]," : address.to_string() + ",";
  }
  list.pop_back();
  return list;
}

// These log a connection in, not a request.
bool authenticates_connection(const Header& header) {
  if (!header.name.ends_with("authorization")) return false;
  const std::string_view value = trim(header.value);
  const std::string_view scheme = value.substr(0, value.find_first_of(" \t"));
  return equals_ignoring_case(scheme, "NTLM") || equals_ignoring_case(scheme, "Negotiate");
}

}  // namespace

CurlTransfer::CurlTransfer(CurlStage& stage, const StageInput& input, Sink& sink)
    : Waiter(std::hash<std::string_view>()(input.call.asker)),
      stage_(stage),
      request_(input.request),
      call_(input.call),
      route_(input.route),
      report_(input.report),
      sink_(sink),
      source_(request_.body.source()),
      step_(stage.loop(), call_.guarded([this] { step(); })) {
  if (source_ != nullptr) source_->set_reader(this);
  if (is_ready_to_start()) wait_for_turn();
}

CurlTransfer::~CurlTransfer() {
  if (source_ != nullptr) source_->set_reader(nullptr);
}

// A body that is said to be empty is whole as soon as the head has left.
bool CurlTransfer::is_ready_to_start() const {
  return source_ == nullptr || !request_.body.is_empty() || source_->has_ended();
}

bool CurlTransfer::logs_connection_in() const {
  return std::any_of(request_.headers.begin(), request_.headers.end(), authenticates_connection);
}

const Url& CurlTransfer::dialled() const {
  return route_.proxy != nullptr ? route_.proxy->endpoint : request_.url;
}

void CurlTransfer::pause() {
  if (!std::exchange(wants_pause_, true)) step_.schedule();
}

void CurlTransfer::resume() {
  if (std::exchange(wants_pause_, false)) step_.schedule();
}

void CurlTransfer::cancel(const Failure& /*reason*/) {
  stop();
  step_.schedule();
}

void CurlTransfer::stop() {
  is_stopped_ = true;
  lookup_.reset();
  leave_queue();
}

void CurlTransfer::step() {
  if (is_stopped_) return release_handle();
  if (shard_ != nullptr) return proceed();
  if (!has_queued_ && is_ready_to_start()) wait_for_turn();
}

void CurlTransfer::wait_for_turn() {
  if (!std::exchange(has_queued_, true)) report_.connecting_since = Clock::now();
  stage_.start_queue().add(*this);
}

void CurlTransfer::find_addresses() {
  if (!needs_lookup(dialled())) return begin(nullptr);
  if (!found_addresses_.empty()) return begin(&found_addresses_);
  if (const auto* addresses = stage_.resolver().recall(dialled().host)) return begin(addresses);
  lookup_ = std::make_unique<Resolver::Lookup>(
      stage_.resolver(), dialled().host, call_.asker,
      [this](const Resolver::Answer& answer) { call_.run([&] { take_answer(answer); }); });
}

void CurlTransfer::take_answer(const Resolver::Answer& answer) {
  if (answer) {
    found_addresses_ = *answer;
    return wait_for_turn();
  }
  Failure failure = answer.error();
  if (route_.proxy != nullptr && failure.kind == ErrorKind::dns) {
    failure = {ErrorKind::proxy, "the proxy cannot be reached: " + failure.message};
  }
  end(std::move(failure));
}

void CurlTransfer::begin(const std::vector<IpAddress>* addresses) {
  if (!find_place()) return;
  easy_ = stage_.take_handle();
  CURL* easy = easy_.get();
  configure(easy);
  curl_easy_setopt(easy, CURLOPT_PROXY, route_.proxy != nullptr ? route_.proxy->url.c_str() : "");
  const curl_opensocket_callback on_open = [](void* self, curlsocktype, curl_sockaddr* address) {
    return call_back<&CurlTransfer::open_socket, CurlTransfer>(self, CURL_SOCKET_BAD, *address);
  };
  curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, on_open);
  curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, this);
  const curl_ssl_ctx_callback on_tls = [](CURL* handle, void* context, void*) {
    auto* self = static_cast<CurlTransfer*>(&Shard::Member::of(handle));
    return call_back<&CurlTransfer::prepare_tls, CurlTransfer>(self, CURLE_OUT_OF_MEMORY, context);
  };
  curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_tls);
  curl_easy_setopt(easy, CURLOPT_PRIVATE, static_cast<Shard::Member*>(this));
  error_text_[0] = '\0';
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, error_text_.data());

  if (DialWatch::is_needed()) watch_dialling(addresses);

  shard_ = add_to_shard(easy);
  if (shard_ == nullptr)
    return end(Failure{ErrorKind::overloaded, "the server is out of file descriptors or memory"});
  address_lines_ = {};
  if (addresses != nullptr) {
    const std::string name = fmt::format("{}:{}", dialled().host, dialled().port);
    if (const auto old = shard_->remember_name(name)) address_lines_.add({"-", *old});
    address_lines_.add({name, ":", list_addresses(*addresses)});
  }
  curl_easy_setopt(easy, CURLOPT_RESOLVE, address_lines_.link());
}

void CurlTransfer::watch_dialling(const std::vector<IpAddress>* addresses) {
  curl_easy_setopt(easy_.get(), CURLOPT_HAPPY_EYEBALLS_TIMEOUT_MS,
                   dials_both_families_ ? 0L : long{INT32_MAX});
  if (addresses == nullptr || addresses->size() == 1) return;
  std::function<void()> start_again;
  if (!dials_both_families_ && has_both_families(*addresses)) {
    start_again = call_.guarded([this] {
      dials_both_families_ = true;
      release_handle();
      if (!is_stopped_) wait_for_turn();
    });
  }
  dial_watch_ = std::make_unique<DialWatch>(stage_.loop(), stage_.poller(), easy_.get(),
                                            std::move(start_again));
}

Shard* CurlTransfer::add_to_shard(CURL* easy) {
  return stage_.add(easy, logs_connection_in() ? call_.asker : "");
}

std::optional<Failure> CurlTransfer::refuse(const IpAddress& address, AddressUse use) {
  if (dial_watch_ && use == AddressUse::send) dial_watch_->on_connected();
  report_.address = address;
  if (route_.judge == nullptr || route_.proxy != nullptr) return std::nullopt;
  return route_.judge->judge_address(address, use).denial();
}

curl_socket_t CurlTransfer::open_socket(const curl_sockaddr& address) {
  const auto ip = IpAddress::from_sockaddr(address.addr);
  if (!ip || is_stopped_ || !may_dial()) return CURL_SOCKET_BAD;
  if (dial_watch_) dial_watch_->on_dial(-1);
  if (auto refusal = refuse(*ip, AddressUse::dial)) {
    dial_failure_ = std::move(refusal);
    return CURL_SOCKET_BAD;
  }
  const int fd = ::socket(address.family, address.socktype | SOCK_CLOEXEC, address.protocol);
  if (fd >= 0) {
    opened_sockets_.push_back(fd);
    tls_peer_ = nullptr;
    stage_.poller().on_opened(fd, asker());
    if (request_.url.is_https) stage_.start_queue().on_tls_dial();
    if (dial_watch_) dial_watch_->on_dial(fd);
  } else if (errno == EMFILE || errno == ENFILE) {
    dial_failure_ = Failure{ErrorKind::overloaded, "the server is out of file descriptors"};
    stage_.close_idle_connections();
  }
  return fd;
}

CURLcode CurlTransfer::prepare_tls(void* context) {
  if (dial_watch_) dial_watch_->on_connected();
  auto* tls = static_cast<SSL_CTX*>(context);
  // A blocked write is tried again with the same bytes, which may have moved meanwhile.
  SSL_CTX_set_mode(tls, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set1_cert_store(tls, stage_.trust().store.get());
  // The handshake with an HTTPS proxy comes before the one through it.
  tls_peer_ = tls_peer_ == nullptr && dialled().is_https ? &dialled() : &request_.url;
  stage_.trust().sessions->serve(tls, tls_peer_->authority());
  return CURLE_OK;
}

void CurlTransfer::on_done(CURLcode result) {
  call_.run([&] {
    // libcurl checks a certificate after its session was kept, and resuming would never show a
    // better one.
    if (result == CURLE_PEER_FAILED_VERIFICATION && tls_peer_ != nullptr)
      stage_.trust().sessions->forget(tls_peer_->authority());
    is_stopped_ ? release_handle() : conclude(result);
  });
}

Failure CurlTransfer::explain(CURLcode result, bool has_head) {
  if (dial_failure_ && opened_sockets_.empty()) return *dial_failure_;
  Symptoms symptoms{
      .code = result, .detail = error_text_.data(), .was_sent = was_sent_, .has_head = has_head};
  long os_error = 0;
  curl_easy_getinfo(easy_.get(), CURLINFO_OS_ERRNO, &os_error);
  symptoms.os_error = static_cast<int>(os_error);
  curl_easy_getinfo(easy_.get(), CURLINFO_HTTP_CONNECTCODE, &symptoms.proxy_status);
  return diagnose(symptoms, request_.url, route_.proxy);
}

void CurlTransfer::end(std::optional<Failure> failure) {
  stop();
  release_handle();
  sink_.on_end(std::move(failure));
}

void CurlTransfer::release_handle() {
  if (!easy_) return leave_place();
  dial_watch_.reset();
  const bool is_reusable = prepare_release();
  if (shard_ != nullptr) std::exchange(shard_, nullptr)->remove(easy_.get());
  leave_place();
  curl_easy_setopt(easy_.get(), CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));
  if (!is_reusable) easy_.reset();
  stage_.return_handle(std::move(easy_));
}

}  // namespace exec_server
