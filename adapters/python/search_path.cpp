// Puts $OPSTAT_PYTHONPATH in front of a Python's PYTHONPATH. It is for where variables can be
// replaced but not extended: a pod that set PYTHONPATH itself would lose that of its image.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

// NOLINTNEXTLINE(readability-identifier-naming): Python's name
extern "C" __attribute__((weak, visibility("default"))) void Py_Initialize();

namespace opstat::adapters {
namespace {

// Only in a Python: a shell may have a setenv of its own, which is not ready before its main().
__attribute__((constructor)) void extend_python_path() {
  const char* ours = secure_getenv("OPSTAT_PYTHONPATH");
  if (!ours || !*ours || !Py_Initialize) return;
  const char* given = secure_getenv("PYTHONPATH");
  if (!given) given = "";
  const std::string_view list = given;
  if (list.starts_with(ours) && std::strcspn(given, ":") == std::strlen(ours)) return;
  char* both = nullptr;
  if (asprintf(&both, "%s%s%s", ours, list.empty() ? "" : ":", given) < 0) return;
  setenv("PYTHONPATH", both, 1);  // NOLINT(concurrency-mt-unsafe): before main()
  std::free(both);
}

}  // namespace
}  // namespace opstat::adapters
