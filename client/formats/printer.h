// The formats of a report.
#pragma once

#include "client/analysis/view_options.h"
#include "client/formats/page.h"

namespace opstat::v1 {
class Report;
}

namespace opstat::client {

struct OutputOptions {
  bool is_for_people() const { return format == "table" || format == "markdown"; }
  std::string text_of(const Page& page) const {
    return format == "markdown" ? page.markdown() : page.text();
  }

  std::string format = "table";  // or any other that --format takes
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

Page table_of(const v1::Report& report, const ViewOptions& options);
std::string json_of(const v1::Report& report, const ViewOptions& options, bool one_line);
// The header line, and the rest.
std::pair<std::string, std::string> csv_of(const v1::Report& report, const ViewOptions& options);

}  // namespace opstat::client
