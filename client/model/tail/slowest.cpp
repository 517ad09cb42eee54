#include "client/model/tail/slowest.h"

#include <cmath>

#include "client/model/blocks.h"
#include "client/model/tail/inference_log.h"
#include "client/model/tail/reason.h"
#include "client/model/tail/tails.h"

namespace opstat::client {
namespace {

using Layers = std::vector<v1::Inference::Layer>;
using Inferences = google::protobuf::RepeatedPtrField<v1::Inference>;

size_t most_listed(const Query& query) {
  constexpr size_t kInData = 100;
  constexpr size_t kAboveTails = 5;
  const size_t usual = is_for_people(query.format) ? kRowsInTable / 2 : kInData;
  if (!query.breakdown().is_of_inferences())
    return query.tail > 0 && usual < kInData ? kAboveTails : usual;
  const size_t limit = query.limit.value_or(usual);
  return limit ? std::min(limit, InferenceLog::kMostListed) : InferenceLog::kMostListed;
}

// The middle inference of a sample, but with each layer's own median.
InferenceSums median_of(const InferenceLog::OfKind& kind) {
  std::vector<SharedSums> sample = kind.sample;
  std::ranges::sort(sample, {}, [](const SharedSums& sums) { return sums->wall_ns; });
  std::map<profile::OpId, std::vector<uint64_t>> layers;
  for (const SharedSums& sums : kind.marked_sample) {
    for (const auto& [layer, ns] : sums->layers_ns) layers[layer].push_back(ns);
  }
  InferenceSums median = *sample[(sample.size() - 1) / 2];
  median.layers_ns.clear();
  for (auto& [layer, times] : layers) {
    times.resize(kind.marked_sample.size());
    std::ranges::sort(times);
    median.layers_ns.emplace_back(layer, times[(times.size() - 1) / 2]);
  }
  return median;
}

void sort_layers(auto& layers) {
  std::stable_sort(layers.begin(), layers.end(), [](const auto& a, const auto& b) {
    return std::pair(a.extra_ns(), a.wall_ns()) > std::pair(b.extra_ns(), b.wall_ns());
  });
}

class InferenceLister {
 public:
  InferenceLister(const profile::Replay& replay, const profile::Replay::Track& track,
                  const InferenceLog& log, const v1::Process& process)
      : replay_(replay), track_(track), log_(log), known_(process) {
    for (const auto& [kind, each] : log.kinds()) medians_[kind] = median_of(each);
  }

  void add_inferences(const Query& query, v1::SingleInferences& out) const {
    std::vector<SharedSums> slowest;
    for (const auto& [kind, each] : log_.kinds()) {
      if (!is_shown(kind, query)) {
        if (kind.second) out.set_left_out(out.left_out() + each.slowest.seen());
        continue;
      }
      out.set_inferences(out.inferences() + each.slowest.seen());
      slowest.insert(slowest.end(), each.slowest.kept().begin(), each.slowest.kept().end());
    }
    size_t most = most_listed(query);
    if (query.tail > 0) {
      const double past =
          std::round(static_cast<double>(out.inferences()) * (100 - query.tail) / 100);
      most = std::min(most, static_cast<size_t>(std::max(past, 1.0)));
    }
    list(std::move(slowest), most, *out.mutable_slowest());
  }

  void add_requests(const Query& query, v1::SingleInferences& out) const {
    const Slowest requests = log_.slowest_requests();
    out.set_requests(requests.seen());
    list(requests.kept(), most_listed(query), *out.mutable_slowest_requests());
    const uint64_t usual = log_.median_request();
    for (v1::Inference& request : *out.mutable_slowest_requests()) {
      const double of_more =
          static_cast<double>(request.median_ns()) *
          (1 - static_cast<double>(usual) / static_cast<double>(request.inferences()));
      if (static_cast<double>(request.inferences()) >= kSlowRatio * static_cast<double>(usual) &&
          of_more >
              static_cast<double>(profile::minus_or_zero(request.wall_ns(), request.median_ns())))
        request.set_reason(v1::Tail::REASON_MORE_INFERENCES);
    }
  }

