#include <map>

#include "tests/fuzz/target.h"

namespace opstat::fuzz {
namespace {

std::map<std::string, void (*)(Bytes)>& targets() {
  static std::map<std::string, void (*)(Bytes)> all;
  return all;
}

}  // namespace

Target::Target(const char* name, void (*run)(Bytes)) noexcept { targets()[name] = run; }

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const char* const kName = secure_getenv("OPSTAT_FUZZ_TARGET");
  expect(kName && targets().contains(kName), "OPSTAT_FUZZ_TARGET names a target");
  targets().at(kName)(Bytes({data, size}));
  return 0;
}

}  // namespace opstat::fuzz
