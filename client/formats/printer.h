// The formats of a report.
#pragma once

#include "client/analysis/view_options.h"

namespace opstat::v1 {
class Report;
}

namespace opstat::client {

struct OutputOptions {
  std::string format = "table";  // or json or csv
  ViewOptions view;
};

class Printer {
 public:
  // A stream is of one report for each interval.
  Printer(OutputOptions options, bool stream) : options_(std::move(options)), stream_(stream) {}

  Result<std::string> print(const v1::Report& report);

 private:
  OutputOptions options_;
  bool stream_;
  std::string csv_header_;  // the last one printed
};

std::string table_of(const v1::Report& report, const ViewOptions& options);
std::string json_of(const v1::Report& report, const ViewOptions& options, bool one_line);
// The header line, and the rest.
std::pair<std::string, std::string> csv_of(const v1::Report& report, const ViewOptions& options);

// For `opstat ps`.
std::string process_list_of(const v1::Report& report);
std::string process_list_csv_of(const v1::Report& report);

}  // namespace opstat::client
