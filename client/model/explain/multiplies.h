// Which kernel ran: the instruction set and data type of the multiplications at a row's samples.
#pragma once

#include "client/model/explain/row_sets.h"
#include "client/model/report_row.h"

namespace opstat::client {

struct Isa {
  std::string text() const { return std::string(name) + " " + std::string(type); }
  // Otherwise the row's time goes into code without multiplications.
  bool is_typical() const { return share >= 0.2; }

  std::string_view name;
  std::string_view type;
  double share = 0;     // of the samples
  uint64_t cpu_ns = 0;  // that its own samples stand for
};

// Sums the rows by code into Row.multiplies.
void add_multiplies(const v1::Process& process, const RowSet& rows);

// The kind with the most samples. Nothing if there is none, or if unread code has more samples.
std::optional<Isa> isa_of(const Multiplies& multiplies);
// Of the samples, those in code that could not be read.
uint64_t unread_ns(const Multiplies& multiplies);
uint64_t sampled_ns(const Multiplies& multiplies);

}  // namespace opstat::client
