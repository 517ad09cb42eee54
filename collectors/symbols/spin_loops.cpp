#include "collectors/symbols/spin_loops.h"

#include <algorithm>
#include <array>

namespace opstat::collectors {

bool is_pool_library(std::string_view path) {
  constexpr std::array<std::string_view, 6> kLibraries{"libgomp",  "libomp", "libomp5",
                                                       "libiomp5", "libtbb", "libpthreadpool"};
  const std::string_view file = path.substr(path.rfind('/') + 1);
  // A wheel's copy has a hash after a hyphen.
  return std::count(kLibraries.begin(), kLibraries.end(),
                    file.substr(0, file.find_first_of(".-"))) > 0;
}

bool is_spin_function(std::string_view mangled_name) {
  constexpr std::array<std::string_view, 10> kStarts{
      "sched_yield",
      "__sched_yield",
      "gomp_barrier_wait",
      "gomp_team_barrier_wait",
      "ggml_barrier",
      "ggml_graph_compute_poll_for_work",
      "ggml_graph_compute_secondary_thread",
      "wait_for_new_command",
      "wait_worker_threads",  // pthreadpool's
      "_ZN3tbb6detail2r115task_dispatcher21receive_or_steal_task"};
  // Eigen's pool, which TensorFlow has, and ONNX Runtime's copy of it.
  constexpr std::array<std::string_view, 6> kMembers{"10WorkerLoop",  "5Steal",   "10LocalSteal",
                                                     "11GlobalSteal", "7PopBack", "8PopFront"};
  const auto has = [&](std::string_view part) {
    return mangled_name.find(part) != std::string_view::npos;
  };
  if (mangled_name.starts_with("_ZN5Eigen") ||
      mangled_name.starts_with("_ZN11onnxruntime11concurrency"))
    return (has("ThreadPoolTempl") || has("RunQueue")) &&
           std::any_of(kMembers.begin(), kMembers.end(), has);
  return std::any_of(kStarts.begin(), kStarts.end(),
                     [&](auto start) { return mangled_name.starts_with(start); });
}

// A hint is slow, so nearly all of its loop's samples fall on it or just after.
bool is_at_spin_hint(const os::Fd& file, uint64_t offset) {
#ifdef __x86_64__
  constexpr std::array<uint16_t, 1> kHints{0x90f3};  // pause
#else
  constexpr std::array<uint32_t, 3> kHints{0xd503203f, 0xd503205f, 0xd5033fdf};  // yield, wfe, isb
#endif
  std::array<decltype(kHints)::value_type, 2> code{};
  return pread(file.get(), code.data(), sizeof code, static_cast<off_t>(offset - sizeof code[0])) ==
             sizeof code &&
         std::find_first_of(code.begin(), code.end(), kHints.begin(), kHints.end()) != code.end();
}

}  // namespace opstat::collectors
