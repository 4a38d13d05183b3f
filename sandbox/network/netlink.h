#pragma once

#include <linux/rtnetlink.h>

#include <cstdint>
#include <string>

// The parts of a netlink message, as bytes.
namespace exec_server::client {

template <typename Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string netlink_attribute(std::uint16_t type, const std::string& payload) {
  std::string bytes =
      bytes_of(rtattr{static_cast<std::uint16_t>(RTA_LENGTH(payload.size())), type}) + payload;
  bytes.resize(RTA_ALIGN(bytes.size()));
  return bytes;
}

inline std::string netlink_request(int type, int flags, const std::string& body) {
  return bytes_of(nlmsghdr{.nlmsg_len = static_cast<std::uint32_t>(sizeof(nlmsghdr) + body.size()),
                           .nlmsg_type = static_cast<std::uint16_t>(type),
                           .nlmsg_flags = static_cast<std::uint16_t>(NLM_F_REQUEST | flags)}) +
         body;
}

// Sends the requests, and returns the errno of the first answer.
int ask_kernel(int socket, const std::string& requests);

}  // namespace exec_server::client
