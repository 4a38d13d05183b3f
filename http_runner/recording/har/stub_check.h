#pragma once

#include "support/json/field.h"

namespace exec_server::recording {

// A stub with a wrong key would load, replay as a plain success and test nothing, so this throws
// ConfigError with the right key. Tools add keys of their own, so more is refused in a file that
// `is_by_hand`.
void refuse_wrong_keys(const JsonField& entry, bool is_by_hand);

}  // namespace exec_server::recording
