// Finds the multiplications in generated code. The daemon may not read a program's memory, so the
// command does, as its own user. Both ways are only for a daemon on this machine.
#pragma once

#include <condition_variable>
#include <thread>

#include "client/capture/code_copy.h"
#include "opstat/v1/capture.pb.h"

namespace opstat::client {

// For a recording. Its places come late, mostly after the process has ended, so a thread copies the
// generated code of each process from when a record first tells of the process.
class GeneratedCode {
 public:
  // `memory_fd` is as for a CodeCopy, in a recording of one process.
  explicit GeneratedCode(int memory_fd);

  // Takes each record in turn. Returns whether it has filled in any of the record's places.
  bool complete(v1::Record& record);

 private:
  void keep_copying(const std::stop_token& stop);

  std::mutex mutex_;
  size_t room_;
  int memory_fd_;
  std::map<uint32_t, CodeCopy> copies_;  // by the process's number in the records
  std::condition_variable_any never_;
  std::jthread copier_;
};

// For a report. It reads the code that the running processes have now.
void decode_generated_code(v1::Report& report);

}  // namespace opstat::client
