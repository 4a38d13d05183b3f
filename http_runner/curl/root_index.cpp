#include "http_runner/curl/root_index.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>
#include <openssl/x509v3.h>

#include <mutex>
#include <optional>
#include <utility>

#include "support/boundary.h"

namespace exec_server {
namespace {

unsigned long hash_of(const X509_NAME* name) {
  return X509_NAME_hash_ex(name, nullptr, nullptr, nullptr);
}

// RFC 5280, 4.1: the subject is the fifth field of the inner sequence, not counting the version.
std::optional<unsigned long> subject_hash(std::string_view der) {
  const auto* at = reinterpret_cast<const unsigned char*>(der.data());
  const unsigned char* end = at + der.size();
  long length = 0;
  int tag = 0;
  int tag_class = 0;
  const auto enter = [&] {
    constexpr int kError = 0x80;
    return (ASN1_get_object(&at, &length, &tag, &tag_class, end - at) & kError) == 0;
  };
  for (int depth = 0; depth < 2; ++depth) {
    if (!enter()) return std::nullopt;
  }
  for (int skipped = 0; skipped < 4; at += length) {
    if (!enter()) return std::nullopt;
    if (tag_class != V_ASN1_CONTEXT_SPECIFIC) ++skipped;
  }
  const std::unique_ptr<X509_NAME, decltype(&X509_NAME_free)> name(
      d2i_X509_NAME(nullptr, &at, end - at), X509_NAME_free);
  return name ? std::optional(hash_of(name.get())) : std::nullopt;
}

}  // namespace

std::shared_ptr<X509_STORE> RootIndex::into_store(RootIndex index) {
  // A store uses its method until it is freed, whenever that is.
  static X509_LOOKUP_METHOD* const method = [] {
    X509_LOOKUP_METHOD* made = X509_LOOKUP_meth_new("exec-server roots");
    if (made == nullptr) throw std::bad_alloc();
    X509_LOOKUP_meth_set_get_by_subject(made, find);
    X509_LOOKUP_meth_set_free(made, [](X509_LOOKUP* lookup) {
      delete static_cast<RootIndex*>(X509_LOOKUP_get_method_data(lookup));
    });
    return made;
  }();
  std::shared_ptr<X509_STORE> store(X509_STORE_new(), X509_STORE_free);
  X509_LOOKUP* lookup = store ? X509_STORE_add_lookup(store.get(), method) : nullptr;
  if (lookup == nullptr) throw std::bad_alloc();
  X509_LOOKUP_set_method_data(lookup, new RootIndex(std::move(index)));
  // As libcurl does by default: an intermediate that the operator trusts is enough.
  X509_STORE_set_flags(store.get(), X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_TRUSTED_FIRST);
  return store;
}

RootIndex::Outcome RootIndex::add(std::string_view pem) {
  fingerprint_ += std::hash<std::string_view>()(pem);
  return index(pem);
}

void RootIndex::add_later(std::string pem) {
  fingerprint_ += std::hash<std::string_view>()(pem);
  unread_ = std::move(pem);
}

RootIndex::Outcome RootIndex::index(std::string_view pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  Outcome outcome;
  ERR_set_mark();
  unsigned char* bytes = nullptr;
  long size = 0;
  while (PEM_bytes_read_bio(&bytes, &size, nullptr, PEM_STRING_X509_TRUSTED, input.get(), nullptr,
                            nullptr) == 1) {
    std::string der(reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(size));
    OPENSSL_free(bytes);
    const auto hash = subject_hash(der);
    outcome.is_damaged = !hash;
    if (!hash) break;
    roots_.emplace(*hash, Root{std::move(der)});
    ++outcome.count;
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) outcome.is_damaged = true;
  ERR_pop_to_mark();
  return outcome;
}

int RootIndex::find(X509_LOOKUP* lookup, X509_LOOKUP_TYPE type, const X509_NAME* subject,
                    X509_OBJECT* result) {
  if (type != X509_LU_X509) return 0;
  auto& self = *static_cast<RootIndex*>(X509_LOOKUP_get_method_data(lookup));
  static std::mutex parsing;  // the loops share a store, which asks only once for a subject
  const std::lock_guard lock(parsing);
  if (!self.unread_.empty()) contain([&] { self.index(std::exchange(self.unread_, {})); });
  X509* found = nullptr;
  // All of them go into the store, which is not going to ask for this subject again.
  for (auto [entry, end] = self.roots_.equal_range(hash_of(subject)); entry != end; ++entry) {
    Root& root = entry->second;
    const auto* der = reinterpret_cast<const unsigned char*>(root.der.data());
    if (!root.parsed) {
      root.parsed.reset(d2i_X509_AUX(nullptr, &der, static_cast<long>(root.der.size())));
      // OpenSSL decodes the extensions on first use, which is to be before other loops see it.
      if (root.parsed) X509_check_purpose(root.parsed.get(), -1, 0);
    }
    if (!root.parsed || X509_NAME_cmp(X509_get_subject_name(root.parsed.get()), subject) != 0) {
      continue;
    }
    found = root.parsed.get();
    X509_STORE_add_cert(X509_LOOKUP_get_store(lookup), found);
  }
  if (found == nullptr || X509_OBJECT_set1_X509(result, found) != 1) return 0;
  X509_free(found);  // OpenSSL expects a borrowed reference, and takes its own
  return 1;
}

}  // namespace exec_server
