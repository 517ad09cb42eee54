// Sums each inference of a capture by layer, and keeps the few that a report may list: the slowest,
// a random sample of each phase for its median, and an even choice for a timeline. So its memory
// does not grow with the number of inferences or of requests.
#pragma once

#include <list>
#include <random>

#include "client/model/query.h"
#include "client/model/tail/call_group.h"
#include "profile/capture/replay.h"

namespace opstat::client {

// One inference, or the sum of a request's.
struct InferenceSums {
  // Inferences are set against others of the same phase, and first ones against first ones.
  using Kind = std::pair<profile::LabelId, bool>;

  void add(const InferenceSums& later);
  uint64_t count() const;

  uint64_t begin_ns = 0;
  uint64_t end_ns = 0;
  uint64_t wall_ns = 0;
  uint64_t tokens = 0;
  uint64_t cpu_wait_ns = 0;
  std::string request;
  std::map<Kind, uint64_t> kinds;                             // how many of each
  CallGroup counts;                                           // as one call
  std::vector<std::pair<profile::OpId, uint64_t>> layers_ns;  // sorted, and without nested layers
  uint64_t unmarked = 0;  // of its inferences, which have no layers
};
using SharedSums = std::shared_ptr<const InferenceSums>;

// The slowest few of many.
class Slowest {
 public:
  explicit Slowest(size_t most) : most_(most) {}

  void add(SharedSums sums);
  const std::vector<SharedSums>& kept() const { return heap_; }
  uint64_t seen() const { return seen_; }

 private:
  size_t most_;
  uint64_t seen_ = 0;
  std::vector<SharedSums> heap_;
};

class InferenceLog final : public profile::CallSink {
 public:
  static constexpr size_t kMostListed = 10'000;
  static constexpr size_t kMostInTimeline = 1000;
  // A request whose next inference comes after so many other requests counts as a new one.
  static constexpr size_t kMostOpenRequests = 4096;

  struct OfKind {
    Slowest slowest;
    std::vector<SharedSums> sample{};
    uint64_t seen = 0;
    std::vector<SharedSums> marked_sample{};  // of those that have layers
    uint64_t marked_seen = 0;
  };

  // It keeps so many of the slowest. The query chooses the phase and the requests.
  InferenceLog(const profile::Replay::Track& track, Query query, size_t most)
      : track_(track), query_(std::move(query)), most_(most), kept_{Slowest(most)} {}

  void on_call(const profile::Call& call) override;
  void on_piece(const profile::Call& piece) override { add_call(piece); }
  void on_remainder(const profile::Remainder& remainder) override;
  void on_sample(const profile::Sample& /*sample*/) override {}
  void on_inference_begin(const profile::Inference& inference) override;
  void on_inference_end(const profile::Inference& inference, bool whole) override;
  void on_marker_error(const profile::MarkerError& /*error*/) override {}

  const std::map<InferenceSums::Kind, OfKind>& kinds() const { return kept_.kinds; }
  const std::vector<SharedSums>& timeline() const { return kept_.timeline; }
  Slowest slowest_requests() const;
  // How many inferences the median request has.
  uint64_t median_request() const;

 private:
  struct Open {
    std::unordered_map<profile::OpId, uint64_t> layers_ns;
    profile::Counts counts;
    std::array<CallQuality, profile::kMaxEvents> qualities{};
    std::map<uint32_t, uint64_t> outside_ops_ns;  // by thread
    uint64_t busy_ns = 0;
    uint32_t caller = 0;
    profile::LabelId shape = profile::kNoLabel;
    uint64_t shape_begin_ns = UINT64_MAX;
  };
  // All of it is void once a later load ends.
  struct Kept {
    Slowest requests;
    std::map<uint64_t, uint64_t> request_lengths{};  // how many have so many inferences
    std::list<InferenceSums> open_requests{};        // the latest last
    std::unordered_map<std::string, std::list<InferenceSums>::iterator> by_id{};
    std::map<InferenceSums::Kind, OfKind> kinds{};
    std::vector<SharedSums> timeline{};
    uint64_t in_each_slot = 1;  // of the timeline
    uint64_t in_last_slot = 1;
  };

  profile::OpId layer_of(const profile::Site& site);
  void add_call(const profile::Call& call);
  InferenceSums sums_of(const profile::Inference& inference, const Open& open) const;
  void add_to_sample(const SharedSums& sums, uint64_t before, std::vector<SharedSums>& sample);
  void add_to_timeline(const SharedSums& sums);
  void add_to_request(const InferenceSums& sums);

  const profile::Replay::Track& track_;
  Query query_;
  size_t most_;
  std::map<profile::InferenceId, Open> open_;
  std::unordered_map<profile::PathId, profile::OpId> layers_;
  Kept kept_;
  // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): a capture must give the same report each time
  std::minstd_rand random_;
};

}  // namespace opstat::client
