// A Capture takes the records of a recording as they come. It writes them to a file, if there is
// one, and replays them into a report. A capture's file is later read by the same replay, so the
// file gives the same report as the run did.
#pragma once

#include "client/capture/generated_code.h"
#include "client/model/query.h"
#include "os/output_file.h"
#include "profile/capture/replay.h"

namespace opstat::client {

class Capture {
 public:
  // Without a path, it makes only the report.
  static Result<std::unique_ptr<Capture>> open(const std::string& path,
                                               std::vector<std::string> command_line,
                                               profile::Replay replay = {});

  // In place of those that are kept for the recording's machine.
  void use_roofs(const v1::Roofs& roofs) { roofs_ = roofs; }
  // Before the first record, if the daemon is on this machine.
  void read_generated_code(int memory_fd = -1) { generated_code_.emplace(memory_fd); }
  // Takes a serialized record. If the file fails, the report goes on.
  void add(const std::string& bytes);
  bool can_write() const { return written_.has_value(); }
  // Takes how the command failed, if it did. The error says where what was written is.
  Result<> finish(const std::string& failure = {});

  const std::optional<os::OutputFile>& file() const { return file_; }
  Result<v1::Report> report(const Query& query);
  const profile::Replay& replay() const { return replay_; }

 private:
  void write(std::string_view bytes);
  void complete(v1::Report& start);

  std::vector<std::string> command_line_;
  std::optional<v1::Roofs> roofs_;
  std::optional<os::OutputFile> file_;
  Result<> written_;
  profile::Replay replay_;
  Result<> replayed_;
  std::optional<GeneratedCode> generated_code_;
  std::optional<v1::Record> end_;  // held until the command's status is known
};

// An empty replay that keeps what the query needs, and its report.
profile::Replay replay_for(const Query& query);
v1::Report report_of(profile::Replay& replay, const Query& query);

// The kept roofs are for a report that has none of its own.
void add_limits_with_kept_roofs(const Query& query, v1::Report& report);

// It warns on standard error of a capture that is cut off. Progress is not for a replay that
// prints.
Result<> replay_file(const std::string& path, profile::Replay& replay, bool show_progress = true);
// The report of a capture that is to be compared with others. Roofs differ a little each time that
// they are measured, so all captures of one machine get the first of its roofs, from `seen`.
Result<v1::Report> report_of_file(const std::string& path, const Query& query,
                                  std::vector<v1::Roofs>& seen);

}  // namespace opstat::client
