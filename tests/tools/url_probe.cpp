// For each line `[input, base or null]`, prints the URL as a JSON string, or {"error": cause}.
#include <nlohmann/json.hpp>

#include <iostream>

#include "protocol/url.h"

int main() {
  using namespace exec_server;
  for (std::string line; std::getline(std::cin, line);) {
    const auto pair = nlohmann::json::parse(line);
    std::optional<Url> base;
    if (pair[1].is_string()) base = *parse_url(pair[1].get<std::string>());
    const auto url = parse_url(pair[0].get<std::string>(), base ? &*base : nullptr);
    if (!url) {
      std::cout << nlohmann::json{{"error", url.error().message}} << '\n';
      continue;
    }
    std::string userinfo = url->username + (url->password.empty() ? "" : ":") + url->password;
    if (!userinfo.empty()) userinfo += '@';
    std::string href = url->to_string();
    href.insert(href.find("//") + 2, userinfo);
    std::cout << nlohmann::json(href) << '\n';
  }
}
