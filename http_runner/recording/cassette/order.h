#pragma once

#include "http_runner/recording/options.h"
#include "support/json/reader.h"

namespace exec_server::recording {

enum class CassetteMode : std::uint8_t { automatic, record, replay, extend, live };

std::string_view to_string(CassetteMode mode);

// What a test asks for when it inserts a cassette.
struct CassetteOrder {
  // `defaults` are the run's flags, and `default_mode` a mode's name. Throws ConfigError.
  CassetteOrder(const JsonValue& json, RecordingOptions defaults, std::string_view default_mode);

  std::string name;  // a relative path that stays where it starts; empty only for `live`
  CassetteMode mode = CassetteMode::automatic;
  RecordingOptions options;  // without their files
};

}  // namespace exec_server::recording
