#include "http_runner/secrets/aws/signature.h"
#include "tests/unit/http_runner/policy/policies.h"

namespace exec_server::policy {
namespace {

constexpr const char* kEmptyHash =
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

// As a tool signs it with placeholders.
Request signed_by_tool(std::string_view url, const std::string& service, Headers headers = {}) {
  std::string names = "host";
  for (const Header& header : headers) {
    names.append(";").append(header.name);
  }
  headers.push_back({"authorization", "AWS4-HMAC-SHA256 Credential=none/20200101/us-east-1/" +
                                          service + "/aws4_request, SignedHeaders=" + names +
                                          ", Signature=0"});
  return {.method = "GET", .url = *parse_url(url), .headers = std::move(headers)};
}

std::string signature_of(Request request, const char* secret, std::time_t time) {
  aws::sign(request, **aws::read_scope(request, false), {"ID", secret},
            std::chrono::system_clock::from_time_t(time));
  const std::string_view value = header_value(request.headers, "authorization");
  return std::string(value.substr(value.rfind('=') + 1));
}

std::string refusal_to_sign(const Request& request, bool is_named) {
  const auto scope = aws::read_scope(request, is_named);
  return scope ? "" : scope.error().message;
}

// The examples of the S3 API reference.
TEST(AwsSignature, IsThatOfTheExamplesForS3) {
  const auto signature = [](const std::string& method, const std::string& target, Headers headers) {
    Request request =
        signed_by_tool("https://examplebucket.s3.amazonaws.com" + target, "s3", std::move(headers));
    request.method = method;
    return signature_of(request, "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", 1369353600);
  };
  const Header empty{"x-amz-content-sha256", kEmptyHash};
  EXPECT_EQ(signature("GET", "/test.txt", {{"range", "bytes=0-9"}, empty}),
            "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
  EXPECT_EQ(signature("GET", "/?lifecycle", {empty}),
            "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
  EXPECT_EQ(signature("GET", "/?prefix=J&max-keys=2", {empty}),
            "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
  EXPECT_EQ(signature("PUT", "/test%24file.text",
                      {{"date", "Fri, 24 May 2013 00:00:00 GMT"},
                       {"x-amz-storage-class", "REDUCED_REDUNDANCY"},
                       {"x-amz-content-sha256",
                        "44ce7dd67c959e0d3524ffac1771dfbba87d2b6b4b4e99e42034a8b803f8b072"}}),
            "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
}

// Those of AWS's test suite that reduce to its plainest request.
TEST(AwsSignature, IsThatOfTheTestSuiteForOtherServices) {
  for (const std::string path : {"/", "/./", "//", "/example/..", "/example1/example2/../.."}) {
    EXPECT_EQ(signature_of(signed_by_tool("https://example.amazonaws.com" + path, "service"),
                           "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", 1440938160),
              "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31")
        << path;
  }
}

TEST(AwsSignature, IsMadeForStsAndIamOnlyAtAHostThatIsNamed) {
  const Request sts = signed_by_tool("https://sts.us-east-1.amazonaws.com", "sts");
  EXPECT_EQ(refusal_to_sign(sts, true), "");
  EXPECT_THAT(refusal_to_sign(sts, false), HasSubstr("hand out real keys"));
  EXPECT_NE(refusal_to_sign(signed_by_tool("https://iam.amazonaws.com", "s3"), false), "");
  EXPECT_NE(refusal_to_sign(signed_by_tool("https://minio.example", "sts"), true), "");
  EXPECT_EQ(refusal_to_sign(signed_by_tool("https://sts.s3.amazonaws.com", "s3"), false), "");
}

TEST(AwsSignature, AFormThatCannotBeSignedAgainNamesItsSetting) {
  const Headers chunks{{"x-amz-content-sha256", "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"}};
  EXPECT_THAT(refusal_to_sign(signed_by_tool("http://s3.example", "s3", chunks), true),
              HasSubstr("chunkedEncodingEnabled(false)"));
  EXPECT_THAT(refusal_to_sign({.headers = {{"authorization", "AWS id:signature"}}}, true),
              HasSubstr("s3v4"));
}

TEST(AwsSignature, IsNotMadeForASessionOfS3Express) {
  EXPECT_THAT(refusal_to_sign(signed_by_tool("https://b.example/?a&session", "s3express"), true),
              HasSubstr("DISABLE_EXPRESS_SESSION_AUTH"));
  EXPECT_EQ(refusal_to_sign(signed_by_tool("https://b.example/session?prefix=session", "s3express"),
                            true),
            "");
}

TEST(AwsSecret, TheKeyItselfIsNeverSent) {
  EXPECT_THAT([] { policy_of("secret = {env = 'AWS_SECRET_ACCESS_KEY', hosts = 'h'}"); },
              testing::ThrowsMessage<ConfigError>(HasSubstr("aws = true")));
}

}  // namespace
}  // namespace exec_server::policy
