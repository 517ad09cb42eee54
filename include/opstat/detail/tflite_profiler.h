/* Turns the events of TFLite's profiler interface into markers. */
#ifndef OPSTAT_DETAIL_TFLITE_PROFILER_H
#define OPSTAT_DETAIL_TFLITE_PROFILER_H

#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "../adapter.h"

namespace opstat {

struct TfLiteNodeText {
  std::string outputs; /* their names, with commas between */
  std::string shape;
};

/* `Profiler` is tflite::Profiler. Ops have the names that TFLite's benchmark tool gives them. */
template <typename Profiler>
class TfLiteProfiler final : public Profiler {
 public:
  using Type = typename Profiler::EventType;
  using Describe = std::function<TfLiteNodeText(size_t subgraph, int node)>;

  /* The `nodes` of the first subgraph tell one model from another, with `more` of their tensors. */
  TfLiteProfiler(Describe describe, int nodes, std::string more = "")
      : describe_(std::move(describe)) {
    for (int node = 0; node < nodes; ++node) {
      const TfLiteNodeText text = describe_(0, node);
      more += text.outputs + text.shape + '\n';
    }
    prefix_ = prefix_of(std::hash<std::string>()(more));
    opstat_runtime("TFLite", "");
  }

  uint32_t BeginEvent(const char* tag, Type type, int64_t index, int64_t subgraph) override {
    const bool of_runtime = type == Type::DEFAULT;
    if (!of_runtime && type != Type::OPERATOR_INVOKE_EVENT &&
        type != Type::DELEGATE_OPERATOR_INVOKE_EVENT)
      return 0;
    end_delegate();
    Open event;
    if (!of_runtime) {
      event.op = op_of({subgraph, type == Type::OPERATOR_INVOKE_EVENT ? kNode : 0, index}, tag);
    } else if (std::string_view(tag) != "Invoke") {
      if (open_.empty()) ops_.clear(); /* tensors may have new shapes */
      event.op = opstat_define((prefix_ + tag).c_str(), tag);
    } else {
      event.is_invoke = true;
      if (open_.empty()) opstat_inference_begin(!std::exchange(has_run_, true));
    }
    open_.push_back(event);
    event.is_invoke ? opstat_expect(OPSTAT_EXPECT_SPANS) : opstat_begin(event.op);
    return static_cast<uint32_t>(open_.size());
  }

  using Profiler::EndEvent;
  void EndEvent(uint32_t handle) override {
    if (handle == 0 || handle != open_.size()) return;
    end_delegate();
    const Open event = open_.back();
    opstat_end(event.op);
    open_.pop_back();
    if (!event.is_invoke || !open_.empty()) return;
    opstat_expect(OPSTAT_EXPECT_NOTHING);
    opstat_inference_end();
  }

  /* XNNPACK hides its node. When that has run, it tells how long each of its ops took. */
  void AddEvent(const char* tag, Type type, uint64_t microseconds, int64_t index,
                int64_t subgraph) override {
    if (type != Type::DELEGATE_PROFILED_OPERATOR_INVOKE_EVENT || open_.empty()) return;
    if (index == 0) end_delegate();
    if (timed_.empty()) begin_delegate(subgraph);
    timed_.emplace_back(op_of({subgraph, partition_, index}, tag, OPSTAT_ESTIMATED), microseconds);
  }

 private:
  struct Open {
    opstat_op op = 0;
    bool is_invoke = false;
    int64_t partitions = 0; /* the delegate's nodes that have run in it */
  };
  /* The subgraph, the delegate's partition, and the index in that. */
  using Key = std::tuple<int64_t, int64_t, int64_t>;
  static constexpr int64_t kNode = -1;

  static std::string prefix_of(size_t identity) {
    constexpr size_t kMostModels = 256;
    static std::mutex mutex;
    static std::array<size_t, kMostModels> identities;
    const std::lock_guard<std::mutex> lock(mutex);
    for (size_t index = 0; index < kMostModels; ++index) {
      if (!identities[index]) identities[index] = identity;
      if (identities[index] == identity)
        return index ? "model#" + std::to_string(index + 1) + "/" : "";
    }
    return "(other models)/";
  }

  opstat_op op_of(const Key& key, const char* type, opstat_role role = OPSTAT_LAYER) {
    const auto known = ops_.find(key);
    if (known != ops_.end()) return known->second;
    const auto [subgraph, partition, index] = key;
    std::string name = prefix_ + (subgraph ? "subgraph " + std::to_string(subgraph) + "/" : "");
    TfLiteNodeText text;
    if (partition == kNode) {
      text = describe_(static_cast<size_t>(subgraph), static_cast<int>(index));
      name += text.outputs.empty() ? type : "[" + text.outputs + "]";
    } else {
      name += "Delegate" + (partition ? "#" + std::to_string(partition + 1) : "");
      if (index != kNode) name.append("/").append(type);
    }
    if (index != kNode) name += ":" + std::to_string(index);
    const opstat_op op = opstat_define(name.c_str(), type);
    if (role != OPSTAT_LAYER) opstat_set_role(op, role);
    return ops_[key] = text.shape.empty() ? op : opstat_shaped(op, text.shape.c_str());
  }

  void begin_delegate(int64_t subgraph) {
    const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
    timed_until_ns_ = static_cast<uint64_t>(now.count());
    const bool hidden = open_.back().is_invoke; /* unless the program has asked for its event */
    partition_ = open_[open_.size() - (hidden || open_.size() < 2 ? 1 : 2)].partitions++;
    delegate_ = hidden ? op_of({subgraph, partition_, kNode}, "TfLiteXNNPackDelegate") : 0;
    opstat_begin_earlier(delegate_);
  }

  /* The ops ran back to back, and the last has just ended. Their times are rounded down. */
  void end_delegate() {
    if (timed_.empty()) return;
    const uint64_t rounding_ns = delegate_ ? 500 : 0; /* which may not reach out of a marked call */
    uint64_t time = timed_until_ns_;
    for (const auto& [op, microseconds] : timed_) time -= microseconds * 1000 + rounding_ns;
    for (const auto& [op, microseconds] : timed_) {
      const uint64_t begin = std::exchange(time, time + microseconds * 1000 + rounding_ns);
      opstat_span(op, begin, time);
    }
    timed_.clear();
    opstat_end(delegate_);
  }

  Describe describe_;
  std::string prefix_;
  std::map<Key, opstat_op> ops_;
  std::vector<Open> open_;
  bool has_run_ = false;

  opstat_op delegate_ = 0;
  int64_t partition_ = 0;
  std::vector<std::pair<opstat_op, uint64_t>> timed_;
  uint64_t timed_until_ns_ = 0;
};

}  // namespace opstat

#endif
