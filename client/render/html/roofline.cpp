#include "client/render/html/roofline.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <set>

#include "client/model/explain/limit.h"
#include "client/model/explain/multiplies.h"
#include "client/model/explain/roof_lookup.h"
#include "client/render/table/headings.h"
#include "os/text.h"

namespace opstat::client {
namespace {

using nlohmann::json;

constexpr size_t kMostPoints = 500;

double gflops_of(const WorkSum& work) {
  return static_cast<double>(work.flops) / static_cast<double>(work.wall_ns);
}

// Threads beyond the CPUs that were measured raise no roof, unless they had CPUs of their own.
size_t team_of(const View& view, const RoofLookup& roofs) {
  const std::optional<Sum> cpu = view.sum(view.all_ops, view.known.cpu_time);
  if (!cpu) return roofs.largest_team();
  const double busy = static_cast<double>(profile::minus_or_zero(cpu->self, cpu->waiting)) /
                      static_cast<double>(std::max<uint64_t>(view.all_ops.self_ns, 1));
  return std::clamp<size_t>(
      std::max(roofs.largest_team(), static_cast<size_t>(std::min(busy + 0.9, 1e6))), 1,
      std::max<size_t>(view.teams.size(), 1));
}

class Roofline {
 public:
  Roofline(const View& view, const RoofLookup& roofs)
      : view_(view), roofs_(roofs), threads_(team_of(view, roofs)) {
    std::vector<size_t> longest_first(view.rows.size());
    std::iota(longest_first.begin(), longest_first.end(), 0);
    std::ranges::stable_sort(longest_first, std::greater(),
                             [&](size_t index) { return view.rows[index].work.wall_ns; });
    for (const size_t index : longest_first) add_row(index);
    missing_ns_["rows that the table leaves out"] = view.hidden.self_ns;
  }

  json data() const {
    json memory = json::array();
    for (size_t level = 0; level < kMemoryLevels.size(); ++level) {
      if (const double gbps = roofs_.gbps(level, threads_); gbps > 0)
        memory.push_back({{"name", kMemoryLevels[level]}, {"gbps", gbps}});
    }
    return {{"threads", threads_},
            {"memory", std::move(memory)},
            {"compute", compute_roofs()},
            {"points", points_},
            {"missing", missing_text()}};
  }

 private:
  // Null if the row has a point.
  const char* why_missing(const WorkSum& work) const {
    if (!work.is_known() || work.wall_ns == 0) return "rows without known work";
    if (work.flops == 0) return "rows without FLOPs";
    if (work.bytes == 0) return "rows without bytes";
    return points_.size() == kMostPoints ? "the shortest rows, for which it has no room" : nullptr;
  }

  void add_row(size_t index) {
    const ReportRow& row = view_.rows[index];
    // A group has the time of the rows under it.
    const uint64_t own_ns = view_.inclusive || row.depth == 0 ? row.self_ns : 0;
    if (const char* why = why_missing(row.work)) {
      missing_ns_[why] += own_ns;
      return;
    }
    shown_ns_ += own_ns;
    const auto wall_ns = static_cast<double>(row.work.wall_ns);
    json point{
        {"row", index},
        {"name", os::printable(row.name)},
        {"intensity", static_cast<double>(row.work.flops) / static_cast<double>(row.work.bytes)},
        {"gflops", gflops_of(row.work)},
        {"wall", wall_ns / view_.inferences()},
        {"isEstimated", row.work.has_estimated_time || row.estimated_calls > 0}};
    if (const std::optional<Limit> limit = limit_of(row)) {
      point["bound"] = limit->bound_name();
      point["limit"] =
          fmt::format("{:.0f}% of its limit; bound: {}", 100 * limit->share(), limit->bound_text());
    }
    std::optional<Isa> isa = isa_of(row.multiplies);
    if (isa && !isa->is_typical()) isa.reset();
    if (isa) point["kernel"] = os::printable(isa->text());
    points_.push_back(std::move(point));
    note_arithmetic(row, isa);
  }

  void note_arithmetic(const ReportRow& row, const std::optional<Isa>& isa) {
    if (row.source && !row.source->work().types().empty()) {
      types_.insert(row.source->work().types().begin(), row.source->work().types().end());
    } else {
      types_.insert(!row.work.type.empty() ? row.work.type : isa ? roof_type(isa->type) : "f32");
    }
    // Instructions that could not have done the work in that time have not done most of it.
    if (isa && gflops_of(row.work) <= kMostOverRoof * roofs_.gops(isa->name, isa->type, threads_))
      ran_ns_[{isa->name, isa->type}] += isa->cpu_ns;
  }

  json compute_roofs() const {
    constexpr uint64_t kEnoughNs = 15'000'000;  // a stray sample makes no roof
    constexpr double kClearlyLower = 0.9;
    std::map<std::string, json> by_name;
    const auto add = [&](std::string_view isa, std::string_view type, double gops, bool is_best) {
      const std::string name = os::printable(fmt::format("{} {}", isa, type));
      by_name.try_emplace(name, json{{"name", name}, {"gflops", gops}, {"isBest", is_best}});
    };
    double highest = 0;
    for (const std::string_view type : types_) {
      const RoofLookup::Peak peak = roofs_.best(type, threads_);
      const bool stands_in = peak.gops == roofs_.best("f32", threads_).gops;
      add(peak.isa, stands_in ? "f32" : type, peak.gops, true);
      highest = std::max(highest, peak.gops);
    }
    for (const auto& [kind, cpu_ns] : ran_ns_) {
      const double gops = roofs_.gops(kind.first, kind.second, threads_);
      if (cpu_ns >= kEnoughNs && gops < kClearlyLower * highest)
        add(kind.first, roof_type(kind.second), gops, false);
    }
    json roofs = json::array();
    for (auto& [name, roof] : by_name) roofs.push_back(std::move(roof));
    return roofs;
  }

  std::string missing_text() const {
    uint64_t all_ns = shown_ns_;
    for (const auto& [why, ns] : missing_ns_) all_ns += ns;
    if (all_ns == shown_ns_) return "Every row has a point.";
    const std::string start = fmt::format("The chart cannot show {} of the ops' time",
                                          share_text(all_ns - shown_ns_, all_ns));
    std::vector<std::string> parts;
    for (const auto& [why, ns] : missing_ns_) {
      if (ns == all_ns - shown_ns_) return fmt::format("{}, which is in {}.", start, why);
      if (ns > 0) parts.push_back(fmt::format("{} in {}", share_text(ns, all_ns), why));
    }
    return fmt::format("{}: {}.", start, fmt::join(parts, "; "));
  }

  const View& view_;
  const RoofLookup& roofs_;
  size_t threads_;
  json points_ = json::array();
  uint64_t shown_ns_ = 0;
  std::map<std::string_view, uint64_t> missing_ns_;  // by the reason
  std::set<std::string_view> types_;
  Multiplies ran_ns_;
};

}  // namespace

json roofline_of(const View& view, const v1::Roofs& roofs) {
  const RoofLookup lookup(roofs);
  return lookup.is_usable() && has_times(view.process) ? Roofline(view, lookup).data() : json();
}

}  // namespace opstat::client
