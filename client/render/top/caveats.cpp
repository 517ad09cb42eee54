#include "client/render/top/caveats.h"

#include <fmt/format.h>

#include <set>

#include "client/model/numbers.h"
#include "client/model/thread_shares.h"
#include "client/render/table/headings.h"
#include "client/render/table/notes.h"
#include "client/render/top/op_fields.h"

namespace opstat::client::top {
namespace {

std::string fallback_of(const Listing& listing) {
  if (listing.view.order.is_as_asked) return "";
  const std::optional<SortKey>& wanted = listing.query.sort;
  return fmt::format("Ranked by {}: no count of {}. ", order_in_words(listing.view),
                     wanted ? wanted->name : "cache misses");
}

std::string marks_of(const Listing& listing) {
  std::set<std::string> methods;
  bool partial = false;
  bool unknown = false;
  const auto look_at = [&](const std::vector<ReportRow>& rows) {
    for (const ReportRow& row : rows) {
      for (const std::optional<Sum>& sum : row.counts) {
        if (sum && !is_exact(sum->method)) methods.insert(v1::Method_Name(sum->method));
        partial = partial || (sum && sum->is_lower_bound());
        unknown = unknown || (sum && sum->is_estimate() && !sum->error && !sum->is_lower_bound());
      }

      unknown = unknown || parallel_efficiency(listing.view, row).is_unknown();
      const MetricInputs inputs = MetricInputs::of(listing.view, row);
      for (const Metric& metric : all_metrics()) {
        const Quantity figure = metric.compute(inputs);
        unknown = unknown || figure.is_unknown();
        partial = partial || figure.is_lower_bound();
      }
    }
  };
  look_at(listing.view.rows);
  look_at(closing_rows(listing));
  std::vector<std::string> words;
  words.reserve(methods.size());
  for (const std::string& method : methods) words.push_back(word_for(method));
  return (words.empty() ? "" : fmt::format("~ is {}. ", fmt::join(words, " or "))) +
         (partial ? "> is a lower bound. " : "") + (unknown ? "? is not known. " : "");
}

}  // namespace

std::string caveats_of(const Listing& listing) {
  const v1::Process& process = *listing.process;
  if (process.mode() == v1::MODE_OFF) return "Counting is off; `opstat top --pid` turns it on.";
  std::string text;
  if (process.lost_calls()) text += fmt::format("Lost {}. ", plural(process.lost_calls(), "call"));
  if (const v1::Coverage& covered = process.coverage();
      covered.is_small() && process.has_markers()) {
    text += fmt::format("Ops cover only {} of the CPU time; c shows the hot code. ",
                        share_text(covered.in_ops_ns(), covered.cpu_ns()));
  }
  text += marks_of(listing) + fallback_of(listing);
  if (process.every() > 1) text += fmt::format("Ops are of 1 inference in {}. ", process.every());
  if (std::ranges::any_of(process.summaries(), &v1::Summary::unmarked_iterations))
    text += "Ops are estimated from some inferences. ";
  const auto unavailable = static_cast<uint64_t>(
      std::count_if(process.events().begin(), process.events().end(),
                    [](const v1::Event& event) { return !event.available(); }));
  if (unavailable) text += plural(unavailable, "event") + " unavailable. ";
  const auto notes = static_cast<uint64_t>(process.notes_size()) + !process.misuses().empty();
  if (notes) text += plural(notes, "note") + ". ";
  return text.empty() ? "" : text + "n says more.";
}

}  // namespace opstat::client::top
