#include "client/connect/container_pids.h"

#include "client/connect/gather.h"
#include "os/socket.h"
#include "os/variables.h"

namespace opstat::client {
namespace {

// A peer outside our pid namespace has no pid.
bool is_service_outside() {
  const auto socket = os::connect_to(os::service_folder() + "/api.sock", SOCK_STREAM);
  if (!socket) return false;
  const auto peer = os::peer_of(socket->get());
  return peer && peer->pid == 0;
}

}  // namespace

uint32_t services_pid_for(uint32_t own_pid) {
  if (!is_service_outside()) return own_pid;
  return find_process({os::service_folder()}, own_pid).value_or(own_pid);
}

uint32_t pid_meant_by(uint32_t typed) {
  if (!is_service_outside()) return typed;
  v1::GetReportRequest request;
  request.set_pid(typed);
  request.set_brief(true);
  return gather_reports({}, request) ? typed : services_pid_for(typed);
}

}  // namespace opstat::client
