// The formats of a report.
#pragma once

#include "client/model/view_options.h"
#include "client/render/table/page.h"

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

}  // namespace opstat::client
