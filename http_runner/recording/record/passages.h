#pragma once

#include "http_runner/recording/entry.h"
#include "http_runner/recording/record/finder.h"

// The parts of a message as texts to search. Each views what it was made from.
namespace exec_server::recording {

Passage header_passage(const Header& header, Side side);
Passage body_passage(const Headers& headers, std::string_view body, Side side);
Passage request_body_passage(const Request& request, std::string_view decoded_body);
Passage message_passage(const RecordedMessage& message);

// Of a header that holds a URL; otherwise empty.
TextSpan host_in(const Header& header);

}  // namespace exec_server::recording
