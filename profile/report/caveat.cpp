#include "profile/report/caveat.h"

#include <fmt/args.h>

#include <optional>

#include "opstat/v1/report.pb.h"

namespace opstat::profile {
namespace {

struct Wording {
  std::string_view name;
  std::string_view format;
};

// What kept the counters from counting all.
std::optional<Wording> of_counting(Caveat::Kind kind) {
  using enum Caveat::Kind;
  switch (kind) {
    case kTurns:
      return Wording{"turns",
                     "The events do not fit the PMU together, so they take {} turns: by inference "
                     "where the program marks inferences, and otherwise by time."};
    case kTurnsWithWatchdog:
      return Wording{
          "turns",
          "The events do not fit the PMU together, where the NMI watchdog holds a counter, so they "
          "take {} turns: by inference where the program marks inferences, and otherwise by time."};
    case kSomeKindsOfCore:
      return Wording{"some-kinds-of-core", "Only some kinds of core here count {}."};
    case kNoSamples:
      return Wording{"no-samples",
                     "This PMU counts {} but delivers few or no samples, as some virtual ones do. "
                     "What sampled threads counted is unattributed; --mode exact counts the "
                     "threads that have markers."};
    case kCannotSample:
      return Wording{"cannot-sample",
                     "What some threads counted of {} is unattributed. They cannot be "
                     "sampled, because {}."};
    case kBriefThreads:
      return Wording{
          "brief-threads",
          "{} threads ended too soon to be sampled, so the ops that they worked for lack their {}. "
          "A thread pool would have them counted, and so would --mode exact if they begin ops "
          "themselves."};
    case kLateThreads:
      return Wording{
          "late-threads",
          "On a machine of this size, a new thread without markers is counted only from "
          "about a millisecond after it starts. Calls that may lack such work are marked, "
          "and the work is unattributed. A thread pool would avoid that."};
    case kLateChildren:
      return Wording{"late-children",
                     "On a machine of this size, a child process is counted only from about a "
                     "millisecond after it starts, and one that ends sooner may be missing."};
    case kUnreadRings:
      return Wording{"unread-rings", "The calls of some new threads are missing, because {}."};
    case kNoRecords:
      return Wording{"no-records",
                     "Every event is read at the markers, which is slower and leaves the counts of "
                     "threads without markers unattributed, because {}."};
    case kLostRecords:
      return Wording{
          "lost-records",
          "The daemon fell behind the kernel's records; what it missed is unattributed."};
    case kThreadsLeftOut:
      return Wording{"threads-left-out", "Not counted in full: {}, because {}."};
    case kSlowReading:
      return Wording{"slow-reading",
                     "The slower read() serves {}, because the program may lock no more memory; "
                     "raise `ulimit -l`."};
    case kClosedToUser:
      return Wording{
          "closed-to-user",
          "Counting ended where it ran a set-uid program, or otherwise closed itself to its user."};
    case kHeldBack:
      return Wording{"held-back",
                     "The daemon has held its work back, at its user's limit of time_percent."};
    case kChildrenRefused:
      return Wording{"children-refused", "Some child processes were not counted, because {}."};
    case kChildrenUnlisted:
      return Wording{"children-unlisted", "{} more child processes are not listed{}."};
    default:
      return std::nullopt;
  }
}

// What is missing where Linux refuses perf_event_open.
std::optional<Wording> of_refusals(Caveat::Kind kind) {
  using enum Caveat::Kind;
  switch (kind) {
    case kRefused:
      return Wording{"no-perf-events",
                     "Missing: {}hot code, kernels and waits that no marker shows, because {}."};
    case kNoAccounts:
      return Wording{"no-accounts",
                     "Its ops lack CPU time and page faults, because its opstat.h is too old to "
                     "count them without perf_event_open; build it with the current one."};
    case kPolledChildren:
      return Wording{"polled-children",
                     "Without perf_event_open, a child process that has no markers and lives under "
                     "50 ms may be missing."};
    default:
      return std::nullopt;
  }
}

// What the program did, and what the viewers asked for.
std::optional<Wording> of_program_and_viewers(Caveat::Kind kind) {
  using enum Caveat::Kind;
  switch (kind) {
    case kNoMoreNames:
      return Wording{"no-more-names", "It gets no more names, because {}."};
    case kNoMoreRows:
      return Wording{
          "no-more-rows",
          "Its further shapes, threads, phases and paths share \"(other)\", because {}."};
    case kCatalogFull:
      return Wording{
          "catalog-full",
          "The program's names are past their limit of 32 MB; the later ones are ignored."};
    case kBrokenProtocol:
      return Wording{
          "broken-protocol",
          "The program's later markers are ignored, because {}. Does it overwrite memory?"};
    case kNamesOverflowed:
      return Wording{"names-overflowed",
                     "The program is past the limits on names: the later ones share \"(other)\"."};
    case kSpoiledInferences:
      return Wording{"spoiled-inferences",
                     "Inferences that did not end or that lost calls are in no mean: {}."};
    case kEmptyInferences:
      return Wording{"empty-inferences",
                     "Inferences in which the adapter saw no op are in the means too: {}. They "
                     "failed at once, or ran in a way that it does not hook."};
    case kBudget:
      return Wording{
          "budget",
          "To keep within --overhead, ops were marked in {} of {} steady inferences, and "
          "their figures are estimates for all. `--every 1` marks every inference."};
    case kNoStandIn:
      return Wording{"no-stand-in",
                     "The ops' figures are too low. Inferences whose ops were not marked, and for "
                     "which no marked one could stand in: {}."};
    case kBusyBetweenOps:
      return Wording{
          "busy-between-ops",
          "Thread {} ({}) has no markers, so it counts as a worker, with {}% of the ops' "
          "CPU time. But it is as busy between ops as in them. If it is no worker, use "
          "--scope thread."};
    case kFromAdapter:
      return Wording{"adapter", "{}"};
    case kEvery:
      return Wording{"every",
                     "One steady inference in {} is counted (--every). In the others their thread "
                     "marks nothing, and its counts are unattributed."};
    case kEveryForATime:
      return Wording{"every",
                     "For a time, a viewer had only some inferences counted (--every). In the "
                     "others their thread marks nothing, and its counts are unattributed."};
    case kNoRoomForEvent:
      return Wording{
          "event-left-out",
          "There is no room for {}: the service and all viewers may have {} events together."};
    case kEventNotGiven:
      return Wording{"event-left-out",
                     "The daemon could not begin to count {} in this process, most likely at one "
                     "of its limits; its log has the cause."};
    case kOptionsOfRun:
      return Wording{"options-ignored",
                     "The options of its `opstat run` hold, not those of this command."};
    case kNeedsPid:
      return Wording{"options-ignored", "With --pid it would be counted."};
    case kNotOwner:
      return Wording{"options-ignored", "Only its owner and root can change how it is counted."};
    case kViewOnly:
      return Wording{"options-ignored",
                     "This certificate may view it, but not change how it is counted."};
    default:
      return std::nullopt;
  }
}

// What a capture or a simulation leaves out.
std::optional<Wording> of_captures(Caveat::Kind kind) {
  using enum Caveat::Kind;
  switch (kind) {
    case kNoInferences:
      return Wording{"bounds",
                     "No inference was marked, so --warmup and --iterations leave nothing out, and "
                     "--duration has no start."};
    case kNothingAfterWarmUp:
      return Wording{"bounds", "Nothing is left after the warm-up of {}: inferences begun: {}."};
    case kChosenInferences:
      return Wording{"bounds", "Only {} counted."};
    case kFewerInferences:
      return Wording{"bounds", "Only {} counted, not the {} asked for."};
    case kSlowCapture:
      return Wording{"slow-capture",
                     "The capture was not written as fast as calls came, so some are lost."};
    case kCutOff:
      return Wording{"cut-off", "The capture is cut off, so its later calls are missing."};
    case kShortFlightRecord:
      return Wording{"short-flight-record",
                     "The flight recorder did not reach back as far as was asked."};
    case kEndedAtDuration:
      return Wording{"bounds", "Counting ended at --duration, before the command did."};
    case kSimulated:
      return Wording{"simulated",
                     "Simulated by Callgrind, which has two levels of cache, no prefetcher, and "
                     "runs one thread at a time."};
    case kStaticProgram:
      return Wording{"static-program",
                     "The markers of a statically linked program cannot be simulated."};
    case kChildNotSimulated:
      return Wording{"child-not-simulated",
                     "Its child {} was killed or still runs, and has no counts."};
    case kUnknownInstruction:
      return Wording{"unknown-instruction",
                     "Valgrind met an instruction that it does not know; build the program without "
                     "AVX-512 or SVE."};
    default:
      return std::nullopt;
  }
}

Wording wording_of(Caveat::Kind kind) {
  for (const auto group : {of_counting, of_refusals, of_program_and_viewers}) {
    if (const std::optional<Wording> wording = group(kind)) return *wording;
  }
  return of_captures(kind).value();
}

}  // namespace

std::string_view Caveat::name() const { return wording_of(kind).name; }

std::string Caveat::text() const {
  fmt::dynamic_format_arg_store<fmt::format_context> store;
  for (const std::string& argument : arguments) store.push_back(argument);
  return fmt::vformat(wording_of(kind).format, store);
}

void Caveat::add_to(v1::Process& out) const {
  v1::Caveat& added = *out.add_caveats();
  added.set_kind(std::string(name()));
  added.mutable_arguments()->Add(arguments.begin(), arguments.end());
  added.set_text(text());
  out.add_notes(added.text());
}

}  // namespace opstat::profile
