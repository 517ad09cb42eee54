#include "daemon/serve/remote_api.h"

#include <fmt/format.h>
#include <grpc/grpc_security_constants.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "daemon/loop/log.h"
#include "os/text.h"

namespace opstat::daemon {
namespace {

Result<Caller> caller_by_certificate(const RemoteConfig& config, const grpc::AuthContext& peer) {
  Caller caller{{Accounts::kRemote}};
  std::set<std::string> names;
  for (const char* property : {GRPC_X509_CN_PROPERTY_NAME, GRPC_X509_SAN_PROPERTY_NAME}) {
    for (const grpc::string_ref& name : peer.FindPropertyValues(property))
      names.insert(os::lower_case({name.data(), name.size()}));
  }
  for (const std::string& name : names) {
    caller.sees_all = caller.sees_all || config.view.contains(name);
    caller.controls_all = caller.controls_all || config.control.contains(name);
  }
  caller.remote_name = os::printable(fmt::format("'{}'", fmt::join(names, "', '")));
  if (peer.IsPeerAuthenticated() && (caller.sees_all || caller.controls_all)) return caller;
  return fail(
      "the certificate of {} has no rights; name it in remote.view or remote.control of opstatd's "
      "configuration",
      caller.remote_name);
}

}  // namespace

RemoteApi::RemoteApi(os::Fd listener, EventLoop& loop, Counting& counting)
    : listener_(listener.get()),
      acceptor_(std::move(listener), {.remote = true, .most_of_source = 64, .descriptors = 2}, loop,
                counting.accounts, {},
                [this](Connection connection) { enter(std::move(connection)); }),
      connections_(loop) {}

Result<std::unique_ptr<RemoteApi>> RemoteApi::open(const RemoteConfig& config, EventLoop& loop,
                                                   Counting& counting) {
  auto listener = os::listen_at_address(config.listen);
  if (!listener) return fail(listener.error());
  auto api = std::make_unique<RemoteApi>(std::move(*listener), loop, counting);

  grpc::SslServerCredentialsOptions tls(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  tls.pem_root_certs = config.client_ca;
  tls.pem_key_cert_pairs = {{config.key, config.certificate}};
  grpc::ServerBuilder builder;
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 10'000);
  // So that a laptop that has left the network does not keep its options in force.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 15'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 10'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  // Clients ask the same of the daemon.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5'000);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  api->grpc_acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      grpc::SslServerCredentials(tls));
  api->server_ =
      std::make_unique<ApiServer>(builder, counting, counting.accounts.of(Accounts::kRemote),
                                  [config](const grpc::ServerContext& context) {
                                    return caller_by_certificate(config, *context.auth_context());
                                  });
  if (!api->server_->get())
    return fail("gRPC refuses the certificates of [remote]; --log-level debug tells why");
  log::info(fmt::format("serving remote viewers on port {}", os::port_of(api->listener_)));
  return api;
}

void RemoteApi::enter(Connection connection) {
  const int yes = 1;
  setsockopt(connection.socket.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters handed;
  handed.listener_fd = listener_;
  handed.fd = connections_.add(std::move(connection)).release();
  if (handed.fd >= 0) grpc_acceptor_->HandleNewConnection(&handed);
}

}  // namespace opstat::daemon
