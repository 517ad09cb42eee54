// Writes a report, or a stream of them, as a table, as JSON or as CSV.
#pragma once

#include "client/model/query.h"
#include "client/render/table/page.h"
#include "os/error.h"

namespace opstat::client {

class Printer {
 public:
  // A stream is of one report for each interval.
  Printer(Query query, bool stream) : query_(std::move(query)), stream_(stream) {}

  Result<std::string> print(const v1::Report& report);

 private:
  Result<std::string> print_all(const v1::Report& report, const Page& in_place_of_tables = {});

  Query query_;
  bool stream_;
  std::string csv_header_;  // the last one printed
};

inline std::string text_in(Format format, const Page& page) {
  return format == Format::kMarkdown ? page.markdown() : page.text();
}

}  // namespace opstat::client