  void add_timeline(v1::SingleInferences& out) const {
    constexpr size_t kLayersOfEach = 8;
    for (const SharedSums& sums : log_.timeline()) {
      v1::Inference& inference = *out.add_timeline() = described(*sums);
      const Layers layers = leading_layers(inference, kLayersOfEach);
      *inference.mutable_layers() = {layers.begin(), layers.end()};
    }
  }

 private:
  // As in the tables, a phase's first inferences stand in if it has no others.
  bool is_shown(InferenceSums::Kind kind, const Query& query) const {
    const v1::Stage stage = query.stage.value_or(v1::STAGE_STEADY);
    if (stage != v1::STAGE_STEADY) return stage == v1::STAGE_ALL || kind.second;
    return !kind.second || !medians_.contains({kind.first, false});
  }

  void list(std::vector<SharedSums> all, size_t most, Inferences& out) const {
    std::ranges::sort(all, std::greater(), [](const SharedSums& sums) { return sums->wall_ns; });
    all.resize(std::min(all.size(), most));
    for (const SharedSums& sums : all) *out.Add() = described(*sums);
  }

  // What so many median inferences of the same phases add up to.
  InferenceSums usual_for(const InferenceSums& sums) const {
    std::map<profile::OpId, uint64_t> layers;
    InferenceSums usual;
    for (const auto& [kind, count] : sums.kinds) {
      const auto steady = medians_.find({kind.first, false});
      const InferenceSums& median = steady == medians_.end() ? medians_.at(kind) : steady->second;
      usual.wall_ns += count * median.wall_ns;
      usual.tokens += count * median.tokens;
      usual.cpu_wait_ns += count * median.cpu_wait_ns;
      usual.counts.add(median.counts, static_cast<double>(count));
      for (const auto& [layer, ns] : median.layers_ns) layers[layer] += count * ns;
    }
    usual.layers_ns.assign(layers.begin(), layers.end());
    return usual;
  }

  v1::Tail::Reason reason_of(const InferenceSums& sums, const InferenceSums& usual) const {
    const auto real = [](uint64_t number) { return static_cast<double>(number); };
    if (real(sums.wall_ns) < kSlowRatio * real(usual.wall_ns)) return v1::Tail::REASON_UNKNOWN;
    const double half_ns = real(sums.wall_ns - usual.wall_ns) / 2;
    if (real(sums.cpu_wait_ns) - real(usual.cpu_wait_ns) > half_ns)
      return v1::Tail::REASON_WAITING_FOR_CPU;
    const v1::Tail::Reason reason = reason_for(describe_calls(sums.counts, track_),
                                               describe_calls(usual.counts, track_), known_);
    const bool has_more_tokens =
        usual.tokens &&
        real(usual.wall_ns) * (real(sums.tokens) / real(usual.tokens) - 1) >= half_ns;
    return has_more_tokens && reason != v1::Tail::REASON_OFF_CPU ? v1::Tail::REASON_MORE_TOKENS
                                                                 : reason;
  }

