// A model repeats a block many times, so most of its layers have twins that differ only in the
// block's number: ffn_up-0 to ffn_up-29, or model.layers.7.mlp.up_proj. This folds the twins into
// one row, which has a * in the place of that number.
#pragma once

#include "client/model/query.h"

namespace opstat::client {

// The types of a row that stands for all of a module, and for what its other rows leave.
inline constexpr std::string_view kWholeModule = "(all of it)";
inline constexpr std::string_view kRestOfModule = "(the rest)";

struct LayerName {
  std::string_view name;
  std::string_view type;
  std::string_view shape{};
};

// For each layer, the name that it shares with its twins, or its own if it has none.
std::vector<std::string> block_names(const std::vector<LayerName>& layers);
std::vector<std::string> block_names(const std::vector<ReportRow>& layers);

// Whether the query's rows by layer are more than its limit, and either the rows within the limit
// leave much out, or most layers have twins.
bool needs_blocks(const v1::Process& process, v1::Stage stage, const Query& query);

// The rows by layer, each with its `group`.
std::vector<ReportRow> block_rows(const v1::Process& process, v1::Stage stage, const Query& query);

}  // namespace opstat::client
