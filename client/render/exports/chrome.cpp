// Chrome's trace events, as Perfetto and Tracy's import-chrome read them.
#include <set>
#include <utility>

#include "client/model/numbers.h"
#include "client/render/data/call_lines.h"
#include "client/render/exports/exports.h"

namespace opstat::client {
namespace {

// Tracy's importer reads microseconds as a double and truncates them, so 1.001 becomes 1,000 ns.
uint64_t as_tracy_reads(uint64_t ns) {
  return static_cast<uint64_t>(std::min(static_cast<double>(ns) / 1000 * 1000, 1e19));
}

// The calls' wall times. Where Tracy would read a call as ending after the next one begins, or
// after the call around it ends, that call is a nanosecond or two shorter.
std::vector<uint64_t> nesting_durations(const std::vector<TracedCall>& calls, uint64_t start_ns) {
  std::vector<uint64_t> latest_ends(calls.size(), UINT64_MAX);  // as Tracy reads them
  std::map<std::pair<uint32_t, size_t>, size_t> last_in_parent;
  for (size_t index = 0; index < calls.size(); ++index) {
    const TracedCall& call = calls[index];
    const auto [last, added] = last_in_parent.try_emplace({call.tid, call.parent}, index);
    if (!added)
      latest_ends[std::exchange(last->second, index)] = as_tracy_reads(call.begin_ns - start_ns);
  }
  std::vector<uint64_t> durations;
  for (size_t index = 0; index < calls.size(); ++index) {
    const TracedCall& call = calls[index];
    const uint64_t begin = as_tracy_reads(call.begin_ns - start_ns);
    uint64_t& end = latest_ends[index];
    uint64_t ns = call.wall_ns;
    if (call.parent != TracedCall::kNone) {
      end = std::min(end, latest_ends[call.parent]);
      ns = std::min(ns, profile::minus_or_zero(calls[call.parent].begin_ns + durations[call.parent],
                                               call.begin_ns));
    }
    if (begin + as_tracy_reads(ns) > end) ns = profile::minus_or_zero(end, begin);
    end = begin + as_tracy_reads(ns);
    durations.push_back(ns);
  }
  return durations;
}

class ChromeWriter {
 public:
  ChromeWriter(const Trace& trace, uint64_t start_ns, std::string& text)
      : trace_(trace), start_ns_(start_ns), text_(text) {}

  void write(bool one_of_several) {
    add_names();
    const std::string whose = one_of_several ? fmt::format(", process {}", pid()) : "";
    auto inference = trace_.marks_inferences ? trace_.inferences.begin() : trace_.inferences.end();
    const std::vector<uint64_t> durations = nesting_durations(trace_.calls, start_ns_);
    for (size_t index = 0; const TracedCall& call : trace_.calls) {
      for (; inference != trace_.inferences.end() && inference->begin_ns <= call.begin_ns;
           ++inference)
        add_inference(*inference, whose);
      add_call(call, durations[index++]);
    }
  }

 private:
  uint32_t pid() const { return trace_.process.pid(); }

  void add(char kind, const std::string& name, uint32_t tid, uint64_t ns, const std::string& more) {
    text_ += fmt::format(R"({}{{"ph":"{}","name":{},"pid":{},"tid":{},"ts":{},{}}})",
                         text_.ends_with('[') ? "\n" : ",\n", kind, json_text(name), pid(), tid,
                         microseconds_of(ns - start_ns_), more);
  }

  void add_names() {
    const auto args = [](const std::string& name) {
      return fmt::format(R"("args":{{"name":{}}})", json_text(name));
    };
    const std::string& command = trace_.process.command();
    add('M', "process_name", pid(), start_ns_, args(command));
    std::set<uint32_t> tids;
    for (const TracedCall& call : trace_.calls) tids.insert(call.tid);
    for (const uint32_t tid : tids)
      add('M', "thread_name", tid, start_ns_,
          args(trace_.threads.contains(tid) ? trace_.threads.at(tid).name() : command));
  }

  // Tracy makes a frame of an instant with that word, and a plot of each key of a counter.
  void add_inference(const TracedInference& inference, const std::string& whose) {
    add('i', "frame", pid(), inference.begin_ns, R"("s":"p")");
    for (size_t event = 0; event < trace_.events.size(); ++event) {
      TracedCount sum;
      for (const size_t call : inference.calls) {
        sum.self += trace_.calls[call].counts[event].self;
        sum.quality = weaker(sum.quality, trace_.calls[call].counts[event].quality);
      }
      if (sum.quality == CallQuality::kMissing) continue;
      const std::string how =
          sum.quality == CallQuality::kExact ? "" : fmt::format(" ({})", word_of(sum.quality));
      add('C', "In an inference's ops", pid(), inference.begin_ns,
          fmt::format(R"("args":{{{}:{}}})",
                      json_text(fmt::format("{}{}{}", trace_.events[event].name(), how, whose)),
                      sum.self));
    }
  }

  void add_call(const TracedCall& call, uint64_t duration_ns) {
    std::string args;
    const auto add_text = [&](const std::string& key, const std::string& value) {
      if (!value.empty()) args += fmt::format(",{}:{}", json_text(key), json_text(value));
    };
    add_text("type", trace_.op_of(call).type);
    add_text("shape", trace_.names.label(call.site.shape));
    add_text("phase", trace_.names.label(call.site.phase));
    for (size_t event = 0; event < trace_.events.size(); ++event) {
      const TracedCount& count = call.counts[event];
      if (count.quality == CallQuality::kMissing) continue;
      args += fmt::format(",{}:{}", json_text(trace_.events[event].name()), count.total);
      if (count.quality != CallQuality::kExact)
        add_text(trace_.events[event].name() + ":method", word_of(count.quality));
    }
    add('X', trace_.op_of(call).name, call.tid, call.begin_ns,
        fmt::format(R"("dur":{},"args":{{{}}})", microseconds_of(duration_ns), args.erase(0, 1)));
  }

  const Trace& trace_;
  uint64_t start_ns_;
  std::string& text_;
};

}  // namespace

Exported chrome_of(const std::vector<const Trace*>& traces) {
  uint64_t start_ns = UINT64_MAX;
  for (const Trace* trace : traces)
    start_ns =
        std::min({start_ns, trace->calls.front().begin_ns, trace->inferences.front().begin_ns});
  Exported out{R"({"displayTimeUnit":"ns","traceEvents":[)"};
  for (const Trace* trace : traces)
    ChromeWriter(*trace, start_ns, out.bytes).write(traces.size() > 1);
  out.bytes += "\n]}\n";
  return out;
}

}  // namespace opstat::client
