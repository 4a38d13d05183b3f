#pragma once

#include "door/door_route.h"

namespace exec_server::client {

// For tools that know of a proxy: requests in absolute form, and CONNECT.
class ProxyRoute final : public DoorRoute {
 public:
  // `credentials` is NAME:PASSWORD, or empty to admit everyone.
  explicit ProxyRoute(CertificateAuthority& authority, std::string credentials = "")
      : authority_(authority), credentials_(std::move(credentials)) {}

  Result<Url, Error> locate(IncomingRequest& request) const override;
  CertificateAuthority* certificate_authority() const override { return &authority_; }

 private:
  bool admits(const Headers& headers) const;

  CertificateAuthority& authority_;
  std::string credentials_;
};

// For a tool that takes the door for the origin: inside a CONNECT, or on a caught connection.
class OriginRoute final : public DoorRoute {
 public:
  // A CONNECT fixes the host. A caught connection's is a guess, which each Host header replaces.
  // With an `authority`, the tool may also take the door for a proxy that it has been told of.
  OriginRoute(Url origin, bool is_host_fixed, CertificateAuthority* authority = nullptr)
      : origin_(std::move(origin)), is_host_fixed_(is_host_fixed), authority_(authority) {}

  Result<Url, Error> locate(IncomingRequest& request) const override;
  CertificateAuthority* certificate_authority() const override { return authority_; }

 private:
  Url origin_;
  bool is_host_fixed_;
  CertificateAuthority* authority_;
};

// The https URL for "HOST" or "HOST:PORT", with nothing before or after.
std::optional<Url> parse_authority(std::string_view text);

}  // namespace exec_server::client
