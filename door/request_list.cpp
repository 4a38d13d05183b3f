#include "door/request_list.h"

#include "protocol/base64.h"
#include "support/json/writer.h"
#include "support/units.h"

namespace exec_server::client {
namespace {

constexpr std::size_t kMostListedBytes = 64 * kMiB;  // of the heads, and again of the bodies

}  // namespace

std::weak_ptr<RequestList::Item> RequestList::add(const Url& url, const IncomingRequest& request) {
  head_bytes_ += sizeof(Item) + request.target.size() + memory_size(request.headers);
  if (head_bytes_ > kMostListedBytes) {
    ++left_out_;
    return {};
  }
  return items_.emplace_back(
      std::make_shared<Item>(Item{request.method, url.to_string(), request.headers}));
}

void RequestList::add_body(const std::weak_ptr<Item>& item, std::string_view bytes) {
  const std::shared_ptr<Item> listed = item.lock();
  if (!listed) return;
  const std::string_view kept = bytes.substr(0, kMostListedBytes - body_bytes_);
  listed->body.append(kept);
  listed->is_cut = listed->is_cut || kept.size() < bytes.size();
  body_bytes_ += kept.size();
}

Buffer RequestList::to_json() const {
  Buffer out;
  JsonWriter json(out);
  json.object().key("requests").array();
  for (const std::shared_ptr<Item>& item : items_) {
    json.object().key("method").text(item->method).key("url").text(item->url);
    json.key("headers").array();
    for (const auto& header : item->headers) {
      json.object().key("name").text(header.name).key("value").text(header.value).end();
    }
    json.end().key("bodyBase64").text(to_base64(item->body.view()));
    json.key("truncated").boolean(item->is_cut).end();
  }
  json.end().key("leftOut").number(left_out_).end();
  return out;
}

}  // namespace exec_server::client
