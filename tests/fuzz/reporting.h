#pragma once

#include "opstat/v1/report.pb.h"
#include "profile/capture/encoder.h"
#include "profile/report/profile.h"
#include "tests/fuzz/target.h"

namespace opstat::fuzz {

// A profile with faults, CPU time and one event that markers read, and with each kind of viewer.
struct Reporting {
  explicit Reporting(bool by_accounts = false) : profile(layout(by_accounts), true, 0) {
    profile.add_viewer(1, 0);
    profile.add_viewer(2, encoder);
  }

  static profile::EventLayout layout(bool by_accounts) {
    profile::EventLayout made;
    made.count = 3;
    made.faults = 0;
    made.cpu_time = 1;
    made.group = profile::bit(2);
    made.by_accounts = by_accounts;
    return made;
  }

  void report(profile::ViewerId viewer) {
    profile::ReportContext context;
    context.available = 7;
    v1::Process described;
    const profile::Snapshot snapshot = profile.snapshot(viewer, context, described);
    describe(snapshot, context, described);
    expect(v1::Process().ParseFromString(described.SerializeAsString()),
           "a viewer can parse the report");
  }

  void finish() {
    profile.finish();
    encoder.seal();
    report(profile::kWholeLife);
    report(1);
  }

  profile::Encoder encoder{0, 0, [](const profile::Block&) {}};
  profile::Profile profile;
};

}  // namespace opstat::fuzz
