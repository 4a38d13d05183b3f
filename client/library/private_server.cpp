#include "client/session/server_process.h"

namespace exec_server::client {

class PrivateServer::Impl : public ServerProcess {};

PrivateServer::PrivateServer(const PrivateServerOptions& options)
    : impl_(std::make_unique<Impl>()) {
  impl_->start(options, false);
}

PrivateServer::PrivateServer(PrivateServer&&) noexcept = default;
PrivateServer& PrivateServer::operator=(PrivateServer&&) noexcept = default;
PrivateServer::~PrivateServer() = default;

const std::string& PrivateServer::url() const { return impl_->url(); }
int PrivateServer::stop() { return impl_->stop(); }

}  // namespace exec_server::client
