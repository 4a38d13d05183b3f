#pragma once

#include "http_runner/credentials/credential_names.h"
#include "http_runner/recording/entry.h"

namespace exec_server::recording {

// Takes credentials out of the entries of one run. It finds a credential by its name, and from
// then on also by its value.
class Redactor {
 public:
  // `names` are the headers, parameters, form fields and JSON members to hide beside the usual.
  explicit Redactor(std::vector<std::string> names) : names_(std::move(names)) {}

  // `secrets` are texts that may stand nowhere. A body that cannot be searched for what its request
  // carried becomes `not_recorded`.
  void redact(Entry& entry, std::span<const std::string> secrets);

  void note_credentials(const Headers& headers);

 private:
  void note(std::string_view value);
  void note_cookie(std::string_view cookie);
  void note_named(std::string_view text, TextKind kind, bool is_from_origin);
  void note_request(const Request& request);
  std::vector<TextSpan> find(std::string_view text, TextKind kind) const;
  std::string hide(std::string_view text, TextKind kind) const;
  std::string hide_in_path(std::string_view path) const;
  std::string hide_in_reference(std::string_view url) const;
  void hide_in(Headers& headers) const;
  void hide_in_request_body(Entry& entry, std::string_view body) const;
  bool blank(Buffer& body, TextKind kind) const;

  CredentialNames names_;
  KnownValues known_;
  std::size_t noted_ = 0;
  TextSet secrets_;  // of the entry at hand
};

}  // namespace exec_server::recording
