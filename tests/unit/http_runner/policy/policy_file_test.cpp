#include "http_runner/policy/outline.h"
#include "http_runner/secrets/secret_command.h"
#include "support/file.h"
#include "tests/common/temp_dir.h"
#include "tests/unit/http_runner/policy/policies.h"

namespace exec_server::policy {
namespace {

class PolicyFile : public testing::Test {
 protected:
  std::shared_ptr<const Policy> load_text(std::string_view text) {
    return load({.files = {files_.write("p.toml", text)}});
  }

  std::string error_in(std::string_view text) {
    try {
      load_text(text);
    } catch (const ConfigError& error) {
      return error.what();
    }
    return "no error";
  }

  test::TempDir files_;
};

TEST_F(PolicyFile, LoadsAsPeopleSaveIt) {
  files_.write("token", "\xEF\xBB\xBFsecret-value\r\n");
  const auto policy = load_text(
      "\xEF\xBB\xBFmode = 'Enforce'\r\n[allow]\r\nhosts = ' HTTPS://A.test/ '\r\n"
      "methods = 'get'\r\n[[secret]]\r\nname = 'T'\r\nfile = 'token'\r\nhosts = 'a.test'\r\n"
      "header = 'Authorization'");
  EXPECT_TRUE(allows(*policy, "https://a.test/"));
  const Secret& secret = policy->definition().secrets.at(0);
  EXPECT_EQ(secret.prefix + secret.state->value()->sent, "Bearer secret-value");
}

TEST_F(PolicyFile, ErrorsGiveFileLineAndCause) {
  files_.write("two-lines", "a\nb");
  files_.write("pair", "a:b");
  const std::string secret = "[[secret]]\nhosts = 'a'\n";
  const std::vector<std::pair<std::string, std::string>> table = {
      {"\n\nmode = enforce", "3: "},
      {"mode = “report”", "1: Error while parsing value: could not determine value type; text"},
      {std::string("\xFF\xFEm\0", 4), "1: the file holds NUL bytes"},
      {"mode = 'audit'", "1: `mode` must be"},
      {"\n[[alow]]", "2: unknown key `alow` at the top"},
      {"allow = ['a']", "1: `allow` is a block"},
      {"proxy = 'enviroment'", "1: `proxy` must be"},
      {"proxy = 'ftp://p'", "1: a proxy's scheme"},
      {"[[allow]]\nhost = 'a'", "2: unknown key `host` in [[allow]]; the keys are name, hosts"},
      {"[[allow]]\nhosts = 'a'\nmode = 'report'", "3: `mode` must stand above"},
      {"[[deny]]\nhosts = 'a'\nprivate = true", "3: unknown key `private` in [[deny]]"},
      {"\n[[deny]]\nmethods = 'PUT'", "2: the block has no `hosts`"},
      {"[[allow]]\nhosts = [\n'a',\n'*b']", "4: `*b` in `hosts`: a wildcard"},
      {"[[allow]]\nhosts = 'https://u:pw@a'", "2: `a` in `hosts`"},
      {"[[allow]]\nhosts = [1]", "2: `hosts` takes text"},
      {"[[allow]]\nhosts = 'a'\nmethods = []", "3: `methods` is empty"},
      {"[[deny]]\nhosts = 'a'\nmethods = '*'", "3: `*` in `methods`: leave"},
      {"[[deny]]\nhosts = 'a'\nmethods = 'GET, PUT'", "3: `GET, PUT` in `methods`"},
      {"[[deny]]\nhosts = 'a'\npaths = '/x/a*'", "3: `/x/a*` in `paths`: * stands for one whole"},
      {"[[deny]]\nhosts = 'a'\npaths = '/x/**'", "3: `/x/**` in `paths`"},
      {"[[deny]]\nhosts = 'a'\nmcp_tools = 'a, b'", "3: `a, b` in `mcp_tools`: write each"},
      {"[[deny]]\nhosts = 'a'\nmcp_tools = '^get'", "3: `^get` in `mcp_tools`: the only wildcard"},
      {"[[deny]]\nhosts = 'a'\nmcp_tools = 'a\u00A0'",
       "3: `a\u00A0` in `mcp_tools`: the name ends"},
      {secret + "env = 'T'\nmcp_tools = 'a'", "4: unknown key `mcp_tools` in [[secret]]"},
      {"[[deny]]\nhosts = 'a'\nupgrade = true", "3: unknown key `upgrade` in [[deny]]"},
      {"[[allow]]\nhosts = 'a'\ntunnel = true\npaths = '/'", "4: `paths` cannot stand beside"},
      {"[[allow]]\nhosts = 'a'\ntunnel = true\nmethods = 'GET'", "4: `methods` cannot stand"},
      {"[[allow]]\nhosts = 'http://a:22'\ntunnel = true", "2: a tunnel is not http://"},
      {secret + "env = 'T'\n[[allow]]\nhosts = '*'\ntunnel = true", "6: tunnel = true covers a"},
      {secret + "env = 'T'\ncommand = ['a']", "1: a secret needs either"},
      {secret + "command = ['a']", "1: a secret from a `command` needs a `name`"},
      {secret + "name = 'T'\ncommand = 'gh auth token'", "4: `command` takes a program and its"},
      {secret + "name = 'T'\ncommand = []", "4: `command` takes a program and its"},
      {secret + "name = 'T'\ncommand = ['a']\nrefresh = 'soon'", "5: `soon` is not a duration"},
      {secret + "name = 'T'\ncommand = ['a']\ntimeout = '0s'", "5: `timeout` must be more"},
      {secret + "env = 'T'\nrefresh = '1m'", "4: `refresh` needs `file` or `command`"},
      {secret + "env = 'T'\nquery = 'k'\nheader = 'h'", "4: give either `header` or `query`"},
      {secret + "env = 'T'\nquery = '?k='", "4: `query` takes only the parameter's name"},
      {secret + "env = 'T'\nbasic_user = ''\nbasic_password = ''", "5: give either `basic_user`"},
      {secret + "name = 'T'\nfile = 'pair'\nbasic_password = ''", "4: the value holds a colon"},
      {secret + "name = 'a-b'\nfile = 'x'\nplaceholder = 'x'", "5: `placeholder` needs a `name`"},
      {"[[deny]]\nhosts = 'a'\npaths = 'x'", "3: `x` in `paths`"},
      {"[[allow]]\nhosts = 'a'\nprivate = 'false'", "3: `private` takes true or false"},
      {"[[allow]]\nhosts = 'a'\nclients = 'ci'", "3: `clients` needs --ws-auth signed-bearer"},
      {secret, "1: a secret needs either"},
      {secret + "file = 'x'", "1: a secret from a `file` needs a `name`"},
      {secret + "env = 'NO_SUCH_VARIABLE'", "3: the environment variable NO_SUCH_VARIABLE"},
      {secret + "name = 'T'\nfile = 'missing'", "4: cannot read"},
      {secret + "name = 'T'\nfile = 'two-lines'", "4: two-lines holds a line break"},
      {secret + "env = 'T'\nheader = 'Host'", "4: a secret cannot travel in `host`"},
      {secret + "env = 'T'\nprefix = \"a\\r\\n\"", "4: `prefix` holds a control character"},
      {secret + "env = 'T'\nprefix = ''\nbasic_user = 'u'", "5: give either"}};
  for (const auto& [text, expected] : table) {
    EXPECT_THAT(error_in(text), HasSubstr("/p.toml:" + expected)) << text;
  }
}

TEST_F(PolicyFile, NamesAnInvisibleSpaceAroundASecret) {
  const auto error_with = [&](const std::string& token) {
    files_.write("token", token);
    return error_in("secret = {name = 'T', file = 'token', hosts = 'a'}");
  };
  EXPECT_THAT(error_with("value\u00A0\n"), HasSubstr("token ends in a no-break space (U+00A0)"));
  EXPECT_THAT(error_with("\u200Bvalue"), HasSubstr("token begins with a zero-width space"));
}

TEST_F(PolicyFile, ItsOutlineFetchesNothing) {
  const std::string script = files_.write("mint.sh", "");
  const std::string text = R"(
    allow = [{hosts = ["a:8443", "b", "c:*"]}, {hosts = "localhost:81", clients = "ci"}]
    secret = [
      {hosts = "a", env = "NOT_SET"},
      {hosts = "b", env = "NOT_SET", placeholder = "sk-0"},
      {hosts = "a", name = "GH_TOKEN", command = ["sh", "mint.sh"]},
      {hosts = "a", name = "key", file = "missing"}])";
  const Outline outline = outline_of({{files_.path("p.toml"), text}}, {});
  using testing::ElementsAre;
  using testing::FieldsAre;
  EXPECT_THAT(outline.placeholders, ElementsAre(FieldsAre("NOT_SET", "sk-0"),
                                                FieldsAre("GH_TOKEN", "exec-server-placeholder")));
  EXPECT_THAT(outline.secret_files, ElementsAre(files_.path("missing")));
  ASSERT_EQ(outline.commands.size(), 1U);
  EXPECT_THAT(find_program(outline.commands[0], {}), testing::EndsWith("/bin/sh"));
  EXPECT_THAT(argument_files(outline.commands[0]), ElementsAre(script));
}

TEST_F(PolicyFile, HasASizeLimit) {
  EXPECT_THAT(error_in(std::string(16 * 1024 * 1024 + 1, '\n')), HasSubstr("larger than 16MiB"));
}

TEST_F(PolicyFile, AnEmptyOneDeniesEverythingAndSaysSo) {
  const auto policy = load_text("");
  EXPECT_FALSE(allows(*policy, "https://a.test/"));
  EXPECT_THAT(policy->notices(), testing::Contains(HasSubstr("every request is denied")));
}

TEST_F(PolicyFile, WarnsOfSecretsThatAreShortOrGoAnywhere) {
  files_.write("token", "abc");
  const auto policy = load_text("secret = {name = 'T', file = 'token', hosts = '*'}");
  EXPECT_THAT(policy->notices(), testing::Contains(HasSubstr("secret T is so short")));
  EXPECT_THAT(policy->notices(), testing::Contains(HasSubstr("secret T goes to any host")));
}

TEST_F(PolicyFile, AllowFlagsAddToItAndDenyStillWins) {
  const auto policy = load({.files = {files_.write("p.toml", "deny.hosts = 'b.test'")},
                            .allowed_hosts = {"a.test, b.test"}});
  EXPECT_TRUE(allows(*policy, "https://a.test/"));
  EXPECT_FALSE(allows(*policy, "https://b.test/"));
  EXPECT_THROW(load({.allowed_hosts = {""}}), ConfigError);
}

TEST_F(PolicyFile, TheExampleIsValid) {
  const Policy policy =
      policy_of(*read_file(TESTS_SOURCE_DIR "/../deploy/policy.example.toml", 1 << 20));
  EXPECT_TRUE(allows(policy, "https://api.github.com/repos/acme/app"));
  EXPECT_FALSE(allows(policy, "https://gist.githubusercontent.com/"));
}

TEST_F(PolicyFile, WarnsOfAPrefixWithNoSpaceAndOfPlaceholders) {
  const auto notices_of = [](const std::string& keys) {
    return policy_of("allow.hosts = 'a'\nsecret = {env = 'T', hosts = 'a', " + keys + "}")
        .notices();
  };
  const auto no_space = testing::Contains(HasSubstr("`prefix` with no space"));
  EXPECT_THAT(notices_of("prefix = 'Bearer'"), no_space);
  EXPECT_THAT(notices_of("prefix = 'Token token='"), Not(no_space));
  EXPECT_THAT(notices_of("paths = '/repos/{owner}'"),
              testing::Contains(HasSubstr("a path of rule `p.toml:2` holds `{`")));
}

TEST_F(PolicyFile, DoesNotEchoATokenThatStandsInPlaceOfAVariable) {
  for (const std::string token : {"ghp_a1B2c3", "sk-live-1", "AKIAIOSFODNN7EXAMPLE", "0123ABCD"}) {
    const std::string error = error_in("secret = {hosts = 'a', env = '" + token + "'}");
    EXPECT_THAT(error, HasSubstr("a variable's name, not its value"));
    EXPECT_THAT(error, Not(HasSubstr(token)));
  }
}

TEST_F(PolicyFile, LimitsTheDepthOfKeysButNotDotsElsewhere) {
  std::string key = "a";
  for (int i = 0; i < 60'000; ++i) {
    key += i % 2 == 0 ? ".a" : " . ','";
  }
  for (const std::string& line : {key + " = 1", "[" + key + "]", "x = {" + key + " = 1}",
                                  R"(x = {y = """\"#"""", )" + key + " = 1}"}) {
    EXPECT_THAT(error_in("# it's\n" + line), HasSubstr(":2: a dotted key has more than the limit"));
  }
  const std::string dots(99, '.');
  EXPECT_EQ(error_in("#" + dots + "\nallow = {hosts = 'a', name = \"\\\"" + dots + "\"}"),
            "no error");
}

}  // namespace
}  // namespace exec_server::policy
