#include "http_runner/curl/curl_stage.h"

#include <fmt/core.h>

#include <algorithm>

#include "http_runner/curl/http_transfer.h"
#include "http_runner/curl/raw_transfer.h"

namespace exec_server {
namespace {

constexpr std::size_t kMaxSpareHandles = 128;
constexpr unsigned kFirstSafeHttp2Version = 0x080e00;
// The first shard serves all ordinary load. The others are what a burst left behind.
constexpr auto kFirstShardIdleTime = std::chrono::seconds(118);  // libcurl's limit for a connection
constexpr auto kOtherShardIdleTime = std::chrono::seconds(2);

}  // namespace

CurlStage::Library::Library() {
  if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) throw ConfigError("libcurl did not start");
}

CurlStage::CurlStage(EventLoop& loop, TrustStore trust, const CurlOptions& options)
    : loop_(loop),
      trust_(std::move(trust)),
      options_(options),
      resolver_(loop, options.max_lookups),
      poller_(loop),
      links_(*this, options.max_sockets),
      start_queue_(loop,
                   [this] {
                     for (const auto& shard : shards_) {
                       shard->act_if_due();
                     }
                     links_.act_if_due();
                   }),
      close_idle_(loop, [this] {
        std::erase_if(shards_, [](const auto& shard) { return shard->size() == 0; });
        links_.close_unused();
      }) {
  const curl_version_info_data& library = *curl_version_info(CURLVERSION_NOW);
  if (library.ssl_version == nullptr ||
      !std::string_view(library.ssl_version).starts_with("OpenSSL")) {
    throw ConfigError("libcurl must be built with OpenSSL");
  }
  if (options.offers_http2 && (library.version_num < kFirstSafeHttp2Version ||
                               (library.features & CURL_VERSION_HTTP2) == 0)) {
    throw ConfigError(fmt::format(
        "--http2 needs libcurl 8.14 or later with HTTP/2, and this is {}: older versions can "
        "stall a paused stream or report a cut one as whole",
        library.version));
  }
}

std::unique_ptr<Transfer> CurlStage::start(const StageInput& input, Sink& sink) {
  if (input.request.kind == RequestKind::ordinary)
    return std::make_unique<HttpTransfer>(*this, input, sink);
  return std::make_unique<RawTransfer>(*this, input, sink);
}

void CurlStage::set_trust(TrustStore trust) {
  if (trust.fingerprint == trust_.fingerprint) return;
  trust_ = std::move(trust);

  for (const auto& shard : shards_) {
    shard->retire();
  }
  links_.retire_all();
}

EasyHandle CurlStage::take_handle() {
  ++handles_in_use_;
  if (spare_handles_.empty()) return make_handle();
  EasyHandle handle = std::move(spare_handles_.back());
  spare_handles_.pop_back();
  return handle;
}

EasyHandle CurlStage::make_handle() {
  EasyHandle handle(curl_easy_init());
  if (!handle) throw std::bad_alloc();
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(handle.get(), option, value);
  };
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_PROTOCOLS_STR, "http,https");

  set(CURLOPT_HTTP_CONTENT_DECODING, 0L);
  set(CURLOPT_HTTP_TRANSFER_DECODING, 0L);
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(CURLOPT_NOPROXY, "");  // we have chosen the proxy; ignore the environment
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_DNS_CACHE_TIMEOUT, -1L);  // see Shard::remember_name()

  set(CURLOPT_QUICK_EXIT, 1L);  // should libcurl ever look a name up itself, do not wait for it
  set(CURLOPT_CLOSESOCKETFUNCTION, on_close_socket);
  set(CURLOPT_CLOSESOCKETDATA, this);
  set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  for (const CURLoption roots :
       {CURLOPT_CAINFO, CURLOPT_CAPATH, CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAPATH}) {
    set(roots, static_cast<const char*>(nullptr));
  }
  set(CURLOPT_CA_CACHE_TIMEOUT, 0L);     // libcurl 7.88 would keep our first store for a day
  set(CURLOPT_SSL_SESSIONID_CACHE, 0L);  // see TlsSessions
  return handle;
}

void CurlStage::return_handle(EasyHandle handle) {
  --handles_in_use_;
  if (handle && spare_handles_.size() < kMaxSpareHandles)
    spare_handles_.push_back(std::move(handle));
}

// Parsing a URL and printing it again is a fifth of libcurl's work for a small request.
UrlHandle CurlStage::set_origin(CURL* easy, const std::string& origin) {
  if (origin != last_origin_) {
    UrlHandle parsed(curl_url(), curl_url_cleanup);
    if (curl_url_set(parsed.get(), CURLUPART_URL, origin.c_str(), 0) != CURLUE_OK) parsed.reset();
    last_origin_ = origin;
    parsed_origin_ = std::move(parsed);
  }
  curl_easy_setopt(easy, CURLOPT_URL, origin.c_str());
  curl_easy_setopt(easy, CURLOPT_CURLU, parsed_origin_.get());
  return parsed_origin_;
}

Shard* CurlStage::add(CURL* easy, std::string_view owner) {
  const bool is_tight = (shards_.size() + 1) * Shard::kCapacity > options_.max_sockets;
  for (const auto& shard : shards_) {
    if (shard->has_room_for(owner) && shard->add(easy, is_tight)) return shard.get();
  }
  const bool is_first =
      owner.empty() && std::all_of(shards_.begin(), shards_.end(), [](const auto& shard) {
        return shard->is_retired() || shard->is_private();
      });
  const Duration idle_time = is_first ? kFirstShardIdleTime : kOtherShardIdleTime;
  shards_.push_back(std::make_unique<Shard>(loop_, poller_, owner, idle_time, [this](Shard& idle) {
    std::erase_if(shards_, [&idle](const auto& shard) { return shard.get() == &idle; });
  }));
  if (shards_.back()->add(easy, is_tight)) return shards_.back().get();
  shards_.pop_back();
  return nullptr;
}

int CurlStage::on_close_socket(void* self, curl_socket_t fd) {
  static_cast<CurlStage*>(self)->poller_.on_closing(fd);
  return ::close(fd);
}

}  // namespace exec_server
