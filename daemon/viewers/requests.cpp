#include "daemon/viewers/requests.h"

#include "collectors/events/describe.h"
#include "opstat/v1/service.pb.h"
#include "os/text.h"

namespace opstat::daemon {
namespace {

constexpr const char* kNoKernelMode =
    "only root, and those in access.kernel_events of opstatd's configuration, may count kernel "
    "mode";

}  // namespace

Result<ViewerOptions> viewer_options_of(const Caller& caller, const v1::CountingOptions& asked) {
  const std::map<v1::Mode, std::optional<Mode>> modes{{v1::MODE_UNSPECIFIED, std::nullopt},
                                                      {v1::MODE_OFF, Mode::kOff},
                                                      {v1::MODE_SAMPLED, Mode::kSampled},
                                                      {v1::MODE_EXACT, Mode::kExact}};
  if (!modes.contains(asked.mode()) || !v1::Scope_IsValid(asked.scope())) {
    return fail(Error{"this daemon does not know that mode or scope; is it older?", EINVAL});
  }
  auto events = collectors::parse_events(asked.events());
  if (!events) return fail(Error{events.error().message, EINVAL});
  for (const collectors::Event& event : *events) {
    if (event.code.counts_kernel() && !caller.counts_kernel)
      return fail(Error{
          fmt::format("cannot count '{}': {}", os::printable(event.name), kNoKernelMode), EACCES});
  }
  ViewerOptions wanted;
  if (!asked.events().empty()) wanted.events = std::move(*events);
  wanted.mode = modes.at(asked.mode());
  if (asked.scope() != v1::SCOPE_UNSPECIFIED)
    wanted.follow_workers = asked.scope() == v1::SCOPE_PROCESS;
  if (asked.every()) wanted.every = asked.every();
  return wanted;
}

tl::unexpected<Error> not_counted(uint32_t pid) {
  return fail(Error{
      fmt::format("no process {} of yours is being counted; `opstat ps` lists them", pid), ESRCH});
}

Result<> try_event(collectors::EventOpener& opener, const Caller& caller, const std::string& name,
                   v1::TryEventsReply& out) {
  auto events = collectors::parse_events(name);
  if (!events) return fail(Error{events.error().message, EINVAL});
  for (collectors::Event& event : *events) {
    if (event.code.counts_kernel() && !caller.counts_kernel) event.unavailable = kNoKernelMode;
  }
  out.set_cpu(collectors::Machine::here().name());
  v1::TryEventsReply::Tried& tried = *out.add_tried();
  tried.set_name(name);
  const Plan plan = Plan::make({std::move(*events)}, opener, fail("each is to be opened"));
  for (const collectors::Event& event : plan.options.events)
    describe_event(event, *tried.add_events());
  return {};
}

}  // namespace opstat::daemon
