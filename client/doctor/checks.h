// What `opstat doctor` concludes from what it found. It makes no system call.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "opstat/v1/report.pb.h"

namespace opstat::client {

struct Findings {
  std::string cpu;
  bool has_pmu = false;
  bool hybrid = false;
  int paranoid = 0;
  bool privileged = false;  // this process may count at that level all the same
  bool seccomp = false;
  bool watchdog = false;
  std::string register_switch;  // the command that turns register access on; empty if it is on
  uint64_t lockable_bytes = 0;
  uint64_t descriptors = 0;
  std::string service_folder;
  bool service = false;
  bool by_broker = false;  // the self-test was counted by the service, or through sudo
  std::optional<v1::Process> self_test;
  std::string no_self_test;  // why not
};

struct Check {
  enum class Verdict : uint8_t { kOk, kNote, kSkipped, kFault };

  std::string subject;
  Verdict verdict = Verdict::kOk;
  std::string text;
  std::string remedy{};
};

std::vector<Check> check(const Findings& found);

}  // namespace opstat::client
