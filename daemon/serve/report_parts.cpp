#include "daemon/serve/report_parts.h"

#include "opstat/v1/service.pb.h"

namespace opstat::daemon {

bool split_report(v1::Report& report, const std::function<bool(const v1::ReportPart&)>& write) {
  // One op can add 2.1 MB to this: 64 details, with every byte escaped.
  constexpr size_t kPartBytes = 1 << 20;
  google::protobuf::RepeatedPtrField<v1::Process> processes;
  processes.Swap(report.mutable_processes());
  v1::ReportPart part;
  *part.mutable_report() = report;
  size_t bytes = 0;
  bool open = true;

  for (v1::Process& process : processes) {
    v1::Process lists;
    lists.mutable_ops()->Swap(process.mutable_ops());
    lists.mutable_rows()->Swap(process.mutable_rows());
    lists.mutable_threads()->Swap(process.mutable_threads());
    lists.mutable_misuses()->Swap(process.mutable_misuses());
    lists.mutable_code()->Swap(process.mutable_code());
    v1::Process* current = part.mutable_report()->add_processes();
    *current = process;

    const auto make_room = [&](size_t added) {
      bytes += added;
      if (bytes < kPartBytes) return;
      open = open && write(part);
      part.Clear();
      current = part.mutable_report()->add_processes();
      current->set_id(process.id());
      bytes = added;
    };
    const auto move_all = [&](auto& list, auto add) {
      for (auto& item : list) {
        make_room(item.ByteSizeLong());
        (current->*add)()->Swap(&item);
      }
    };
    make_room(process.ByteSizeLong());
    move_all(*lists.mutable_ops(), &v1::Process::add_ops);
    move_all(*lists.mutable_rows(), &v1::Process::add_rows);
    move_all(*lists.mutable_threads(), &v1::Process::add_threads);
    move_all(*lists.mutable_misuses(), &v1::Process::add_misuses);
    move_all(*lists.mutable_code(), &v1::Process::add_code);
  }
  part.set_last(true);
  return open && write(part);
}

}  // namespace opstat::daemon
