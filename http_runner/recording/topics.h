#pragma once

#include <string_view>

// What a program can tell the log's lines about recordings by.
namespace exec_server::recording {

constexpr std::string_view kMissTopic = "replay_miss";
constexpr std::string_view kMissPrefix = "replay miss: ";  // of each such line
constexpr std::string_view kUnusedTopic = "unused_entry";
constexpr std::string_view kSummaryTopic = "replay_summary";
constexpr std::string_view kHiddenTopic = "hidden_credentials";

}  // namespace exec_server::recording
