#include "support/npm_settings.h"

#include <gmock/gmock.h>

#include <cstdlib>

namespace exec_server {
namespace {

TEST(NpmSettings, ValuesAreReadAsNpmReadsThem) {
  ::setenv("NPM_TEST_FOLDER", "/certs", 1);
  for (const auto& [written, value] : std::map<std::string, std::string>{
           {"key = /a.pem \r\n", "/a.pem"},
           {"key='/a;b.pem'", "/a;b.pem"},
           {"key=\"/a#b.pem\"", "/a#b.pem"},
           {"key=/a.pem ; ours", "/a.pem"},
           {"key=/a.pem# ours", "/a.pem"},
           {R"(key=a\;b\#c\\d\e;f)", R"(a;b#c\d\e)"},
           {"key=${NPM_TEST_FOLDER}/a${NPM_TEST_UNSET?}.pem", "/certs/a.pem"},
           {"; key=a\nkey=b\nkey=c==", "c=="},
           {"key[]=a\nkey[]='b'", "\na\nb"},
       }) {
    EXPECT_EQ(npm_settings_in(written), (NpmSettings{{"key", value}})) << written;
  }
}

TEST(NpmSettings, VariablesHaveAnyCaseAndAnEmptyOneIsUnset) {
  ::setenv("NPM_CONFIG_TESTED", "Yes", 1);
  ::setenv("npm_config_//mirror.example/:_authToken", "token", 1);
  ::setenv("npm_config_blank", "", 1);
  const NpmSettings settings = npm_settings_in_environment();
  EXPECT_EQ(settings.at("tested"), "Yes");
  EXPECT_EQ(settings.at("//mirror.example/:_authToken"), "token");
  EXPECT_FALSE(settings.contains("blank"));
}

}  // namespace
}  // namespace exec_server