  v1::Inference described(const InferenceSums& sums) const {
    const InferenceSums usual = usual_for(sums);
    v1::Inference out;
    out.set_start_unix_ns(replay_.unix_ns_of(sums.begin_ns));
    out.set_wall_ns(sums.wall_ns);
    out.set_span_ns(profile::minus_or_zero(sums.end_ns, sums.begin_ns));
    out.set_inferences(sums.count());
    out.set_phase(track_.names.label(sums.kinds.begin()->first.first));
    out.set_request(sums.request);
    out.set_tokens(sums.tokens);
    out.set_shape(track_.names.label(sums.counts.shape));
    out.set_first(
        std::ranges::any_of(sums.kinds, [](const auto& each) { return each.first.second; }));
    out.set_median_ns(usual.wall_ns);
    out.set_cpu_wait_ns(sums.cpu_wait_ns);
    *out.mutable_sums() = describe_calls(sums.counts.as_one(), track_);
    out.set_reason(reason_of(sums, usual));
    out.set_unmarked(sums.unmarked);
    if (sums.unmarked) return out;  // a part of a request's layers would mislead
    for (const auto& [id, ns] : sums.layers_ns) {
      v1::Inference::Layer& layer = *out.add_layers();
      layer.set_name(track_.names.op(id).name);
      layer.set_type(track_.names.op(id).type);
      layer.set_wall_ns(ns);
      const auto found = std::ranges::lower_bound(usual.layers_ns, std::pair(id, uint64_t{0}));
      const bool is_usual = found != usual.layers_ns.end() && found->first == id;
      layer.set_extra_ns(static_cast<int64_t>(ns - (is_usual ? found->second : 0)));
    }
    sort_layers(*out.mutable_layers());
    return out;
  }

  const profile::Replay& replay_;
  const profile::Replay::Track& track_;
  const InferenceLog& log_;
  KnownEvents known_;
  std::map<InferenceSums::Kind, InferenceSums> medians_;
};

Layers summed_by_block(const Layers& layers) {
  std::vector<LayerName> names;
  for (const v1::Inference::Layer& layer : layers) names.push_back({layer.name(), layer.type()});
  std::map<std::pair<std::string, std::string>, v1::Inference::Layer> blocks;
  for (size_t index = 0; const std::string& name : block_names(names)) {
    const v1::Inference::Layer& layer = layers[index++];
    v1::Inference::Layer& block = blocks[{name, layer.type()}];
    block.set_name(name);
    block.set_type(layer.type());
    block.set_wall_ns(block.wall_ns() + layer.wall_ns());
    block.set_extra_ns(static_cast<int64_t>(static_cast<uint64_t>(block.extra_ns()) +
                                            static_cast<uint64_t>(layer.extra_ns())));
  }
  Layers sums;
  for (auto& [key, block] : blocks) sums.push_back(std::move(block));
  return sums;
}

}  // namespace

profile::Replay::MakeListener listening_for_inferences(const Query& query) {
  return [query](const profile::Replay::Track& track) {
    return std::make_unique<InferenceLog>(track, query, most_listed(query));
  };
}

void add_single_inferences(const profile::Replay& replay, const Query& query, v1::Report& report) {
  int index = 0;
  for (const auto& [number, track] : replay.tracks()) {
    if (!track.state || !track.aggregator) continue;
    v1::Process& process = *report.mutable_processes(index++);
    const auto* log = track.find_listener<InferenceLog>();
    if (!log || !has_times(process)) continue;
    const InferenceLister lister(replay, track, *log, process);
    v1::SingleInferences& out = *process.mutable_single_inferences();
    lister.add_inferences(query, out);
    lister.add_requests(query, out);
    lister.add_timeline(out);
  }
}

bool is_slow(const v1::Inference& inference) {
  return static_cast<double>(inference.wall_ns()) >=
         kSlowRatio * static_cast<double>(inference.median_ns());
}

Layers leading_layers(const v1::Inference& inference, size_t most) {
  Layers layers(inference.layers().begin(), inference.layers().end());
  const auto weight = [&](const v1::Inference::Layer& layer) {
    return is_slow(inference) ? static_cast<double>(layer.extra_ns())
                              : static_cast<double>(layer.wall_ns());
  };
  const uint64_t all_ns = inference.wall_ns() - (is_slow(inference) ? inference.median_ns() : 0);
  if (layers.size() > kRowsInTable &&
      4 * weight(std::ranges::max(layers, {}, weight)) < static_cast<double>(all_ns))
    layers = summed_by_block(layers);
  std::ranges::stable_sort(layers, std::greater(), weight);
  std::erase_if(
      layers, [&](const auto& layer) { return 50 * weight(layer) < static_cast<double>(all_ns); });
  layers.resize(std::min(layers.size(), most));
  return layers;
}

}  // namespace opstat::client
