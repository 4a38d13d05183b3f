#include "http_runner/inspect/mcp/list_filter.h"

#include "http_runner/inspect/mcp/request_reader.h"
#include "http_runner/inspect/mcp/tool_list.h"
#include "http_runner/relay.h"
#include "http_runner/secrets/codings.h"
#include "http_runner/shortage.h"
#include "protocol/event_stream.h"

namespace exec_server::mcp {
namespace {

class ListFilter final : public Relay {
 public:
  ListFilter(EventLoop& loop, Stage& next, const StageInput& input, Sink& sink, ListSource source)
      : Relay(sink),
        loop_(loop),
        request_(input.request),
        call_(input.call),
        source_(source),
        may_call_(
            [judge = input.route.judge](std::string_view tool) { return judge->lists_tool(tool); }),
        memory_(input.call.memory) {
    // Any other GET is most likely a download, which should stay as it is.
    if (source == ListSource::answer ||
        offers_item(request_.headers, "accept", "text/event-stream")) {
      ask_for_plain_bytes(request_);
    }
    inner_ = next.start(input.with(request_), *this);
  }
  ~ListFilter() override { inner_.reset(); }

  void on_head(ResponseHead head) override {
    has_events_ = is_event_stream(head.headers);
    is_filtering_ = head.status / 100 == 2 && (has_events_ || source_ == ListSource::answer);
    if (is_filtering_ && is_still_encoded(head.headers)) {
      return fail(loop_, call_,
                  {ErrorKind::decode, "the response may list MCP tools, but cannot be decoded"});
    }
    if (is_filtering_) {
      remove_length_and_digests(head.headers);
      remove_header(head.headers, "etag");
    }
    sink_.on_head(std::move(head));
  }

  void on_data(std::string_view bytes) override {
    if (!is_filtering_) return sink_.on_data(bytes);
    if (has_events_) pass_whole_events(bytes);
    if (has_failed() || is_cancelled_) return;
    held_.append(bytes);
    if (held_.size() > kMaxMessageSize) {
      return fail(loop_, call_,
                  {ErrorKind::too_large, "a message that may list MCP tools passes the limit of " +
                                             format_size(kMaxMessageSize)});
    }
    if (!memory_.try_resize(held_.size())) fail(loop_, call_, out_of_memory(call_.memory));
  }

  void on_end(std::optional<Failure> failure) override {
    if (!failure && !held_.empty()) {
      std::string output;
      filter(held_, output);
      if (has_failed()) return;
      sink_.on_data(output);
    }
    if (!is_cancelled_) sink_.on_end(std::move(failure));
  }

 private:
  // Takes from `bytes` all but the start of an event that has not ended.
  void pass_whole_events(std::string_view& bytes) {
    std::string output;
    while (!has_failed()) {
      const std::string_view end = bytes.substr(0, cutter_.read_to_end_of_part(bytes));
      if (end.empty()) break;
      bytes.remove_prefix(end.size());
      if (held_.empty()) {
        filter(end, output);
      } else {
        filter(std::exchange(held_, {}).append(end), output);
      }
    }
    if (!output.empty()) sink_.on_data(output);
  }

  void filter(std::string_view text, std::string& output) {
    const auto filtered =
        has_events_ ? filter_event(text, may_call_) : filter_json_body(text, may_call_);
    // The stream of a GET need not be MCP's, and no client finds a list in plain words.
    if (filtered || (source_ == ListSource::stream && !has_json_data(text))) {
      output.append(filtered ? *filtered : text);
    } else {
      fail(loop_, call_,
           {ErrorKind::protocol,
            "the list of MCP tools cannot be read: " + filtered.error().message});
    }
  }

  EventLoop& loop_;
  Request request_;
  const CallContext& call_;
  ListSource source_;
  ToolTest may_call_;
  bool is_filtering_ = false;
  bool has_events_ = false;
  EventCutter cutter_;
  std::string held_;  // a JSON body, or an event that has not ended
  Lease memory_;
};

}  // namespace

std::unique_ptr<Transfer> start_filtered(EventLoop& loop, Stage& next, const StageInput& input,
                                         Sink& sink, ListSource source) {
  return std::make_unique<ListFilter>(loop, next, input, sink, source);
}

}  // namespace exec_server::mcp
