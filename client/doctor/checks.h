// What `opstat doctor` concludes from what it found. It makes no system call.
#pragma once

#include <string>
#include <vector>

#include "client/doctor/examination.h"

namespace opstat::client {

struct Check {
  enum class Verdict : uint8_t { kOk, kNote, kSkipped, kFault };

  std::string subject;
  Verdict verdict = Verdict::kOk;
  std::string text;
  std::string remedy{};
};

// Those of the settings, and then those of the known answers.
std::vector<Check> check(const Examination& found);
std::vector<Check> check_known_answers(const Examination& found);

// "ok", "note", "skipped" or "fault".
const char* word_of(Check::Verdict verdict);

// Whether a self-test has a count of an event. The error says why it has none.
Result<> check_counted(const Examination::Run& run, std::string_view event);
// Why Linux has opened no event at all for the self-test. It is empty if it has opened some.
std::string why_not_opened(const Examination& found);

}  // namespace opstat::client
