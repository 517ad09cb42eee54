#include "client/commands/comparer.h"

#include "client/commands/output.h"
#include "client/render/data/diff_data.h"
#include "client/render/formatting.h"
#include "client/render/html/html.h"
#include "client/render/printer.h"
#include "client/render/table/diff_table.h"
#include "os/output_file.h"
#include "os/text.h"

namespace opstat::client {

int cannot_compare(const Error& error) {
  std::string text;
  for (const std::string_view line : os::split(error.message, '\n'))
    text += (text.empty() ? "" : "\n") + os::printable(line);
  return complain({text}, kCannotCompare);
}

Result<Comparer> Comparer::prepare(const DiffOptions& options, const Query& query) {
  if (const auto valid = check_choices(query); !valid) return fail(valid.error());
  Comparer comparer;
  comparer.options_ = options;
  comparer.query_ = query;
  comparer.query_.compares_limits = true;
  if (!query.by) comparer.query_.by = kByLayer;
  for (const std::string& text : options.rules) {
    const auto rule = Rule::parse(text);
    if (!rule) return fail(rule.error());
    comparer.rules_.push_back(*rule);
  }
  return comparer;
}

Result<> Comparer::add(size_t side, const v1::Report& report) {
  return Run::of(report, query_).map([&](Run run) { sides_[side].push_back(std::move(run)); });
}

void Comparer::keep_rounds(size_t rounds) {
  for (std::vector<Run>& side : sides_) side.resize(rounds);
}

Result<Comparison> Comparer::compare() const {
  auto comparison = Comparison::of(
      sides_,
      {options_.per_inference, !query_.filter.empty() || !query_.op.empty(), query_.by == kByType});
  if (!comparison) return comparison;
  std::vector<std::string> asked;
  if (!options_.metric.empty()) asked.push_back(options_.metric);
  for (const Rule& rule : rules_) asked.push_back(rule.metric);
  std::optional<size_t> lead;
  for (const std::string& name : asked) {
    const auto metric = comparison->find_metric(name);
    if (!metric) return fail(metric.error());
    lead = lead.value_or(*metric);
  }
  comparison->rank_by(lead.value_or(0));
  return comparison;
}

std::string Comparer::text_of(const Comparison& comparison, const Gate& gate) const {
  const std::array sides{options_.old_side, options_.new_side};
  if (query_.format == Format::kJson) return diff_json(comparison, gate);
  if (query_.format == Format::kCsv) return diff_csv(comparison);
  if (query_.format == Format::kHtml) return html_of(comparison, gate, sides, query_);
  Page page = diff_table(comparison, sides, query_);
  for (const std::string& line : verdict_lines(comparison, gate)) page += Page::note(line);
  return text_in(query_.format, page);
}

int Comparer::print() const {
  const auto comparison = compare();
  if (!comparison) return cannot_compare(comparison.error());
  const auto gate = Gate::judge(rules_, *comparison, options_.force);
  if (!gate) return cannot_compare(gate.error());
  if (print_out(text_of(*comparison, *gate)) != 0) return kCannotCompare;
  // Where the output goes to a file, the log must still say why the job failed.
  if (!is_for_people(query_.format) || !os::is_same_file(STDOUT_FILENO, STDERR_FILENO)) {
    for (const std::string& line : verdict_lines(*comparison, *gate))
      complain({os::printable(line)}, 0);
  }
  return gate->exit_code();
}

}  // namespace opstat::client
