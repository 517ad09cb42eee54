#include "client/render/top/process_fields.h"

#include "client/model/numbers.h"
#include "client/render/table/count_cell.h"
#include "client/render/table/process_list.h"
#include "os/text.h"

namespace opstat::client::top {
namespace {

std::string total_rate(const v1::Process& process, std::optional<size_t> event) {
  const auto sum = total_of(process, event);
  return sum ? count_cell(process.events(static_cast<int>(*event)), sum->quantity(),
                          seconds_of(process), {1e7, "%"})
             : "n/a";
}

std::string call_rate(const v1::Process& process) {
  if (!process.has_markers()) return "";
  uint64_t calls = process.lost_calls();
  for (const v1::Row& row : process.rows()) {
    if (row.stage() == v1::STAGE_ALL && row.breakdown() == v1::BREAKDOWN_OP) calls += row.calls();
  }
  // With --every, the other inferences mark nothing.
  return (process.every() > 1 ? ">" : "") +
         count_text(static_cast<double>(calls) / seconds_of(process));
}

std::string state_of(const Board::Entry& entry) {
  if (entry.state == Board::Entry::State::kEnded) return "ended";
  return entry.is_running() ? word_for(v1::Mode_Name(entry.process->mode())) : "gone";
}

}  // namespace

std::vector<Field> process_fields(std::span<const Board::Entry> entries,
                                  const Board::Entry& chosen) {
  using Kind = Column::Kind;
  using Entry = const Board::Entry&;
  std::vector<Field> fields;
  const auto add = [&](std::string heading, Kind kind, int spare, size_t width,
                       const auto& cell) -> Field& {
    Column column{std::move(heading), kind, {}};
    for (Entry entry : entries) column.cells.push_back(cell(entry));
    return fields.emplace_back(Field{std::move(column), spare, width});
  };
  add("  PROCESS", Kind::kText, 0, 16, [&](Entry entry) {
    return (&entry == &chosen ? "▸ " : "  ") +
           os::shorten(os::printable(command_text(*entry.process)), 32) +
           (entry.process->has_pod()
                ? " in " + os::shorten(os::printable(entry.process->pod().name()), 32)
                : "");
  }).shrinks = true;
  add("PID", Kind::kNumber, 0, 7, [](Entry entry) { return std::to_string(entry.process->pid()); });
  add("USER", Kind::kText, 5, 8, [](Entry entry) { return entry.process->user(); }).shrinks = true;
  add("MODE", Kind::kText, 0, 7, state_of);
  add("THREADS", Kind::kNumber, 4, 0,
      [](Entry entry) { return std::to_string(entry.process->thread_count()); });
  add("CALLS/s", Kind::kNumber, 2, 0, [](Entry entry) { return call_rate(*entry.process); });
  if (const auto misses = KnownEvents(*chosen.process).misses) {
    const v1::Event& event = chosen.process->events(static_cast<int>(*misses));
    add(heading_of(event) + "/s", Kind::kNumber, 1, 0, [&](Entry entry) {
      return total_rate(*entry.process, KnownEvents(*entry.process).find(event.generic_name()));
    });
  }
  add("CPU%", Kind::kNumber, 0, 7,
      [](Entry entry) { return total_rate(*entry.process, KnownEvents(*entry.process).cpu_time); });
  add("CPU TREND", Kind::kText, 3, 0, [](Entry entry) { return entry.cpu.text(); }).style =
      Style::kGraph;
  return fields;
}

}  // namespace opstat::client::top
