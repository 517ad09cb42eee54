// Makes one process's records for a capture.
#pragma once

#include <set>

#include "profile/capture/encoder.h"
#include "profile/capture/lossy_sink.h"
#include "profile/capture/name_records.h"
#include "profile/capture/selection.h"
#include "profile/report/describe.h"

namespace opstat::v1 {
class Report;
}

namespace opstat::profile {

// The bytes of blocks that have not been taken. Recorders that share it lose calls past its limit.
struct Backlog {
  static constexpr size_t kMostBytes = size_t{128} << 20;

  size_t bytes = 0;
};

class Recorder {
 public:
  struct Options {
    uint32_t process = 0;  // its number in the capture
    size_t events = 0;
    uint64_t start_ns = 0;
    Bounds bounds{};
  };

  Recorder(const Options& options, const Names& names, std::shared_ptr<Backlog> backlog);
  ~Recorder() { drop_blocks(); }
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  CallSink& sink();
  // One that another encoder has made for this number.
  void add(Block block);

  Selection::Progress progress() const { return selection_.progress(); }
  uint64_t start_ns() const { return options_.start_ns; }
  // That of the chosen inferences; without a choice, the end of time.
  uint64_t end_ns() const { return selection_.end_ns(UINT64_MAX); }

  // The first state must be written before any calls, and the last after all.
  void write_state(v1::Process process, ReportContext context, Records& out) const;
  // Many names take long to write. With `later`, that is left to a function that any thread may
  // call, for the records that belong at the end of `out` as it is then.
  using Later = std::function<void(std::function<void(Records&)>)>;
  void write_calls(bool last, Records& out, const Later& later = {});
  // The places that the written samples name: all, or those that it has not yet returned.
  std::vector<CodeId> take_code(bool all);

 private:
  void restart(uint64_t start_ns);
  void drop_blocks();

  Options options_;
  const Names& names_;
  std::shared_ptr<Backlog> backlog_;
  NameWriter name_writer_;
  bool window_written_ = false;
  std::vector<Block> blocks_;
  size_t bytes_ = 0;
  std::set<CodeId> code_;
  std::vector<CodeId> new_code_;
  Encoder encoder_;
  LossySink lossy_sink_;
  Selection selection_;
};

// `report` has the machine; it is now `now_ns`.
std::string start_record(const v1::Report& report, uint64_t now_ns);
std::string forgotten_record(uint32_t process);
std::string end_record(const std::vector<Caveat>& caveats);

}  // namespace opstat::profile
