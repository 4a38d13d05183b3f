#include "protocol/http_messages.h"

#include <fmt/format.h>

#include "protocol/base64.h"
#include "support/json/writer.h"
#include "support/text.h"

namespace exec_server {
namespace {

// Enough for the envelope, and for the headers of most responses.
constexpr std::size_t kReplyRoom = 768;
constexpr std::size_t kDeltaRoom = 192;

// The JSON writer reads what is not UTF-8 as Latin-1, and a client that wants the bytes back has
// to know.
void append_bytes(Buffer& out, std::string_view bytes, std::string_view if_latin1) {
  const std::size_t size_if_plain = out.size() + bytes.size() + 2;
  append_json_string(out, bytes);
  if (out.size() != size_if_plain && !is_utf8(bytes)) out.append(if_latin1);
}

Buffer begin_delta(Dialect dialect, std::string_view request_id, std::uint64_t seq,
                   std::string_view bytes) {
  Buffer out;
  out.reserve(kDeltaRoom + request_id.size() + base64_size(bytes.size()));
  begin_notification(out, dialect, "http/request/bodyDelta");
  JsonWriter(out).object().key("requestId").text(request_id).key("seq").number(seq);
  out.append(R"(,"deltaBase64":")");
  append_base64(out, bytes);
  return out;
}

constexpr std::string_view kSuccessEnding = R"(","done":true,"error":null}})";

void append_failed_ending(Buffer& out, const Failure& failure) {
  out.append(fmt::format(R"(","done":true,"error":{},"errorKind":"{}")",
                         json_string(failure.message), to_string(failure.kind)));
  if (!failure.cause.empty()) out.append(R"(,"errorCause":)" + json_string(failure.cause));
  out.append("}}");
}

}  // namespace

ReplyWriter::ReplyWriter(Dialect dialect, std::string_view id, const ResponseHead& head,
                         const Url& url, std::size_t expected_body_size, bool keeps_spellings) {
  message_.reserve(kReplyRoom + base64_size(expected_body_size));
  begin_result(message_, dialect, id);
  JsonWriter(message_).object().key("status").number(static_cast<std::uint64_t>(head.status));
  message_.append(R"(,"headers":[)");
  for (const Header& header : head.headers) {
    if (&header != head.headers.data()) message_.append(',');
    message_.append(R"({"name":)");
    keeps_spellings ? append_json_string(message_, header.spelling())
                    : append_json_string(message_, header.name);
    message_.append(R"(,"value":)");
    append_bytes(message_, header.value, R"(,"latin1":true)");
    message_.append('}');
  }
  message_.append(R"(],"statusText":)");
  append_bytes(message_, head.status_text, R"(,"statusTextLatin1":true)");
  message_.append(R"(,"url":)");
  append_json_string(message_, url.to_string());
  message_.append(R"(,"bodyBase64":")");
  message_.reserve(message_.size() + base64_size(expected_body_size) + 3);
}

void ReplyWriter::append_body(std::string_view bytes) {
  if (!carry_.empty()) {
    const std::string_view filler = bytes.substr(0, 3 - carry_.size());
    carry_ += filler;
    bytes.remove_prefix(filler.size());
    if (carry_.size() < 3) return;
    append_base64(message_, carry_);
  }
  const std::size_t whole = bytes.size() - bytes.size() % 3;
  append_base64(message_, bytes.substr(0, whole));
  carry_ = bytes.substr(whole);
}

Buffer ReplyWriter::finish() {
  append_base64(message_, carry_);
  message_.append(R"("}})");
  return std::move(message_);
}

Buffer delta_message(Dialect dialect, std::string_view request_id, std::uint64_t seq,
                     std::string_view bytes) {
  Buffer out = begin_delta(dialect, request_id, seq, bytes);
  out.append(R"(","done":false,"error":null}})");
  return out;
}

Buffer eof_message(Dialect dialect, std::string_view request_id, std::uint64_t seq) {
  Buffer out = begin_delta(dialect, request_id, seq, "");
  out.append(R"(","eof":true,"done":false,"error":null}})");
  return out;
}

Buffer upload_credit_message(Dialect dialect, std::string_view request_id, std::uint64_t bytes) {
  Buffer out;
  begin_notification(out, dialect, "http/request/uploadCredit");
  JsonWriter(out).object().key("requestId").text(request_id).key("bytes").number(bytes).end();
  out.append('}');
  return out;
}

Buffer terminal_message(Dialect dialect, std::string_view request_id, std::uint64_t seq,
                        const std::optional<Failure>& failure) {
  Buffer out = begin_delta(dialect, request_id, seq, "");
  if (failure) {
    append_failed_ending(out, *failure);
  } else {
    out.append(kSuccessEnding);
  }
  return out;
}

std::optional<Buffer> as_failed_terminal(std::string_view message, const Failure& failure) {
  if (!message.ends_with(kSuccessEnding)) return std::nullopt;
  Buffer out(message.substr(0, message.size() - kSuccessEnding.size()));
  append_failed_ending(out, failure);
  return out;
}

}  // namespace exec_server
