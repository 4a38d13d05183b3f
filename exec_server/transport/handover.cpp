#include "exec_server/transport/handover.h"

namespace exec_server {

Handover::Handover(Services& services, Connections& connections, std::unique_ptr<Wire> client,
                   const IncomingRequest& head, UniqueFd server)
    : connections_(connections),
      descriptors_(services.accounts.whole().descriptors, 2),
      client_(*this, std::move(client), server_),
      server_(*this, std::make_unique<Wire>(services.loop, std::move(server)), client_) {
  std::string text = fmt::format("{} {}{} HTTP/1.{}\r\n", head.method, head.origin, head.target,
                                 head.is_http_1_0 ? 0 : 1);
  for (const Header& header : head.headers) {
    text += fmt::format("{}:{}\r\n", header.name, header.value);
  }
  server_.wire->write(text + "\r\n");
  for (End* end : {&client_, &server_}) {
    end->wire->set_observer(*end);
    end->pass_on();
  }
}

void Handover::End::pass_on() {
  const std::string_view bytes = wire->input();
  other.wire->write(bytes);
  wire->consume(bytes.size());
  if (other.wire->unsent() < 32 * kKiB) wire->read();
}

void Handover::End::on_sent() {
  other.pass_on();
  owner.connections_.notice_progress();
}

void Handover::End::on_closed(const std::string& /*reason*/) {
  is_closed = true;
  if (other.is_closed) return owner.connections_.remove(owner);
  other.wire->finish();
  owner.connections_.notice_progress();
}

}  // namespace exec_server
