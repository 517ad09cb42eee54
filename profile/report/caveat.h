// What a reader must know to trust a report. A caveat is a kind with arguments, and caveat.cpp has
// the words for every kind, and the name that programs know it by.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

namespace opstat::v1 {
class Process;
}

namespace opstat::profile {

struct Caveat {
  enum class Kind : uint8_t {
    kTurns,
    kTurnsWithWatchdog,
    kSomeKindsOfCore,
    kNoSamples,
    kCannotSample,
    kBriefThreads,
    kLateThreads,
    kLateChildren,
    kUnreadRings,
    kNoMoreRows,
    kNoRecords,
    kRefused,
    kNoAccounts,
    kPolledChildren,
    kLostRecords,
    kThreadsLeftOut,
    kSlowReading,
    kClosedToUser,
    kNoMoreNames,
    kHeldBack,
    kCatalogFull,
    kBrokenProtocol,
    kNamesOverflowed,
    kSpoiledInferences,
    kEmptyInferences,
    kBudget,
    kNoStandIn,
    kBusyBetweenOps,
    kFromAdapter,
    kEvery,
    kEveryForATime,
    kNoRoomForEvent,
    kEventNotGiven,
    kOptionsOfRun,
    kNeedsPid,
    kNotOwner,
    kViewOnly,
    kChildrenRefused,
    kChildrenUnlisted,
    kNoInferences,
    kNothingAfterWarmUp,
    kChosenInferences,
    kFewerInferences,
    kSlowCapture,
    kCutOff,
    kShortFlightRecord,
    kEndedAtDuration,
    kSimulated,
    kStaticProgram,
    kChildNotSimulated,
    kUnknownInstruction,
  };

  template <typename... Arguments>
  explicit Caveat(Kind its_kind, const Arguments&... given)
      : kind(its_kind), arguments{fmt::to_string(given)...} {}

  std::string_view name() const;
  std::string text() const;
  // Adds it to the process's caveats, and its text to the notes.
  void add_to(v1::Process& out) const;

  Kind kind;
  std::vector<std::string> arguments;
};

template <typename... Arguments>
void add_caveat(v1::Process& out, Caveat::Kind kind, const Arguments&... arguments) {
  Caveat(kind, arguments...).add_to(out);
}

}  // namespace opstat::profile
