#include "adapters/iree/dispatches.h"

#include <opstat/adapter.h>

#include <utility>

#include "adapters/common/choice.h"
#include "adapters/common/memo.h"

namespace opstat::adapters::iree {
namespace {

std::atomic<bool> hooks_are_called = false;

uint64_t weight_of(const Dispatch& dispatch) {
  return 1 + (dispatch.work_ns ? dispatch.work_ns : dispatch.end_ns - dispatch.begin_ns);
}

// Nothing says which thread ran which. So they share their time in turn, each by its work.
void report_overlapping(std::span<const Dispatch> dispatches, uint64_t end_ns) {
  double weights = 0;
  for (const Dispatch& each : dispatches) weights += static_cast<double>(weight_of(each));
  uint64_t time = dispatches.front().begin_ns;
  const double ns_per_weight = static_cast<double>(end_ns - time) / weights;
  for (const Dispatch& each : dispatches) {
    const auto ns = static_cast<uint64_t>(static_cast<double>(weight_of(each)) * ns_per_weight);
    const uint64_t begin_ns = std::exchange(time, time + ns);
    opstat_set_role(each.op, OPSTAT_ESTIMATED);
    opstat_span(each.op, begin_ns, time);
  }
}

void report_spans(std::span<Dispatch> dispatches) {
  std::sort(dispatches.begin(), dispatches.end(),
            [](const Dispatch& a, const Dispatch& b) { return a.begin_ns < b.begin_ns; });
  while (!dispatches.empty()) {
    const Dispatch& first = dispatches.front();
    uint64_t end_ns = first.end_ns;
    size_t count = 1;
    for (; count < dispatches.size() && dispatches[count].begin_ns < end_ns; ++count)
      end_ns = std::max(end_ns, dispatches[count].end_ns);
    count == 1 ? opstat_span(first.op, first.begin_ns, end_ns)
               : report_overlapping(dispatches.first(count), end_ns);
    dispatches = dispatches.subspan(count);
  }
}

struct StringView {
  const char* data;
  size_t size;
};

// The start of iree_hal_executable_library_v0_t, of version 6.
struct Library {
  const uint32_t* version;
  const void* imports[2];
  uint32_t functions;
  const void* tables[4];
  const char* const* names;
};

Memo workgroups;
thread_local opstat_op workgroup = 0;

opstat_op workgroup_of(const Library& library, size_t ordinal) {
  constexpr uint32_t kVersion = 6;
  if (*library.version != kVersion || !library.names) {
    if (!hooks_are_called)
      complain("this IREE executable has no names, or is not of version 6; its hooks mark nothing");
    return 0;
  }
  const std::string_view name = library.names[ordinal];
  return workgroups.find(Hash().text(name), [&] {
    opstat_runtime("IREE", "");
    opstat_note("IREE's call hooks mark workgroups: each of a dispatch's is one call.");
    return define_dispatch(name);
  });
}

}  // namespace

// "main_dispatch_3_matmul_64x64x64_f32" has the type "matmul".
opstat_op define_dispatch(std::string_view name) {
  const std::string_view summary = split_at(split_at(name, "_dispatch_").second, "_").second;
  size_t end = 0;
  for (; end + 1 < summary.size(); ++end) {
    const std::string_view word = split_at({&summary[end + 1], &summary.back() + 1}, "_").first;
    const bool sized = word.find_first_of("0123456789D") == 0 &&
                       (word.find('x') != word.npos || word.find('d') == word.npos);
    if (summary[end] == '_' && sized) break;
  }
  const std::string_view type(summary.data(), end + 1 < summary.size() ? end : summary.size());
  return opstat_define(Text<4097>(name).c_str(), Text<>(type.empty() ? "dispatch" : type).c_str());
}

void report_inference(std::span<Dispatch> dispatches) {
  opstat_inference_begin(0);
  if (!hooks_are_called) report_spans(dispatches);
  opstat_inference_end();
  opstat_expect(OPSTAT_EXPECT_INFERENCE);
}

// A runtime that is built with IREE_HAL_EXECUTABLE_LIBRARY_CALL_HOOK calls these, if they exist.
OPSTAT_EXPORT void iree_hal_executable_library_call_hook_begin(StringView /*executable*/,
                                                               const Library* library,
                                                               size_t ordinal) {
  static std::atomic<int> wanted = -1;
  if (wanted < 0) wanted = is_wanted("iree");
  if (!wanted) return;
  workgroup = workgroup_of(*library, ordinal);
  if (!hooks_are_called) hooks_are_called = true;
  opstat_begin(workgroup);
}

OPSTAT_EXPORT void iree_hal_executable_library_call_hook_end(StringView /*executable*/,
                                                             const Library* /*library*/,
                                                             size_t /*ordinal*/) {
  opstat_end(workgroup);
}

}  // namespace opstat::adapters::iree
