#include "client/render/top/board.h"

#include <algorithm>

namespace opstat::client::top {
namespace {

std::optional<double> cpu_rate(const v1::Process& process) {
  const auto sum = total_of(process, KnownEvents(process).cpu_time);
  return sum ? std::optional(static_cast<double>(sum->self) / seconds_of(process)) : std::nullopt;
}

bool has_calls(const v1::Process& process) {
  return std::any_of(process.rows().begin(), process.rows().end(),
                     [](const v1::Row& row) { return row.calls() > 0; });
}

void update(Board::Entry& entry, v1::Process process, const Query& query) {
  using State = Board::Entry::State;
  entry.state = process.running() ? State::kRunning : State::kEnded;
  entry.missed = 0;
  // A process's last moments are often only its exit.
  if (!process.running() && entry.process && has_calls(*entry.process) && !has_calls(process))
    return;
  entry.process = std::make_shared<const v1::Process>(std::move(process));
  for (const v1::Summary& part : entry.process->parts()) {
    if (!part.phase().empty() && entry.phases.size() < 64) entry.phases.insert(part.phase());
  }
  entry.cpu.add(cpu_rate(*entry.process));
  entry.trends.add(entry.process, query);
}

}  // namespace

void Board::add(v1::Report report, const Query& query, const std::string& kept) {
  constexpr size_t kLingers = 10;
  ++reports;
  std::map<std::string, Entry> by_id;
  for (Entry& entry : entries) {
    ++entry.missed;
    if (entry.is_running()) entry.state = Entry::State::kGone;
    const std::string id = entry.process->id();
    if (entry.missed <= kLingers || id == kept) by_id[id] = std::move(entry);
  }
  for (v1::Process& process : *report.mutable_processes()) {
    if (process.summaries().empty()) continue;
    Entry& entry = by_id[process.id()];
    update(entry, std::move(process), query);
  }
  entries.clear();
  for (auto& [id, entry] : by_id) entries.push_back(std::move(entry));
  const auto place = [](const Entry& entry) {
    return std::tuple(!entry.is_running(), !entry.process->has_markers(), entry.process->pid());
  };
  std::stable_sort(entries.begin(), entries.end(),
                   [&](const Entry& a, const Entry& b) { return place(a) < place(b); });
  report.clear_processes();
  machine = std::move(report);
}

const Board::Entry* Board::find(const std::string& id) const {
  const auto found = std::find_if(entries.begin(), entries.end(),
                                  [&](const Entry& entry) { return entry.process->id() == id; });
  return found == entries.end() ? nullptr : &*found;
}

const Board::Entry& Board::busiest() const {
  const auto worth = [](const Entry& entry) {
    return std::tuple(entry.is_running() && entry.process->has_markers(),
                      entry.process->has_markers(), entry.is_running(), cpu_rate(*entry.process));
  };
  return *std::max_element(entries.begin(), entries.end(),
                           [&](const Entry& a, const Entry& b) { return worth(a) < worth(b); });
}

std::optional<Sum> total_of(const v1::Process& process, std::optional<size_t> event) {
  for (const v1::Balance& balance : process.summaries(0).balances()) {
    if (balance.event() == event) return balance_sum(balance, &v1::Balance::total);
  }
  return std::nullopt;
}

}  // namespace opstat::client::top
