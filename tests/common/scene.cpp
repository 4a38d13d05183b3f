#include "tests/common/scene.h"

#include "support/text.h"
#include "tests/common/bytes.h"

namespace exec_server::test {
namespace {

Arguments listening_for(Transport transport, Arguments flags) {
  if (transport == Transport::stdio) flags.insert(flags.end(), {"--listen", "stdio"});
  return flags;
}

}  // namespace

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

Scene::Scene(const Arguments& flags, const ProcessOptions& options, Transport transport)
    : server(listening_for(transport, flags), options), client(server, transport) {}

Exchange Scene::open_stream(Params params, const Fields& headers) {
  if (!params.json.contains("requestId")) params.stream();
  const int id = client.start(params);
  Exchange exchange = origin.next();
  exchange.begin(200, headers);
  const Fetched head = client.result(id);
  if (!head.ok()) throw std::runtime_error("the stream did not open: " + head.error);
  return exchange;
}

Exchange Scene::open_stream(const std::string& request_id) {
  return open_stream(get(origin.url("/stream")).stream(request_id));
}

Exchange Scene::open_unframed_stream(const Params& params) {
  const int id = client.start(params);
  Exchange exchange = origin.next();
  exchange.write("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n");
  const Fetched head = client.result(id);
  if (head.status != 200) throw std::runtime_error("the stream did not open: " + head.error);
  return exchange;
}

AssertionResult Scene::is_serving() {
  return succeeded(client.fetch(get(origin.on("/serving", respond_with(200, "yes")))), "yes");
}

AssertionResult contains(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) {
    return AssertionSuccess() << '"' << part << "\" is in: " << printable(text, 1000);
  }
  return AssertionFailure() << '"' << part << "\" is not in: " << printable(text, 1000);
}

AssertionResult succeeded(const Fetched& fetched, std::string_view body) {
  if (fetched.ok() && fetched.body == body) return AssertionSuccess();
  return AssertionFailure() << "wanted " << body.size() << " bytes, \"" << printable(body)
                            << "\"; got " << fetched.body.size() << ", " << fetched;
}

AssertionResult failed_as(const Fetched& fetched, std::string_view kind) {
  if (fetched.ok() || fetched.kind != kind) {
    return AssertionFailure() << "wanted a failure of kind " << kind << "; got " << fetched;
  }
  if (fetched.code == 0) return AssertionSuccess();
  if (!fetched.sent) return AssertionFailure() << "`sent` is missing: " << fetched.reply;
  return kind == "cancelled" ? is_error(fetched.reply, -32800)
                             : is_error(fetched.reply, -32603, "http/request failed: ");
}

AssertionResult is_error(const Json& reply, int code, std::string_view part) {
  if (!reply.contains("error") || reply["error"].value("code", 0) != code) {
    return AssertionFailure() << "wanted error " << code << "; got " << printable(reply.dump());
  }
  return contains(reply["error"].at("message").get<std::string>(), part);
}

AssertionResult refuses_to_start(const Arguments& arguments, std::string_view cause,
                                 const ProcessOptions& options) {
  const Finished run = run_exec_server(arguments, options);
  if (run.status == 0 || !run.output.empty()) {
    return AssertionFailure() << "wanted a refusal with \"" << cause << "\"; got status "
                              << run.status << " and the output \"" << printable(run.output) << '"';
  }
  return contains(run.errors, cause);
}

std::string write_until_paused(Exchange& exchange) {
  std::string written;
  // An odd size, so that a piece that is lost or repeated shifts all that follows.
  const std::string block = noise(MiB + 7);
  while (written.size() < 64 * MiB) {
    const std::size_t taken = exchange.stream().write_until_stalled(block, 2 * glance);
    written.append(block, 0, taken);
    if (taken < block.size()) return written;
  }
  throw std::runtime_error("the server read 64 MiB for a client that reads nothing");
}

}  // namespace exec_server::test
