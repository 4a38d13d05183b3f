#include "sandbox/network/links.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <linux/veth.h>
#include <net/if.h>
#include <sched.h>

#include "sandbox/network/catch_all.h"
#include "sandbox/network/netlink.h"
#include "sandbox/system_call.h"

namespace exec_server::client {
namespace {

constexpr int kLoopbackIndex = 1;
// If the ends of the pair had the same index, the kernel would take a second to call them up.
constexpr int kInsideIndex = 2;
constexpr int kGatewayIndex = 3;
constexpr std::uint32_t kVethMtu = 65535;

std::string address_attribute(std::uint16_t type, const char* address) {
  return netlink_attribute(type, bytes_of(::inet_addr(address)));
}

// Configures the network namespace that it was made in.
class RouteSocket {
 public:
  RouteSocket()
      : socket_(must_be_permitted(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE),
                                  kStep)) {}

  void add_veth(int peer_namespace) const {
    const auto end = [](int index) {
      return bytes_of(ifinfomsg{.ifi_index = index}) + netlink_attribute(IFLA_IFNAME, "eth0") +
             netlink_attribute(IFLA_MTU, bytes_of(kVethMtu));
    };
    const std::string peer =
        end(kGatewayIndex) + netlink_attribute(IFLA_NET_NS_FD, bytes_of(peer_namespace));
    const std::string kind =
        netlink_attribute(IFLA_INFO_KIND, "veth") +
        netlink_attribute(IFLA_INFO_DATA, netlink_attribute(VETH_INFO_PEER, peer));
    ask(RTM_NEWLINK, NLM_F_CREATE, end(kInsideIndex) + netlink_attribute(IFLA_LINKINFO, kind));
  }

  void bring_up(int veth, const char* address) const {
    for (const int index : {kLoopbackIndex, veth}) {
      ask(RTM_NEWLINK, 0,
          bytes_of(ifinfomsg{.ifi_index = index, .ifi_flags = IFF_UP, .ifi_change = IFF_UP}));
    }
    const ifaddrmsg head{
        .ifa_family = AF_INET, .ifa_prefixlen = 30, .ifa_index = static_cast<unsigned>(veth)};
    ask(RTM_NEWADDR, NLM_F_CREATE, bytes_of(head) + address_attribute(IFA_LOCAL, address));
  }

  void add_route(rtmsg route, int link, const std::string& attributes = "") const {
    route.rtm_family = AF_INET;
    route.rtm_protocol = RTPROT_STATIC;
    ask(RTM_NEWROUTE, NLM_F_CREATE,
        bytes_of(route) + netlink_attribute(RTA_OIF, bytes_of(link)) + attributes);
  }

 private:
  static constexpr const char* kStep = "set up the sandbox's network";

  void ask(std::uint16_t type, int flags, const std::string& body) const {
    errno = ask_kernel(socket_.get(), netlink_request(type, NLM_F_ACK | flags, body));
    must_be_permitted(-errno, kStep);
  }

  UniqueFd socket_;
};

UniqueFd open_own_network() {
  return UniqueFd(must_be_permitted(::open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC),
                                    "open the sandbox's network"));
}

}  // namespace

SandboxLinks::SandboxLinks() : gateway_(open_own_network()) {
  const RouteSocket gateway;
  catcher_ = catch_all_ports();
  must_be_permitted(::unshare(CLONE_NEWNET), "make the sandbox's network");
  inside_ = open_own_network();
  const RouteSocket inside;
  inside.add_veth(gateway_.get());

  gateway.bring_up(kGatewayIndex, kGatewayAddress);
  gateway.add_route(
      {.rtm_table = RT_TABLE_LOCAL, .rtm_scope = RT_SCOPE_HOST, .rtm_type = RTN_LOCAL},
      kLoopbackIndex);
  gateway.add_route({.rtm_dst_len = 32,
                     .rtm_table = RT_TABLE_LOCAL,
                     .rtm_scope = RT_SCOPE_LINK,
                     .rtm_type = RTN_UNICAST},
                    kGatewayIndex, address_attribute(RTA_DST, kInsideAddress));
  inside.bring_up(kInsideIndex, kInsideAddress);
  inside.add_route({.rtm_table = RT_TABLE_MAIN, .rtm_type = RTN_UNICAST}, kInsideIndex,
                   address_attribute(RTA_GATEWAY, kGatewayAddress));

  // The command has no rights over this network, yet root expects to listen on port 80. Where
  // /proc/sys is read-only, it does without.
  const UniqueFd setting(
      ::open("/proc/sys/net/ipv4/ip_unprivileged_port_start", O_WRONLY | O_CLOEXEC));
  write_all(setting.get(), "0");
}

Result<UniqueFd, int> SandboxLinks::make_socket(NetworkSide side, int domain, int type) const {
  const bool is_away = side == NetworkSide::gateway;
  if (is_away) must(::setns(gateway_.get(), CLONE_NEWNET), "enter the sandbox's gateway");
  UniqueFd socket(
      ::socket(domain, type | SOCK_NONBLOCK | SOCK_CLOEXEC, type == SOCK_RAW ? IPPROTO_TCP : 0));
  const int error = errno;
  if (is_away) must(::setns(inside_.get(), CLONE_NEWNET), "leave the sandbox's gateway");
  if (!socket) return error;
  return socket;
}

}  // namespace exec_server::client
