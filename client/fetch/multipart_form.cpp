#include "client/fetch/multipart_form.h"

#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <random>

#include "protocol/headers.h"
#include "support/text.h"

namespace exec_server::client {
namespace {

struct FormField {
  std::string name;
  char source = 0;    // '@' for a file, and '<' for text from a file
  std::string value;  // or the path
  std::string type;
  std::optional<std::string> file_name;
};

// Up to a semicolon, or between quotes.
std::string take_word(std::string_view& text) {
  std::string word;
  for (std::size_t at = 1; text.starts_with('"') && at < text.size(); ++at) {
    if (text[at] == '"') {
      text.remove_prefix(at + 1);
      return word;
    }
    if (text.substr(at).starts_with(R"(\")") || text.substr(at).starts_with(R"(\\)")) ++at;
    word += text[at];
  }
  word = text.substr(0, text.find(';'));
  text.remove_prefix(word.size());
  return word;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool has_it = text.starts_with(prefix);
  if (has_it) text.remove_prefix(prefix.size());
  return has_it;
}

std::optional<FormField> parse_field(const FetchOptions::Data& data) {
  const std::size_t equals = data.argument.find('=');
  if (equals == std::string::npos) return std::nullopt;
  FormField field{data.argument.substr(0, equals)};
  std::string_view rest = std::string_view(data.argument).substr(equals + 1);
  if (data.form == FetchOptions::DataForm::literal_field) {
    field.value = rest;
    return field;
  }
  if (rest.starts_with('@') || rest.starts_with('<'))
    field.source = std::exchange(rest, rest.substr(1))[0];
  field.value = take_word(rest);
  if (field.source == '@') field.file_name = std::filesystem::path(field.value).filename();
  while (take_prefix(rest, ";")) {
    rest = trim(rest);
    if (take_prefix(rest, "filename=")) {
      field.file_name = take_word(rest);
    } else if (take_prefix(rest, "type=")) {
      field.type = take_word(rest);
    } else if (!field.type.empty()) {
      field.type += ";" + take_word(rest);  // such as a charset
    } else {
      return std::nullopt;
    }
  }
  return rest.empty() && is_header_value(field.type) ? std::optional(field) : std::nullopt;
}

std::string type_of_file(const std::string& name) {
  static const std::map<std::string, std::string> types{
      {".gif", "image/gif"},      {".htm", "text/html"},     {".html", "text/html"},
      {".jpeg", "image/jpeg"},    {".jpg", "image/jpeg"},    {".pdf", "application/pdf"},
      {".png", "image/png"},      {".svg", "image/svg+xml"}, {".txt", "text/plain"},
      {".xml", "application/xml"}};
  const auto found = types.find(to_lower(std::filesystem::path(name).extension().string()));
  return found != types.end() ? found->second : "";
}

// As browsers write them.
std::string quoted_name(std::string_view name) {
  return '"' + replace_all(replace_all(replace_all(name, "\"", "%22"), "\r", "%0D"), "\n", "%0A") +
         '"';
}

std::string head_of(const FormField& field) {
  std::string head = "Content-Disposition: form-data; name=" + quoted_name(field.name);
  std::string type = field.type;
  if (field.file_name) {
    head += "; filename=" + quoted_name(*field.file_name);
    if (type.empty()) type = type_of_file(*field.file_name);
    if (type.empty() && field.source == '@') type = type_of_file(field.value);
    if (type.empty() && field.source == '@') type = "application/octet-stream";
  }
  return head + (type.empty() ? "" : "\r\nContent-Type: " + type) + "\r\n\r\n";
}

}  // namespace

Result<std::string, FetchFailure> add_multipart_form(const std::vector<FetchOptions::Data>& fields,
                                                     FetchBody& body) {
  std::random_device random;
  std::string boundary = fmt::format("{:->24}{:08x}{:08x}", "", random(), random());
  for (const FetchOptions::Data& data : fields) {
    const auto field = parse_field(data);
    if (!field) {
      return FetchFailure{FetchStatus::usage,
                          "a form's field is NAME=TEXT, NAME=@FILE or NAME=<FILE, and then ;type= "
                          "or ;filename=. For text with a semicolon, use --form-string"};
    }
    body.add_text(fmt::format("--{}\r\n{}", boundary, head_of(*field)));
    if (field->source == 0) {
      body.add_text(field->value);
    } else if (auto failure = body.add_file(field->value)) {
      return std::move(*failure);
    }
    body.add_text("\r\n");
  }
  body.add_text(fmt::format("--{}--\r\n", boundary));
  return boundary;
}

}  // namespace exec_server::client
