#include "sandbox/network/catch_all.h"

#include <arpa/inet.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "sandbox/network/netlink.h"

namespace exec_server::client {
namespace {

std::string nft_number(std::uint16_t type, std::uint32_t value) {
  return netlink_attribute(type, bytes_of(htonl(value)));
}

std::string nft_nested(int type, const std::string& attributes) {
  return netlink_attribute(static_cast<std::uint16_t>(type | NLA_F_NESTED), attributes);
}

std::string nft_name(std::uint16_t type, const std::string& name = "gateway") {
  return netlink_attribute(type, name + '\0');
}

std::string nft_value(int type, const std::string& bytes) {
  return nft_nested(type, netlink_attribute(NFTA_DATA_VALUE, bytes));
}

std::string nft_step(const char* name, const std::string& attributes) {
  return nft_nested(NFTA_LIST_ELEM,
                    nft_name(NFTA_EXPR_NAME, name) + nft_nested(NFTA_EXPR_DATA, attributes));
}

std::string nft_compare(nft_cmp_ops how, const std::string& bytes) {
  return nft_step("cmp", nft_number(NFTA_CMP_SREG, NFT_REG_1) + nft_number(NFTA_CMP_OP, how) +
                             nft_value(NFTA_CMP_DATA, bytes));
}

std::string nft_add(nf_tables_msg_types what, const std::string& attributes, int flags = 0) {
  return netlink_request(NFNL_SUBSYS_NFTABLES << 8 | what, NLM_F_CREATE | flags,
                         bytes_of(nfgenmsg{.nfgen_family = NFPROTO_IPV4}) + attributes);
}

// tcp dport != 53 tproxy to :1
std::string catching_steps() {
  return nft_step("meta", nft_number(NFTA_META_KEY, NFT_META_L4PROTO) +
                              nft_number(NFTA_META_DREG, NFT_REG_1)) +
         nft_compare(NFT_CMP_EQ, std::string(1, IPPROTO_TCP)) +
         nft_step("payload", nft_number(NFTA_PAYLOAD_DREG, NFT_REG_1) +
                                 nft_number(NFTA_PAYLOAD_BASE, NFT_PAYLOAD_TRANSPORT_HEADER) +
                                 nft_number(NFTA_PAYLOAD_OFFSET, 2) +
                                 nft_number(NFTA_PAYLOAD_LEN, 2)) +
         nft_compare(NFT_CMP_NEQ, bytes_of(htons(53))) +
         nft_step("immediate", nft_number(NFTA_IMMEDIATE_DREG, NFT_REG_1) +
                                   nft_value(NFTA_IMMEDIATE_DATA, bytes_of(htons(kCatchAllPort)))) +
         nft_step("tproxy", nft_number(NFTA_TPROXY_FAMILY, NFPROTO_IPV4) +
                                nft_number(NFTA_TPROXY_REG_PORT, NFT_REG_1));
}

}  // namespace

UniqueFd catch_all_ports() {
  const std::string batch = bytes_of(nfgenmsg{.res_id = htons(NFNL_SUBSYS_NFTABLES)});
  const std::string hook =
      nft_number(NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING) + nft_number(NFTA_HOOK_PRIORITY, 0);
  const std::string requests =
      netlink_request(NFNL_MSG_BATCH_BEGIN, 0, batch) +
      nft_add(NFT_MSG_NEWTABLE, nft_name(NFTA_TABLE_NAME)) +
      nft_add(NFT_MSG_NEWCHAIN, nft_name(NFTA_CHAIN_TABLE) + nft_name(NFTA_CHAIN_NAME) +
                                    nft_name(NFTA_CHAIN_TYPE, "filter") +
                                    nft_nested(NFTA_CHAIN_HOOK, hook)) +
      nft_add(NFT_MSG_NEWRULE,
              nft_name(NFTA_RULE_TABLE) + nft_name(NFTA_RULE_CHAIN) +
                  nft_nested(NFTA_RULE_EXPRESSIONS, catching_steps()),
              NLM_F_ACK) +
      netlink_request(NFNL_MSG_BATCH_END, 0, batch);
  UniqueFd socket(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER));
  return socket && ask_kernel(socket.get(), requests) == 0 ? std::move(socket) : UniqueFd();
}

}  // namespace exec_server::client
