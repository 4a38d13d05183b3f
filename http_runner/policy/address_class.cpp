#include "http_runner/policy/address_class.h"

#include <algorithm>

#include "protocol/url_host.h"

namespace exec_server::policy {
namespace {

using Ranges = std::vector<IpRange>;

Ranges parse_ranges(std::initializer_list<std::string_view> texts) {
  Ranges ranges;
  for (const std::string_view text : texts) {
    if (const auto range = IpRange::parse(text)) ranges.push_back(*range);
  }
  return ranges;
}

// After IANA's special-purpose address registries.
struct AddressTables {
  Ranges metadata = parse_ranges({
      "169.254.0.0/16", "fe80::/10",  // link-local, where most clouds put the service
      "100.100.100.200",              // Alibaba
      "168.63.129.16",                // Azure
      "192.0.0.192",                  // Oracle
      "fd00:c1::a9fe:a9fe",           // Oracle
      "fd00:ec2::/64",                // AWS
      "fd20:ce::254",                 // Google
      "fd00:a9fe:a9fe::1",            // Akamai
      "fd00:42::42",                  // Scaleway
  });
  Ranges special = parse_ranges({
      "0.0.0.0/8", "127.0.0.0/8",                           // this host
      "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16",      // private
      "100.64.0.0/10",                                      // CGNAT
      "192.0.0.0/24", "192.88.99.0/24", "2001::/23",        // protocol assignments, Teredo
      "192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24",  // documentation
      "2001:db8::/32", "3fff::/20",                         // documentation
      "198.18.0.0/15",                                      // benchmarks
      "224.0.0.0/3",                                        // multicast, reserved, broadcast
  });
  // All other IPv6 is special: unique local, multicast, loopback or unassigned.
  Ranges global_v6 = parse_ranges({"2000::/3", "64:ff9b::/96", "::ffff:0:0/96"});

  // Compatible, mapped, translated, and NAT64 twice.
  Ranges ends_in_ipv4 =
      parse_ranges({"::/96", "::ffff:0:0/96", "::ffff:0:0:0/96", "64:ff9b::/96", "64:ff9b:1::/48"});
  Ranges six_to_four = parse_ranges({"2002::/16"});
  Ranges teredo = parse_ranges({"2001::/32"});
};

const AddressTables& address_tables() {
  static const AddressTables tables;
  return tables;
}

bool is_in(const Ranges& ranges, const IpAddress& address) {
  return std::any_of(ranges.begin(), ranges.end(), [&](const IpRange& range) {
    return range.base.is_v6 == address.is_v6 && range.contains(address);
  });
}

IpAddress ipv4_at(const IpAddress& address, std::size_t offset, std::uint8_t flipped_bits = 0) {
  IpAddress inner;
  for (std::size_t i = 0; i < 4; ++i) {
    inner.bytes.at(i) = address.bytes.at(offset + i) ^ flipped_bits;
  }
  return inner;
}

constexpr IpAddress kLoopbackV4{false, {127, 0, 0, 1}};
constexpr IpAddress kLoopbackV6{true, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

AddressClass classify_as_written(const IpAddress& address) {
  const AddressTables& tables = address_tables();
  if (is_in(tables.metadata, address)) return AddressClass::metadata;
  if (is_in(tables.special, address)) return AddressClass::special;
  if (address.is_v6 && !is_in(tables.global_v6, address)) return AddressClass::special;
  return AddressClass::global;
}

}  // namespace

AddressClass classify(const IpAddress& address) {
  if (!address.is_v6) return classify_as_written(address);
  AddressClass result = AddressClass::global;
  for (const IpAddress& destination : destinations(address)) {
    result = std::max(result, classify_as_written(destination));
  }
  return result;
}

bool is_metadata_range(const IpRange& range) {
  if (range.prefix_length == range.base.bit_count()) {
    return classify(range.base) == AddressClass::metadata;
  }
  const Ranges& blocks = address_tables().metadata;
  return std::any_of(blocks.begin(), blocks.end(), [&](const IpRange& block) {
    return block.contains(range.base) && range.prefix_length >= block.prefix_length;
  });
}

std::vector<IpAddress> destinations(const IpAddress& address) {
  if (address == IpAddress{true, {}}) return {address, kLoopbackV6};
  std::vector<IpAddress> all = {address};
  if (address.is_v6 && address != kLoopbackV6) {
    const AddressTables& tables = address_tables();
    const auto& bytes = address.bytes;
    const bool is_isatap =
        (bytes[8] | 2U) == 2 && bytes[9] == 0 && bytes[10] == 0x5E && bytes[11] == 0xFE;
    if (is_isatap || is_in(tables.ends_in_ipv4, address)) all.push_back(ipv4_at(address, 12));
    if (is_in(tables.six_to_four, address)) all.push_back(ipv4_at(address, 2));
    if (is_in(tables.teredo, address)) {
      all.push_back(ipv4_at(address, 4));
      all.push_back(ipv4_at(address, 12, 0xFF));
    }
  }
  if (address.unmapped() == IpAddress{}) all.push_back(kLoopbackV4);
  return all;
}

std::optional<IpAddress> well_known_address(std::string_view name) {
  if (is_localhost(name)) return kLoopbackV4;
  if (name == "metadata.google.internal" || name == "metadata.goog") {
    return IpAddress{false, {169, 254, 169, 254}};
  }
  // "1.2.3.4.." is a name to a URL, but a proxy may drop the dots.
  const auto host = parse_host(name);
  return host ? IpAddress::parse(host->text) : std::nullopt;
}

}  // namespace exec_server::policy
