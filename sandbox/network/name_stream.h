#pragma once

#include "sandbox/network/name_book.h"

namespace exec_server::client {

// DNS as it goes over TCP, where each message follows its length. It holds one unfinished message,
// so at most 64 KiB.
class NameStream {
 public:
  explicit NameStream(NameBook& names) : names_(names) {}

  // Appends the replies to the messages that `bytes` completes. Returns false at one that deserves
  // none, after which the connection is to be closed.
  bool answer(std::string_view bytes, std::string& replies);

 private:
  NameBook& names_;
  std::string input_;
};

}  // namespace exec_server::client
