// `opstat run --gpu-capture`: sets the RenderDoc bridge up, and collects what it has captured.
#pragma once

#include <memory>

#include "client/launch/environment.h"
#include "opstat/v1/report.pb.h"
#include "os/mapping.h"
#include "os/output_file.h"
#include "os/temp_folder.h"

namespace opstat::client {

class GpuCapture {
 public:
  // Finds all that can be known to fail before the command runs. Without a warm-up, it is of the
  // first steady inference.
  static Result<std::unique_ptr<GpuCapture>> open(const std::string& path,
                                                  std::optional<uint32_t> warmup);
  GpuCapture(std::string path, os::OutputFile file, os::TempFolder folder);

  Result<> add_bridge(Environment& environment) const;

  // After the command. Puts the file in place, and returns a sentence on what it holds.
  Result<std::string> finish();

  // The bridge says so in each process that has markers. This is for a report without one.
  static void admit_own_work(v1::Report& report);

 private:
  Result<> share(std::optional<uint32_t> warmup);
  Result<> copy_into_place();

  std::string path_;
  os::OutputFile file_;
  os::TempFolder folder_;
  os::Mapping exchange_;
};

}  // namespace opstat::client
