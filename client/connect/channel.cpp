#include "client/connect/channel.h"

#include <grpcpp/create_channel_posix.h>
#include <grpcpp/grpcpp.h>

#include "os/socket.h"
#include "os/text.h"
#include "os/tls_files.h"
#include "os/variables.h"
#include "proto/grpc_log.h"

namespace opstat::client {
namespace {

std::string certificate_folder(const Endpoint& endpoint) {
  if (!endpoint.certificates.empty()) return endpoint.certificates;
  const std::string config = os::variable("XDG_CONFIG_HOME");
  return (config.empty() ? os::variable("HOME") + "/.config" : config) + "/opstat";
}

Result<grpc::SslCredentialsOptions> read_credentials(const std::string& folder) {
  const auto authority = os::read_certificates(folder + "/ca.pem");
  if (!authority) return fail(authority.error());
  const auto own = os::read_certificates(folder + "/cert.pem");
  if (!own) return fail(own.error());
  return os::read_key(folder + "/key.pem", *own).map([&](const std::string& key) {
    return grpc::SslCredentialsOptions{*authority, key, *own};
  });
}

std::string with_port(const std::string& host) {
  constexpr int kDefaultPort = 7877;
  const auto colons = std::count(host.begin(), host.end(), ':');
  if (colons > 1 && !host.starts_with('[')) return fmt::format("[{}]:{}", host, kDefaultPort);
  return colons == 0 || host.ends_with(']') ? fmt::format("{}:{}", host, kDefaultPort) : host;
}

}  // namespace

Result<std::shared_ptr<grpc::Channel>> open_channel(const Endpoint& endpoint) {
  redirect_grpc_log([](std::string_view) {});  // a call's status has the cause too
  if (!endpoint.is_remote()) {
    return os::connect_to(endpoint.folder + "/api.sock", SOCK_STREAM).map([](os::Fd socket) {
      return grpc::CreateInsecureChannelFromFd("opstatd", socket.release());
    });
  }
  const auto tls = read_credentials(certificate_folder(endpoint));
  if (!tls) {
    return fail(
        "{}.\n--host needs ca.pem, cert.pem and key.pem there, or in the folder that --certs "
        "names.",
        tls.error().message);
  }
  // The system's resolver knows such names as board.local. No thread has been started the first
  // time.
  setenv("GRPC_DNS_RESOLVER", "native", 0);  // NOLINT(concurrency-mt-unsafe)
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // A daemon that has gone silent is given up within 30 s. But one of the first release hangs up on
  // a client that pings three times between two reports.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS,
                   static_cast<int>(std::max<uint64_t>(15'000, endpoint.silence_ns / 2'000'000)));
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 10'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel("dns:///" + with_port(endpoint.host), grpc::SslCredentials(*tls),
                                   arguments);
}

std::string explain_unreachable(const Endpoint& endpoint, const std::string& message) {
  const auto has = [&](std::string_view part) { return message.find(part) != std::string::npos; };
  const std::string folder = os::printable(certificate_folder(endpoint));
  const std::string cause =
      has("DNS resolution") ? "no host has that name"
      : has("refused")      ? "nothing listens there; see [remote] in its opstatd.toml"
      : has("is not in peer certificate")
          ? "its certificate is not for that name; use one that it has"
      : has("Ssl handshake")
          ? fmt::format("its certificate is not signed by {}/ca.pem, or has expired", folder)
      : has("closed") || has("reset") || has("Broken pipe") || has("Unwrap")
          ? fmt::format(
                "it hung up; {}/cert.pem must be signed by its client_ca, and not have expired",
                folder)
          : os::printable(message);
  return fmt::format("cannot reach the daemon at {}: {}", os::printable(with_port(endpoint.host)),
                     cause);
}

}  // namespace opstat::client
