#include "client/model/query.h"

namespace opstat::client {

v1::RowChoice rows_for(const Query& query) {
  v1::RowChoice rows;
  const bool has_tables = is_for_people(query.format) || query.format == Format::kHtml;
  rows.set_parts(has_tables || query.phase || query.explains);
  rows.set_code_if_uncovered(has_tables && !query.is_of_code() && !query.explains);
  if (query.format != Format::kTable || query.tail > 0 || query.explains) return rows;
  // Any table has layers and work from the paths, and its title and PAR from the threads.
  for (const v1::Breakdown by :
       {v1::BREAKDOWN_PATH, v1::BREAKDOWN_THREAD, query.breakdown().source})
    rows.add_breakdowns(by);
  if (!query.phase) rows.set_stage(query.stage.value_or(v1::STAGE_STEADY));
  rows.set_without_distributions(true);
  return rows;
}

}  // namespace opstat::client
