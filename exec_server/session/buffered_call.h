#pragma once

#include "exec_server/session/rpc_call.h"
#include "protocol/http_messages.h"

namespace exec_server {

// A call that is answered with the whole body.
class BufferedCall final : public RpcCall {
 public:
  // The calls of a batch add their bodies up in `batch_total`, which is null for others.
  BufferedCall(Order&& order, Request&& request, const CallContext& context,
               std::size_t* batch_total)
      : RpcCall(std::move(order), std::move(request), context), batch_total_(batch_total) {}

 private:
  void take_head(const ResponseHead& head) override;
  void take_data(std::string_view bytes) override;
  void take_end() override;
  void take_turn() override;
  void send_last(bool salvage) override;

  void refuse_size();

  std::optional<ReplyWriter> reply_;
  std::size_t reserved_ = 0;
  std::size_t body_size_ = 0;
  std::size_t* batch_total_;
};

}  // namespace exec_server
