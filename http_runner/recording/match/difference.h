#pragma once

#include <string>
#include <vector>

#include "http_runner/recording/match/traits.h"

namespace exec_server::recording {

struct Difference {
  std::string text;  // the first few points, with no credential
  std::size_t distance = 0;
};

Difference compare(const std::vector<Trait>& recorded, const std::vector<Trait>& requested,
                   const TextSet& secrets);

}  // namespace exec_server::recording
