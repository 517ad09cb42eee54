#include "daemon/serve/report_parts.h"

#include "collectors/events/describe.h"
#include "daemon/trust/users.h"

namespace opstat::daemon {
namespace {

// A build has hundreds of processes without markers, and reading the symbols of each takes long. So
// unasked, only the busiest has its code listed, and none beside a process with markers.
void spare_helpers_code(std::vector<ProcessSnapshot>& processes) {
  const auto best = std::ranges::max_element(processes, {}, [](const ProcessSnapshot& each) {
    return std::pair(each.out.has_markers(), each.cpu_ns);
  });
  for (ProcessSnapshot& process : processes) {
    if (process.context.rows.code_if_uncovered && !process.out.has_markers() && &process != &*best)
      process.code.reset();
  }
}

}  // namespace

// Each part has the window so far, and merging the parts keeps the last one's.
void ReportParts::send() {
  collectors::describe_window(std::min(job_.start_ns, os::now_ns()), job_.end_ns,
                              *part_.mutable_report());
  is_open_ = is_open_ && write_(part_);
  part_.Clear();
  bytes_ = 0;
}

void ReportParts::make_room(size_t bytes, const std::string& id) {
  // One op can add 2.1 MB to this: 64 details, with every byte escaped.
  constexpr size_t kPartBytes = 1 << 19;
  if (bytes_ + bytes >= kPartBytes) {
    send();
    part_.mutable_report()->add_processes()->set_id(id);
  }
  bytes_ += bytes;
}

void ReportParts::take(v1::Process& process, bool is_first) {
  v1::Process lists;
  lists.mutable_ops()->Swap(process.mutable_ops());
  lists.mutable_rows()->Swap(process.mutable_rows());
  lists.mutable_part_rows()->Swap(process.mutable_part_rows());
  lists.mutable_misuses()->Swap(process.mutable_misuses());
  auto& processes = *part_.mutable_report()->mutable_processes();
  if (is_first) {
    lists.mutable_threads()->Swap(process.mutable_threads());
    lists.mutable_code()->Swap(process.mutable_code());
    process.set_user(user_name(process.uid()));
    *processes.Add() = process;
    make_room(process.ByteSizeLong(), process.id());
    lists.mutable_threads()->Swap(process.mutable_threads());
    lists.mutable_code()->Swap(process.mutable_code());
  }
  move_all(*lists.mutable_ops(), &v1::Process::mutable_ops, process.id());
  move_all(*lists.mutable_rows(), &v1::Process::mutable_rows, process.id());
  move_all(*lists.mutable_part_rows(), &v1::Process::mutable_part_rows, process.id());
  move_all(*lists.mutable_misuses(), &v1::Process::mutable_misuses, process.id());
}

template <typename List>
void ReportParts::move_all(List& list, List* (v1::Process::*to)(), const std::string& id) {
  for (auto& item : list) {
    make_room(item.ByteSizeLong(), id);
    v1::Process& current = *part_.mutable_report()->mutable_processes()->rbegin();
    (current.*to)()->Add()->Swap(&item);
  }
}

bool ReportParts::add(std::vector<ProcessSnapshot> processes, bool with_lines) {
  const auto take_rest = [&](v1::Process& out) {
    take(out, false);
    move_all(*out.mutable_threads(), &v1::Process::mutable_threads, out.id());
    move_all(*out.mutable_code(), &v1::Process::mutable_code, out.id());
  };
  collectors::Naming naming;
  // Processes share binaries, whose symbols are then read once. But their rows must wait for that.
  const bool names_first = processes.size() > 1 && processes.front().code &&
                           !processes.front().context.rows.code_if_uncovered;
  spare_helpers_code(processes);
  for (ProcessSnapshot& process : processes) {
    bool is_first = true;
    process.describe(naming, [&] {
      if (!names_first) take(process.out, std::exchange(is_first, false));
    });
    if (names_first) continue;
    std::exchange(naming, {}).finish(with_lines);
    take_rest(process.out);
  }
  naming.finish(with_lines);
  for (size_t index = 0; names_first && index < processes.size(); ++index) {
    take(processes[index].out, true);
    take_rest(processes[index].out);
  }
  return is_open_;
}

bool ReportParts::finish() {
  part_.set_last(true);
  send();
  return is_open_;
}

}  // namespace opstat::daemon
