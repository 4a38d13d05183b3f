#include "sandbox/report/fitting_presets.h"

#include <fmt/ranges.h>

#include "http_runner/policy/policy.h"
#include "presets/presets.h"
#include "support/boundary.h"

namespace exec_server::client {
namespace {

std::set<std::size_t> origins_that_fit(
    const policy::Policy& policy,
    const std::vector<std::vector<exec_server::Request>>& requests_by_origin) {
  const auto is_allowed = [&](const exec_server::Request& request) {
    return !policy.judge(policy::Subject(request)).refusal;
  };
  std::set<std::size_t> origins;
  for (std::size_t i = 0; i < requests_by_origin.size(); ++i) {
    if (std::ranges::all_of(requests_by_origin[i], is_allowed)) origins.insert(i);
  }
  return origins;
}

}  // namespace

std::string describe_fitting_presets(
    const std::vector<std::vector<exec_server::Request>>& requests_by_origin,
    const UntrustedPlaces& places) {
  if (requests_by_origin.empty()) return "";
  struct Fit {
    std::string name;
    std::set<std::size_t> origins;
    std::size_t rule_count;
  };
  std::vector<Fit> fits;
  for (const auto& summary : presets::summaries()) {
    // One whose tool is not installed fits nothing.
    contain([&, &name = summary.first] {
      const policy::Policy policy(
          policy::parse_policies({{name, presets::make_preset(name, places).text}}, {}));
      fits.push_back({name, origins_that_fit(policy, requests_by_origin),
                      policy.definition().allow.rules().size()});
    });
  }
  // Of two that fit alike, the narrower one is named.
  std::ranges::stable_sort(fits, [](const Fit& a, const Fit& b) {
    return std::pair(b.origins.size(), a.rule_count) < std::pair(a.origins.size(), b.rule_count);
  });
  std::set<std::size_t> covered;
  std::vector<std::string> names;
  for (Fit& fit : fits) {
    const std::size_t before = covered.size();
    covered.merge(fit.origins);
    if (covered.size() > before) names.push_back(fit.name);
  }
  if (names.empty()) return "";
  return fmt::format("--preset {} allows {}", fmt::join(names, ","),
                     covered.size() == requests_by_origin.size()
                         ? "all of this"
                         : fmt::format("what went to {} of these {} origins", covered.size(),
                                       requests_by_origin.size()));
}

}  // namespace exec_server::client
