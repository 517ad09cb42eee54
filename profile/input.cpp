#include "profile/input.h"

#include <fmt/core.h>

#include <ostream>

namespace opstat::profile {
namespace {

std::string what_was_observed(const Input& in) {
  using enum InputKind;
  switch (in.kind) {
    case kFault:
      return fmt::format("has {} faults", in.amount);
    case kTimer:
      return fmt::format("is sampled for {} ns", in.amount);
    case kSwitchIn:
      return "is switched in";
    case kSwitchOut:
      return "is switched out";
    case kThreadStart:
      return "starts";
    case kThreadExit:
      return "exits";
    case kExec:
      return "calls exec";
    case kSampling:
      return fmt::format("samples events {:#x}", in.events());
    case kSample:
      return fmt::format("is sampled for {} of event {}", in.amount, in.event());
    case kUnsampled:
      return "stops sampling";
    case kRecordLossBegin:
      return "loses records";
    case kRecordLossEnd:
      return "stops losing records";
    case kSampleLossBegin:
      return fmt::format("loses samples of events {:#x}", in.events());
    case kSampleLossEnd:
      return fmt::format("stops losing samples of events {:#x}", in.events());
    case kThinning:
      return in.thins() ? "has some faults recorded" : "has every fault recorded";
    case kLateBegin:
      return "has no records yet";
    case kLateEnd:
      return "has records from here on";
    case kLateSettled:
      return fmt::format("had {} faults without records", in.amount);
    case kWorkerAccount:
    case kOwnAccount:
      return fmt::format("accounts for {} faults and {} ns", in.usage().faults, in.usage().cpu_ns);
    case kProcessAccount:
      return fmt::format("finds {} faults and {} ns in all", in.usage().faults, in.usage().cpu_ns);
    case kSpinBegin:
    case kSpinEnd:
      return in.kind == kSpinBegin ? "spins" : "stops spinning";
    case kUnlistedWorkBegin:
    case kUnlistedWorkEnd:
      return in.kind == kUnlistedWorkBegin ? "has unlisted work" : "has no more unlisted work";
    case kMaybeRunning:
      return "may be running";
    default:
      return "";
  }
}

std::string what_happened(const Input& in) {
  using enum InputKind;
  const std::string op = fmt::format("op {} with shape {}", in.op(), in.shape());
  switch (in.kind) {
    case kBegin:
      return "begins " + op;
    case kEnd:
      return "ends " + op;
    case kEndAs:
      return "ends its call as " + op;
    case kHelpBegin:
      return fmt::format("helps ticket {}", in.ticket());
    case kHelpOpBegin:
      return "helps " + op;
    case kHelpEnd:
      return "ends its help";
    case kTicket:
      return fmt::format("issues ticket {}", in.ticket());
    case kPhase:
      return fmt::format("enters phase {}", in.phase());
    case kInferenceBegin:
    case kEarlierInferenceBegin:
      return fmt::format("begins an inference of kind {}", in.inference_kind());
    case kInferenceEnd:
      return "ends its inference";
    case kStart:
      return fmt::format("starts a ring in {} open calls", in.open_calls());
    case kGap:
      return "drops its markers";
    case kResume:
      return fmt::format("resumes, after {} ends and {} begins", in.calls_ended(),
                         in.calls_begun());
    case kReading:
      return "reads its counters";
    case kTrial:
      return "tries a marker";
    case kWaitBegin:
      return "waits";
    case kWaitEnd:
      return "stops waiting";
    case kIdle:
      return "is idle";
    case kUsage:
      return fmt::format("has used {} faults and {} ns", in.usage().faults, in.usage().cpu_ns);
    case kUnmarkedWorkers:
      return "expects unmarked workers";
    case kTokens:
      return fmt::format("processes {} tokens", in.tokens());
    case kCost:
      return fmt::format("has lost {} ns to opstat", in.cost_ns());
    case kRequest:
      return "names its request " + in.request_text();
    case kWork:
      return fmt::format("states {} FLOPs and {} bytes for {}", in.work().flops, in.work().bytes,
                         op);
    case kSpanBegin:
      return fmt::format("spans {} ns with {}", in.span_ns(), op);
    case kSpanEnd:
      return "ends its span";
    case kEarlierBegin:
      return "has begun " + op;
    default:
      return what_was_observed(in);
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Input& input) {
  return out << fmt::format("at {} ns thread {} {}", input.time, input.tid, what_happened(input));
}

}  // namespace opstat::profile
