#include "profile/aggregate/row.h"

namespace opstat::profile {
namespace {

struct Source {
  RowKey key;
  const Cell* cell = nullptr;
  const std::vector<NumberId>* columns = nullptr;
};

RowKey row_key_of(const CellKey& key, Breakdown by) {
  const CellKey own = key.only_for(bit(by));
  return {key.op, own.shape | own.phase | own.path | own.tid};
}

void add_to_row(NumberId id, uint64_t value, Row& row) {
  EventSums& sums = row.sums[id.event];
  const auto fraction = std::bit_cast<double>(value);
  switch (id.number) {
      // clang-format off
    case Number::kSelf: sums.self += value; break;
    case Number::kWorkers: sums.workers += value; break;
    case Number::kWaiting: sums.waiting += value; break;
    case Number::kWorkersWaiting: sums.workers_waiting += value; break;
    case Number::kNested: sums.nested += value; break;
    case Number::kRecursed: sums.recursed += value; break;
    case Number::kPartialCalls: sums.partial_calls += value; break;
    case Number::kCallsWithAny: sums.calls_with_any += value; break;
    case Number::kMissedCalls: sums.missed_calls += fraction; break;
    case Number::kSquares: sums.squares += fraction; break;
    case Number::kVariance: sums.variance += fraction; break;
    case Number::kWorkersVariance: sums.workers_variance += fraction; break;
    case Number::kStoodIn: sums.stood_in += value; break;
    case Number::kExcessSum: sums.excess_sum += fraction; break;
    case Number::kExcessSquares: sums.excess_squares += fraction; break;
    case Number::kEstimatedCalls: row.estimated_calls += value; break;
    case Number::kExcess: row.excess += value; break;
    case Number::kNestedWall: row.nested_wall_ns += value; break;
    case Number::kPiecesWall: row.pieces_wall_ns += value; break;
    case Number::kRecursedWall: row.recursed_wall_ns += value; break;
    case Number::kCpuWait: row.cpu_wait_ns += value; break;
    case Number::kSpin: row.spin_ns += value; break;
    case Number::kFlops: row.work.flops += value; break;
    case Number::kWeightBytes: row.work.weight_bytes += value; row.work.bytes += value; break;
    case Number::kKvCacheBytes: row.work.kv_cache_bytes += value; row.work.bytes += value; break;
    case Number::kActivationBytes: row.work.activation_bytes += value; row.work.bytes += value; break;
    case Number::kOtherBytes: row.work.bytes += value; break;
    case Number::kCallsWithWork: row.calls_with_work += value; break;
      // clang-format on
  }
}

void add_cell(const Source& source, RowDetail detail, Row& row) {
  const Cell& cell = *source.cell;
  row.sampled |= cell.sampled;
  row.scaled |= cell.scaled;
  if (detail == RowDetail::kSums) {
    cell.wall_ns.add_sums_to(row.wall_ns);
  } else {
    cell.wall_ns.add_to(row.wall_ns);
    row.shapes.merge(cell.shapes);
  }
  for (size_t column = 0; column < cell.numbers.size(); ++column)
    add_to_row((*source.columns)[column], cell.numbers[column], row);
}

// A thread's row has what that thread counted, and its workers have rows of their own.
void leave_out_workers(Row& row) {
  for (EventSums& sums : row.sums) {
    const double own_share = 1 - static_cast<double>(sums.workers) /
                                     static_cast<double>(std::max<uint64_t>(sums.self, 1));
    sums = {.self = sums.self - sums.workers,
            .waiting = minus_or_zero(sums.waiting, sums.workers_waiting),
            .partial_calls = sums.partial_calls,
            .missed_calls = sums.missed_calls,
            .squares = sums.squares * own_share * own_share,
            .variance = std::max(sums.variance - sums.workers_variance, 0.0)};
  }
}

Row sum_of(std::span<const Source> sources, Breakdown by, RowDetail detail) {
  const auto is_of_worker = [](const Source& source) {
    return (source.cell->key.feeds & CellKey::kAsWorker) != 0;
  };
  Row row;
  for (const Source& source : sources) {
    if (!is_of_worker(source)) add_cell(source, detail, row);
  }
  if (by != Breakdown::kThread) return row;
  leave_out_workers(row);
  for (const Source& source : sources) {
    if (!is_of_worker(source)) continue;
    add_cell(source, detail, row);
    for (size_t column = 0; column < source.cell->numbers.size(); ++column) {
      const NumberId id = (*source.columns)[column];
      if (id.number == Number::kSelf && source.key.op != CellKey::kNoOp)
        row.sums[id.event].workers += source.cell->numbers[column];
    }
  }
  return row;
}

}  // namespace

void for_each_row(std::span<const Tables* const> all, Breakdown by,
                  const std::function<void(RowKey, const Row&)>& visit, RowDetail detail) {
  std::vector<Source> sources;
  for (const Tables* tables : all) {
    tables->for_each_cell(by, [&](const Cell& cell, const std::vector<NumberId>& columns) {
      sources.push_back({row_key_of(cell.key, by), &cell, &columns});
    });
  }
  std::ranges::stable_sort(sources, {}, &Source::key);
  for (auto first = sources.begin(); first != sources.end();) {
    const RowKey key = first->key;
    const auto end =
        std::find_if(first, sources.end(), [&](const Source& each) { return each.key != key; });
    visit(key, sum_of({std::exchange(first, end), end}, by, detail));
  }
}

}  // namespace opstat::profile
