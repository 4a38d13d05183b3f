#include "http_runner/inspect/graphql/document.h"

#include <fmt/core.h>

namespace exec_server::graphql {
namespace {

constexpr std::string_view kOpeners = "{([", kClosers = "})]";

bool is_name_character(char c) { return is_letter(c) || is_digit(c) || c == '_'; }

// Some parsers end a line, or all their input, at one of these.
bool has_odd_line_end(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return c < ' ' && c != '\t'; }) ||
         holds_any(text, std::array{"\u0085", "\u2028", "\u2029"});
}

// Each returns the size of what `text` begins with, or 0 if parsers could disagree on its end.
std::size_t size_of_comment(std::string_view text) {
  std::string_view comment = text.substr(0, text.find('\n'));
  if (comment.ends_with('\r')) comment.remove_suffix(1);
  return has_odd_line_end(comment) ? 0 : comment.size();
}

std::size_t size_of_string(std::string_view text) {
  constexpr std::string_view kBlockQuote = R"(""")";
  if (text.starts_with(kBlockQuote)) {
    const std::size_t end = text.find_first_of("\"\\", kBlockQuote.size());
    return end != text.npos && text.substr(end).starts_with(kBlockQuote) ? end + kBlockQuote.size()
                                                                         : 0;
  }
  for (std::size_t at = 1; at < text.size(); at += text[at] == '\\' ? 2U : 1U) {
    if (text[at] == '"') return has_odd_line_end(text.substr(0, at)) ? 0 : at + 1;
  }
  return 0;
}

std::size_t size_of_token(std::string_view text, bool is_in_arguments) {
  const char first = text.front();
  if (first == '#') return size_of_comment(text);
  // Anywhere else, the document could be JSON that holds another.
  if (first == '"') return is_in_arguments ? size_of_string(text) : 0;
  if (is_name_character(first))
    return static_cast<std::size_t>(std::ranges::find_if_not(text, is_name_character) -
                                    text.begin());
  return std::string_view("{}()[] \t\r\n,!$&.:=@|+-").find(first) != text.npos ? 1 : 0;
}

}  // namespace

Result<GraphqlDocument> read_document(std::string_view text) {
  GraphqlDocument document;
  std::string open;  // the brackets
  std::size_t parentheses = 0;
  bool is_in_definition = false;
  for (std::string_view rest = without_byte_order_mark(text); !rest.empty();) {
    const std::string_view token = rest.substr(0, size_of_token(rest, parentheses > 0));
    const std::size_t closer = token.empty() ? token.npos : kClosers.find(token[0]);
    if (token.empty() || (closer != token.npos && !open.ends_with(kOpeners[closer]))) {
      return Error{fmt::format("parsers could disagree about byte {} of the document",
                               text.size() - rest.size() + 1)};
    }
    rest.remove_prefix(token.size());
    if (token[0] == '#' || token == "," || trim(token).empty()) continue;
    if (!std::exchange(is_in_definition, true) && token != "fragment") {
      if (token != "{" && token != "query" && token != "mutation" && token != "subscription")
        return Error{"a definition in the document is neither an operation nor a fragment"};
      if (document.type.empty() || document.type == "query")
        document.type = token == "{" ? "query" : token;
    }
    if (kOpeners.find(token[0]) != token.npos) open += token;
    if (closer != token.npos) open.pop_back();
    if (token == "(") ++parentheses;
    if (token == ")") --parentheses;
    is_in_definition = token != "}" || !open.empty();
  }
  if (is_in_definition || document.type.empty())
    return Error{"the document has no whole operation"};
  return document;
}

}  // namespace exec_server::graphql
