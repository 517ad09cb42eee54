#include "proto/grpc_log.h"

#include <mutex>

#if OPSTAT_GRPC_LOGS_BY_ABSEIL
#include <absl/log/globals.h>
#include <absl/log/initialize.h>
#include <absl/log/log_sink_registry.h>
#else
#include <grpc/support/log.h>
#endif

namespace opstat {
namespace {

void (*write_message)(std::string_view) = nullptr;

#if OPSTAT_GRPC_LOGS_BY_ABSEIL

class Sink final : public absl::LogSink {
  void Send(const absl::LogEntry& entry) override {
    write_message({entry.text_message().data(), entry.text_message().size()});
  }
};

void install() {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  static auto* const kSink = new Sink;  // never destroyed: gRPC's threads outlive main
  absl::AddLogSink(kSink);
}

#else

void install() {
  gpr_set_log_function([](gpr_log_func_args* entry) { write_message(entry->message); });
}

#endif

}  // namespace

void redirect_grpc_log(void (*write)(std::string_view message)) {
  static std::once_flag once;
  std::call_once(once, [&] {
    write_message = write;
    install();
  });
}

}  // namespace opstat
