// A capture's file: a header, and then each record compressed and checked on its own.
// docs/captures.md has the layout.
#pragma once

#include <functional>
#include <string>

#include "client/capture/progress.h"
#include "os/error.h"

namespace opstat::v1 {
class Record;
}

namespace opstat::client {

std::string capture_header();
// Takes a serialized record.
std::string framed(std::string_view record);

// Calls `consume` with each whole record; "-" is standard input. An error of `consume` says how the
// record is wrong.
Result<> read_records(const std::string& path,
                      const std::function<Result<>(const v1::Record&)>& consume,
                      Progress* progress = nullptr);

}  // namespace opstat::client
