// While a QuietProtobuf lives, protobuf does not print why it refuses a message.
#pragma once

#include <google/protobuf/stubs/common.h>

#if GOOGLE_PROTOBUF_VERSION < 4022000  // from then on it logs through Abseil

#include <google/protobuf/stubs/logging.h>

namespace opstat {
using QuietProtobuf = google::protobuf::LogSilencer;
}  // namespace opstat

#else

#include <absl/log/globals.h>

namespace opstat {

class QuietProtobuf {
 public:
  QuietProtobuf() { absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal); }
  ~QuietProtobuf() { absl::SetMinLogLevel(before_); }
  QuietProtobuf(const QuietProtobuf&) = delete;
  QuietProtobuf& operator=(const QuietProtobuf&) = delete;

 private:
  absl::LogSeverityAtLeast before_ = absl::MinLogLevel();
};

}  // namespace opstat

#endif
